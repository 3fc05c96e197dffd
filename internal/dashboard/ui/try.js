// The form that calls a tool. Arguments are put together as text and results are
// shown as text, because JavaScript's numbers would round a 64-bit integer.

import {post} from './api.js';
import {h} from './dom.js';
import {latency, sentence} from './format.js';
import {badge, block, jsonBlock} from './parts.js';
import {redraw, state} from './state.js';

const patterns = {integer: '-?(0|[1-9][0-9]*)', number: '-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][+\\-]?[0-9]+)?'};

export function tryForm(s, tool, parameters) {
  const forms = state.page.forms ??= new Map();
  if (!forms.has(tool)) forms.set(tool, {values: new Map(), json: null});
  const form = forms.get(tool), asJSON = form.json !== null;
  const switchMode = () => {
    form.json = asJSON ? null : compose(parameters, form.values);
    redraw();
  };
  const onsubmit = event => {
    event.preventDefault();
    if (!form.running) call(s.name, tool, form.json ?? compose(parameters, form.values), form);
  };
  return h('form.try', {onsubmit},
    h('h3', 'Try it', h('button.quiet', {type: 'button', id: 'as-json', onclick: switchMode}, asJSON ? 'Use the form' : 'Edit as JSON')),
    asJSON
      ? h('textarea', {id: 'arguments', 'aria-label': 'Arguments as JSON', rows: 8, spellcheck: 'false', value: form.json, oninput: e => form.json = e.target.value})
      : h('div', parameters.length ? parameters.map(p => field(p, form.values)) : h('p.muted', 'It declares no parameters.')),
    h('p.actions',
      h('button.primary', {type: 'submit', id: 'call', 'aria-disabled': form.running ? 'true' : null}, form.running ? 'Calling…' : 'Call tool'),
      form.running ? h('button', {type: 'button', onclick: () => form.running.abort()}, 'Cancel') : h('span.faint', 'This really runs it.')),
    h('div', {role: 'status', id: 'result'}, form.result && result(form.result), form.failure && failure(form.failure)));
}

function field(p, values) {
  const props = {name: `argument-${p.name}`, required: p.required, value: values.get(p.name) ?? '', oninput: e => values.set(p.name, e.target.value)};
  const choices = p.choices ?? (p.type === 'boolean' && ['true', 'false']);
  const typed = {...props, placeholder: p.default ?? (p.type === 'string' || patterns[p.type] ? null : 'JSON'), autocomplete: 'off', spellcheck: 'false'};
  return h('label.field', {key: p.name},
    h('span', h('code', p.name), h('span.faint', p.type, p.required && ', required')),
    choices ? h('select', props, h('option', ''), choices.map(choice => h('option', {value: choice}, choice.replace(/^"(.*)"$/, '$1'))))
    : p.type === 'string' || patterns[p.type] ? h('input', {...typed, pattern: patterns[p.type], title: `A value of type ${p.type}`})
    : h('textarea', {...typed, rows: 2}),
    p.description && h('small', p.description));
}

// Choices, and what is typed for anything but a string, are JSON already.
function compose(parameters, values) {
  const members = parameters.filter(p => values.get(p.name)).map(p => {
    const text = values.get(p.name);
    return `  ${JSON.stringify(p.name)}: ${p.type === 'string' && !p.choices ? JSON.stringify(text) : text}`;
  });
  return members.length ? `{\n${members.join(',\n')}\n}` : '{}';
}

async function call(server, tool, body, form) {
  Object.assign(form, {running: new AbortController(), result: null, failure: null});
  redraw();
  try {
    form.result = await post('call', {server, tool}, {body, signal: form.running.signal});
  } catch (error) {
    form.failure = form.running.signal.aborted ? new Error('the call was cancelled') : error;
  }
  form.running = null;
  redraw();
}

function result({text, json, isError, stateLost, ms}) {
  return [
    h('h3', 'Result', badge(isError ? 'tool error' : 'ok', isError ? 'bad' : 'good'), h('span.faint', latency(ms))),
    stateLost && h('p.notice.warn', 'The server was restarted since your last call, and has lost what it had in memory.'),
    text && block(text),
    h('details', {open: !text}, h('summary', 'As JSON'), jsonBlock(json)),
  ];
}

function failure({message, code, notRun}) {
  const verdict = code === 'server-error' ? 'The server refused or failed it. ' : notRun ? 'Not run. ' : 'It may have run. ';
  return h('p.notice.bad', h('strong', verdict), sentence(message));
}
