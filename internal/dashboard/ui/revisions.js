// A server's revisions, and what each changed.

import {load} from './api.js';
import {h} from './dom.js';
import {toolChanges} from './events.js';
import {ago, clock, since} from './format.js';
import {badge, empty, jsonBlock, loaded} from './parts.js';
import {amend, redraw, serverHref, state} from './state.js';

export function revisionsTab(at, s) {
  return loaded(load('history', {server: s.name}, s.revision), history => {
    if (!history.length) return empty('No revisions', 'The server has not been listed yet.');
    const chosen = at.revision ? history.find(e => String(e.revision) === at.revision) : history[0];
    return h('div.panes',
      h('nav.list', {'aria-label': 'Revisions'}, history.map(e =>
        h('a', {key: e.revision, href: serverHref(s.name, {tab: 'revisions', revision: e.revision}), 'data-stop': true, 'aria-current': e === chosen ? 'true' : null},
          h('span.line', h('strong', `Revision ${e.revision}`), h('span.faint', ago(e.time))),
          h('span.detail', toolChanges(e, 0))))),
      chosen ? comparison(at, s, history, chosen) : empty(`Revision ${at.revision} is not kept`, 'Choose one of those that are.'));
  });
}

/** A revision against the one before it, or any other. */
function comparison(at, s, history, {revision, time}) {
  const from = at.from ?? String(history.find(e => e.revision < revision)?.revision ?? 0);
  const others = new Set([...history.filter(e => e.revision !== revision).map(e => String(e.revision)), '0', from]);
  return h('div.pane', {key: revision},
    h('header', h('h2', `Revision ${revision}`), h('span.muted', clock(time)),
      h('label.against', 'Compared with',
        h('select', {id: 'against', value: from, onchange: event => amend({revision, from: event.target.value})},
          [...others].map(other => h('option', {key: other, value: other}, other === '0' ? 'nothing' : `revision ${other}`))))),
    loaded(load('diff', {server: s.name, from, to: revision}), d => [
      d.approvedBy && h('p.notice.good', `Held, and then approved by ${d.approvedBy.join(', ')}.`), diff(d)]));
}

const ops = {
  added: ['+', 'good', 'added'], changed: ['~', 'warn', 'changed'], deleted: ['−', 'bad', 'deleted'],
  held: ['?', 'held', 'held: withdrawn until its change is approved'], restored: ['=', 'idle', 'back unchanged'],
};

/** A long value before and after, with the words that changed picked out. */
function words({subject, spans}) {
  const side = (label, op, tag) => h('span.side', h('span.muted', `${label} `),
    spans.map(span => !span.op ? span.text : span.op === op && h(tag, span.text)));
  return h('li.words', `${subject} changed `.trimStart(), side('from', 'deleted', 'del.bad'), side('to', 'added', 'ins.good'));
}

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
    const [sign, tone, what] = ops[c.op], key = `${c.kind} ${c.name}`;
    const open = state.page.definitions ??= new Set();
    const ontoggle = event => {
      if (event.target.open) open.add(key);
      redraw();
    };
    return h('li', {key, class: tone},
      h('p.line', h('span.sign', {'aria-hidden': 'true'}, sign), h('strong', c.name),
        h('span.muted', `${c.kind} ${what}`), c.breaking && badge('breaking', 'bad')),
      c.description && h('p.said', c.description),
      c.details && h('ul', c.details.map((line, i) => c.words?.[i] ? words(c.words[i]) : h('li', line))),
      c.callers && callers(c.callers),
      callersIncomplete && c.kind === 'tool' && ['changed', 'deleted'].includes(c.op) && h('p.muted', 'The audit could not be read in time, so callers may be missing.'),
      c.definition && h('details', {ontoggle}, h('summary', 'Whole definition'), open.has(key) && jsonBlock(c.definition)));
  }));
}
