// The event timeline, newest first.

import {h} from './dom.js';
import {clock, count, plural, since} from './format.js';
import {badge, empty, searchBox} from './parts.js';
import {amend, href, serverHref} from './state.js';

const types = new Map([
  ['catalog-updated', ['Catalog updated', 'info']],
  ['evicted', ['Evicted', 'bad']],
  ['connected', ['Connected', 'good']],
  ['worker-lost', ['Worker lost', 'bad']],
  ['moved', ['Moved', 'info']],
  ['slept', ['Slept', 'off']],
  ['woke', ['Woke', 'good']],
  ['removed', ['Removed', 'off']],
]);

export function eventsPage(at, live) {
  const chip = (show, label) =>
    h('a.chip', {href: href({...at, show}), 'aria-current': (at.show ?? '') === show ? 'true' : null}, label);
  return [
    h('header.title', h('h1', 'Events'), h('p.muted', 'Newest first. A run of like failures is one line.')),
    Object.entries(live.unowned ?? {}).map(([worker, n]) => h('p.notice.bad', {key: worker, 'data-unowned': true},
      h('strong', worker ? `Worker ${worker} is gone. ` : 'A worker has stopped. '), `No other has taken its ${plural(n, 'server')} yet.`)),
    h('section.card',
      h('div.toolbar',
        searchBox('Search events', at.q ?? '', q => amend({q})),
        h('nav.chips', {'aria-label': 'Filter'}, chip('', 'All'), [...types].map(([type, [label]]) => chip(type, label)))),
      timeline(live, {filtered: at.q || at.show})),
  ];
}

/** Compact suits a side column, and unnamed one server's own page. The limit is in lines. */
export function timeline(live, {compact, unnamed, filtered, limit}) {
  if (!live.events.length) return empty(filtered ? 'No recent event matches' : 'No events yet');
  return h('ol.timeline', {class: compact ? 'compact' : unnamed ? 'unnamed' : null}, live.events.slice(0, limit).map(id => {
    const e = live[`event:${id}`];
    const [label, tone] = types.get(e.type) ?? [e.type, 'idle'];
    const link = serverHref(e.server, e.revision && {tab: 'revisions', revision: e.revision});
    return h('li', {key: id, 'data-event': e.type},
      h('time.faint', {datetime: e.time, title: e.time}, compact ? since(e.time) : clock(e.time)),
      h('span.pill', {class: tone}, h('span', label)),
      !unnamed && h('a.subject', {href: link, title: e.server, 'data-stop': !compact}, e.server),
      h('span.detail', compact && h('span', label, e.type === 'evicted' || e.revision || e.from ? ' · ' : ''), detail(e, compact)));
  }));
}

function detail(e, compact) {
  if (e.type === 'evicted') {
    return [e.repeats > 1 && badge(`${count(e.repeats)} times`, 'bad'), h('span', {title: e.error}, compact ? e.cause : e.error || e.cause)];
  }
  if (e.from && compact) return h('span', e.type === 'moved' ? `to ${e.worker}` : e.from);
  if (e.from) return h('span', e.type === 'moved' ? `From worker ${e.from} to ${e.worker}` : `Worker ${e.from} is gone; moved to ${e.worker}`);
  if (e.revision) return [!compact && h('span', `Revision ${e.revision}`), toolChanges(e, compact ? 0 : 4)];
  return !compact && e.worker && h('span.faint', `on ${e.worker}`);
}

/** What a catalog-updated event did to the tools: by name if there are at most limit of a kind, or else by number. */
export function toolChanges(e, limit) {
  const some = (names = [], sign, tone) => names.length > limit
    ? h('span.delta', {class: tone, title: names.join(', ')}, sign, limit ? plural(names.length, 'tool') : count(names.length))
    : names.map(name => h('span.delta', {class: tone}, sign, name));
  const named = (names, what, tone) => names &&
    h('span.delta', {class: tone, title: names.join(', ')}, names.length > limit ? count(names.length) : names.join(', '), ` ${what}`);
  return [
    e.approvedBy && h('span.badge.good.approver', `approved by ${e.approvedBy}`),
    some(e.added, '+', 'good'), some(e.changed, '~', 'warn'), some(e.removed, '−', 'bad'),
    e.more > 0 && h('span.faint', `and ${count(e.more)} more`),
    e.breaking && badge('breaking', 'bad'),
    named(e.held, 'held for approval', 'held'), named(e.restored, 'back unchanged', 'idle'),
  ];
}
