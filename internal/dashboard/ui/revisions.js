// A server's revisions, and what each changed.

import {load} from './api.js';
import {h} from './dom.js';
import {toolChanges} from './events.js';
import {ago, clock, since} from './format.js';
import {badge, empty, jsonBlock, loaded} from './parts.js';
import {redraw, serverHref, state} from './state.js';

export function revisionsTab(at, s) {
  return loaded(load('history', {server: s.name}, s.revision), history => {
    if (!history.length) return empty('No revisions', 'The server has not been listed yet.');
    const chosen = history.find(e => String(e.revision) === at.revision) ?? history[0];
    const before = history[history.indexOf(chosen) + 1];
    return h('div.panes',
      h('nav.list', {'aria-label': 'Revisions'}, history.map(e =>
        h('a', {key: e.revision, href: serverHref(s.name, {tab: 'revisions', revision: e.revision}), 'data-stop': true, 'aria-current': e === chosen ? 'true' : null},
          h('span.line', h('strong', `Revision ${e.revision}`), h('span.faint', ago(e.time))),
          h('span.detail', toolChanges(e, 0))))),
      h('div.pane', {key: chosen.revision},
        h('header', h('h2', `Revision ${chosen.revision}`),
          h('span.muted', `${clock(chosen.time)}, `, before ? `against revision ${before.revision}` : 'the oldest that is kept')),
        loaded(load('diff', {server: s.name, from: before?.revision ?? 0, to: chosen.revision}), diff)));
  });
}

const ops = {added: ['+', 'good'], changed: ['~', 'warn'], deleted: ['−', 'bad']};

const mostCallers = 20;

/** Names those who used a tool that is changed or removed. */
function callers(uses) {
  const named = uses.slice(0, mostCallers).map(use => `${use.person ?? use.caller} (${use.calls === 1 ? '1 call' : `${use.calls} calls`}, ${since(use.last)} ago)`);
  if (uses.length > mostCallers) named.push(`and ${uses.length - mostCallers} more`);
  return h('p.callers', h('strong', 'Used by '), named.join(', '));
}

export function diff({changes, callersIncomplete}) {
  if (!changes.length) return empty('No definition that you can see differs');
  return h('ul.diff', changes.map(c => {
    const [sign, tone] = ops[c.op], key = `${c.kind} ${c.name}`;
    const open = state.page.definitions ??= new Set();
    const ontoggle = event => {
      if (event.target.open) open.add(key);
      redraw();
    };
    return h('li', {key, class: tone},
      h('p.line', h('span.sign', {'aria-hidden': 'true'}, sign), h('strong', c.name),
        h('span.muted', `${c.kind} ${c.op}`), c.breaking && badge('breaking', 'bad')),
      c.description && h('p.said', c.description),
      c.details && h('ul', c.details.map(line => h('li', line))),
      c.callers && callers(c.callers),
      callersIncomplete && c.kind === 'tool' && c.op !== 'added' && h('p.muted', 'The audit could not be read in time, so callers may be missing.'),
      c.definition && h('details', {ontoggle}, h('summary', 'Whole definition'), open.has(key) && jsonBlock(c.definition)));
  }));
}
