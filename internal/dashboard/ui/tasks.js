// The viewer's own tasks: calls that go on without their caller.

import {load, post} from './api.js';
import {h} from './dom.js';
import {ago, clock, sentence} from './format.js';
import {block, empty, jsonBlock, loaded, withCode} from './parts.js';
import {amend, href, redraw, serverHref, state} from './state.js';

// A list counts against the token's rate, and a look at one task does not.
const listEvery = 15_000, lookEvery = 2000;

const states = {
  'awaiting-approval': ['Awaits approval', 'held'],
  'queued': ['Queued', 'idle'],
  'working': ['Working', 'info'],
  'input-required': ['Has a question', 'warn'],
  'completed': ['Completed', 'good'],
  'failed': ['Failed', 'bad'],
  'cancelled': ['Cancelled', 'off'],
};

function statePill(t) {
  const [label, tone] = t.toolError ? ['Tool error', 'bad'] : states[t.state] ?? [t.state, 'idle'];
  return h('span.pill', {class: tone}, label);
}

export function tasksPage(at) {
  const {page} = state, ended = page.ended ??= new Set();
  const shown = at.id && load('task', {id: at.id}, ended.has(at.id) || `${Math.floor(Date.now() / lookEvery)} ${page.cancelled}`);
  if (shown?.data?.over) ended.add(at.id);
  return [
    h('header.title', h('h1', 'Tasks'), h('p.muted', 'Your own calls that go on without you, newest first.')),
    h('section.card', loaded(load('tasks', {}, Math.floor(Date.now() / listEvery)), tasks => {
      if (!tasks.length) return empty('You have no tasks', withCode('Start one with `toolberth call --task`.'));
      // The address keeps the choice, so that a newer task never slips under the button.
      if (!at.id) amend({id: tasks[0].id});
      const chosen = tasks.find(t => t.id === at.id);
      if (chosen && shown.data?.version > chosen.version) Object.assign(chosen, shown.data);
      return h('div.panes',
        h('nav.list', {'aria-label': 'Tasks'}, tasks.map(t =>
          h('a', {key: t.id, href: href({view: 'tasks', id: t.id}), 'data-stop': true, 'aria-current': t === chosen ? 'true' : null},
            h('span.line', h('code', t.name), h('span.faint.when', ago(t.created))),
            h('span.detail', statePill(t), `on ${t.server}`)))),
        h('div.pane.task', {key: at.id}, shown && loaded(shown, pane)));
    })),
  ];
}

function pane(t) {
  const {page} = state;
  async function cancel() {
    page.failure = await post('cancel-task', {id: t.id}).then(() => null, error => ({id: t.id, message: error.message, unknown: error.unknown}));
    page.cancelled = Date.now();
    redraw();
  }
  return [
    h('header', h('h2', h('code', t.name)), h('span.muted', 'on ', h('a', {href: serverHref(t.server)}, t.server)), statePill(t),
      !t.over && h('button', {id: 'cancel-task', onclick: cancel}, 'Cancel task')),
    h('p.muted.small', h('code', t.id), t.label && ` · ${t.label}`, ` · created ${clock(t.created)}`, t.expires && ` · kept until ${clock(t.expires)}`),
    !t.over && page.failure?.id === t.id && h('p.notice.warn', {role: 'alert'},
      page.failure.unknown ? 'The outcome of cancelling is unknown. ' : 'Cancelling failed. ', sentence(page.failure.message), ' The task has not ended so far.'),
    !t.over && t.message && h('p', t.message),
    t.state === 'input-required' && h('p', withCode(`Answer it with \`toolberth tasks get --wait ${t.id}\`.`)),
    t.error && block(t.error),
    t.text && block(t.text),
    t.json && h('details', {open: !t.text}, h('summary', 'Whole result'), jsonBlock(t.json)),
  ];
}
