// The form that calls a tool. It is made for one definition, and calls no other.

import {post} from './api.js';
import {h} from './dom.js';
import {choicesOf, Draft} from './draft.js';
import {sentence} from './format.js';
import {callOutcome} from './result.js';
import {redraw, state} from './state.js';

// A call that takes this long gets a word on what it may be waiting for.
const slowMillis = 3000;

/** Returns the state of a tool's form, which is kept while the server's page is open. */
export function formOf(tool) {
  const forms = state.page.forms ??= new Map();
  if (!forms.has(tool)) forms.set(tool, {});
  return forms.get(tool);
}

/** Makes the form that of a definition, keeping what was typed where it still fits. */
export function useDefinition(form, definition) {
  const parameters = definition.parameters ?? [];
  form.draft ??= new Draft(parameters);
  Object.assign(form, {definition, cleared: form.draft.fit(parameters), fault: null});
  if (!form.call?.running) form.call = null;
}

/** The latest definition is the server's now. If it is not the form's, the form calls nothing. */
export function tryForm(server, tool, form, latest) {
  const {draft, definition: {pin}, fault} = form, asJSON = draft.json !== null, outdated = latest.pin !== pin;
  const running = form.call?.running;
  // Runs a step that throws if the arguments are at fault.
  const checking = step => event => {
    event.preventDefault();
    const element = event.currentTarget.closest('form');
    try {
      form.fault = null;
      step();
    } catch (error) {
      form.fault = error;
      if (!running) form.call = null;
      element.elements.namedItem(asJSON ? 'arguments' : `argument-${error.field}`)?.focus();
    }
    redraw();
  };
  const onsubmit = checking(() => {
    if (!form.call?.running && !outdated) call(form, {server, tool, pin}, draft.body());
  });
  const onkeydown = event => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) onsubmit(event);
  };
  const edit = change => event => {
    change(event.target.value);
    Object.assign(form, {fault: null, cleared: []});
    redraw();
  };
  const showLatest = () => {
    useDefinition(form, latest);
    redraw();
  };
  return h('form.try', {onsubmit, onkeydown, novalidate: true},
    h('h3', 'Try it', h('button.quiet', {type: 'button', id: 'as-json', onclick: checking(() => draft.switchView())}, asJSON ? 'Use the form' : 'Edit as JSON')),
    asJSON
      ? h('textarea', {id: 'arguments', 'aria-label': 'Arguments as JSON', rows: 8, spellcheck: 'false', value: draft.json, oninput: edit(text => draft.json = text)})
      : h('div', {key: pin}, draft.fields.length
        ? draft.fields.map(f => field(f, fault?.field === f.parameter.name, edit(text => f.text = text)))
        : h('p.muted', 'It declares no parameters.')),
    form.cleared.length > 0 && h('p.notice.warn', {id: 'cleared'}, `Cleared, since the value no longer fits: ${form.cleared.join(', ')}.`),
    fault && h('p.notice.bad', {id: 'fault', role: 'alert'}, sentence(fault.message)),
    outdated && h('p.notice.warn.changed', {id: 'tool-changed', role: 'alert'}, h('span', 'This tool has changed since it was shown.'),
      h('button', {type: 'button', id: 'show-latest', onclick: showLatest}, 'Show the latest')),
    h('p.actions',
      !outdated && h('button.primary', {type: 'submit', id: 'call', 'aria-disabled': running ? 'true' : null}, running ? 'Calling…' : 'Call tool'),
      running ? h('button', {type: 'button', onclick: () => running.abort()}, 'Cancel') : !outdated && h('span.faint', 'This really runs it.')),
    running && Date.now() - form.call.began > slowMillis && h('p.muted', {id: 'slow'}, 'No answer yet. The tool is still running, or a rule holds the call until an admin allows it.'),
    callOutcome(form.call));
}

function field({parameter: p, kind, text}, invalid, oninput) {
  const props = {name: `argument-${p.name}`, 'aria-required': p.required ? 'true' : null, 'aria-invalid': invalid ? 'true' : null, value: text, oninput};
  const typed = {...props, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false'};
  const notes = [kind === 'choice' && p.type === 'any' ? '' : p.type, kind === 'json' && 'as JSON', p.required && 'required', p.default && `default ${p.default}`];
  return h('label.field', {key: `${kind} ${p.name}`},
    h('span', h('code', p.name), h('span.faint', notes.filter(Boolean).join(', '))),
    kind === 'choice' ? h('select', {...props, onchange: oninput}, h('option', {value: ''}, p.required ? 'Choose…' : 'Not sent'), options(choicesOf(p)))
    : kind === 'number' ? h('input', typed)
    : h('textarea', {...typed, class: kind, rows: Math.min(12, Math.max(kind === 'json' ? 2 : 1, text.split('\n').length))}),
    p.description && h('small', p.description));
}

// Quotes are left off only where no two choices could then look alike. A list would fold a run of spaces.
function options(choices) {
  const plain = choices.every(choice => /^"[^\s\\]+( [^\s\\]+)*"$/.test(choice) || choice === 'null') && !choices.includes('"null"');
  return choices.map(choice => h('option', {value: choice}, plain ? choice.replace(/^"|"$/g, '') : choice.replace(/ (?= )/g, '\\u0020')));
}

async function call(form, target, body) {
  const {page} = state, made = {running: new AbortController(), began: Date.now()}, {signal} = made.running;
  Object.assign(form, {call: made, cleared: []});
  try {
    made.result = await post('call', target, {body, signal});
  } catch (error) {
    made.failure = signal.aborted ? new Error('the call was cancelled') : error;
    if (error.code === 'stale-snapshot') page.refusals = (page.refusals ?? 0) + 1;
  }
  made.running = null;
  redraw();
}
