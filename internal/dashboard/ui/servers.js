// The first page: how the fleet is doing, and its servers with the worst first.

import {h} from './dom.js';
import {timeline} from './events.js';
import {count, lastFailure, nextTry, plural, since} from './format.js';
import {badge, empty, healths, pill, searchBox, toneOf, withCode} from './parts.js';
import {measures, spark, trafficCards} from './plot.js';
import {amend, href, serverHref} from './state.js';

export function serversPage(at, live) {
  const {summary, list} = live;
  const chip = (show, label, n) => (n > 0 || (at.show ?? '') === show || !show) && h('a.chip',
    {key: show, href: href({...at, show, page: ''}), 'aria-current': (at.show ?? '') === show ? 'true' : null},
    label, h('span.faint', count(n)));
  return [
    h('h1.unseen', 'Servers'),
    h('div.stats', healthCard(summary), trafficCards(live.traffic)),
    h('div.split',
      h('section.card', {'aria-label': 'Servers'},
        h('div.toolbar',
          searchBox('Search servers, tools and errors', at.q ?? '', q => amend({q, page: ''})),
          h('nav.chips', {'aria-label': 'Filter'},
            chip('', 'All', summary.servers),
            chip('problems', 'Need attention', summary.problems),
            ['pending', 'ready', 'disabled'].map(health => chip(health, healths[health][0], summary.health[health] ?? 0)),
            at.owner && h('a.chip', {href: href({...at, owner: '', page: ''}), 'aria-current': 'true', title: 'Show every worker’s servers'},
              `Owner ${at.owner} ×`)),
          pager(at, list, '‹', '›')),
        list.total ? [table(list.names.map(name => live[`server:${name}`])), pager(at, list, 'Previous', 'Next')]
        : summary.servers ? empty('No server matches', h('a', {href: '#/'}, 'Show them all'))
        : empty('No servers yet', withCode('Register some with `toolberth apply FILE` or `toolberth add`.'))),
      h('aside.card.recent',
        h('header.heading', h('h2', 'Recent events'), h('a', {href: '#/events'}, 'All events')),
        timeline(live, {compact: true, limit: Math.max(6, summary.servers - 3)}))),
  ];
}

function healthCard({servers, tools, health}) {
  const present = Object.keys(healths).filter(name => health[name]);
  // One broken server among ten thousand still gets a visible share.
  const widths = present.map(name => Math.max(health[name] / servers, 0.02));
  const scale = 100 / widths.reduce((a, b) => a + b, 0);
  let x = 0;
  return h('section.card.stat.health',
    h('header', h('h2', 'Servers ready'), h('span.faint', plural(tools, 'tool'))),
    h('p.figure', count(health.ready ?? 0), h('span.of', ` of ${count(servers)}`)),
    h('svg.bar', {viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
      present.map((name, i) => h('rect', {class: toneOf(name), x: (x += widths[i] * scale) - widths[i] * scale, width: widths[i] * scale, height: 1}))),
    h('p.legend', present.filter(name => name !== 'ready' && name !== 'disabled').map(name =>
      h('a.pill', {key: name, class: toneOf(name), href: href({view: 'servers', show: name})},
        `${count(health[name])} ${healths[name][0].toLowerCase()}`))));
}

function table(rows) {
  const th = (kind, label, title) => h('th', {class: kind, scope: 'col', title}, label);
  return h('table.servers',
    h('thead', h('tr',
      th('name', 'Server'), th('state', 'State'), th('number tools', 'Tools'),
      th('number age', 'Listed', 'How long ago a listing last succeeded'), th('owner', 'Owner'),
      th('traffic', 'Calls'), th('traffic more', 'Failures'), th('traffic more', 'Latency'))),
    rows.map(row));
}

function row(s) {
  const m = measures(s.traffic);
  const note = s.error || s.lastFailure && `Its last ${plural(s.streak, 'call')} failed. ${s.lastError?.text ? `Last error: ${s.lastError.text}` : lastFailure(s)}`;
  const matches = [...s.matches ?? [], ...(s.heldMatches ?? []).map(tool => `${tool} (held)`)];
  return h('tbody', {key: s.name, class: toneOf(s.health), 'data-server': s.name},
    h('tr',
      h('th.name', {scope: 'row'}, h('div',
        h('a', {href: serverHref(s.name, {tool: s.matches?.[0]}), 'data-stop': true, title: s.name}, s.name),
        s.replicasReady && badge(`${s.replicasReady} replicas`, s.replicasShort && 'warn'), s.account && badge('personal'),
        s.expired && s.hasCatalog && badge('tools not offered', 'bad'),
        h('span.faint.target', s.target))),
      h('td.state', pill(s.health), s.asleep && h('span.faint', {title: 'Stopped until it is used'}, ' · asleep')),
      h('td.number.tools', s.hasCatalog ? count(s.tools) : h('span.faint', '–')),
      h('td.number.age', {class: s.stale ? 'stale' : 'muted'}, s.listed ? since(s.listed) : h('span.faint', '–')),
      h('td.owner.muted', {title: s.owner}, s.owner),
      h('td.traffic', spark(m.calls)), h('td.traffic.more', spark(m.failures)), h('td.traffic.more', spark(m.latency))),
    (note || matches.length > 0) && h('tr.note', h('td', {colspan: 8}, h('div',
      note && h('span.why', {title: note}, note),
      matches.length > 0 && h('span.matches', matches.map(tool => [h('code', tool), ' '])),
      h('span.retry', nextTry(s))))));
}

function pager(at, {page, size, total, names}, previous, next) {
  const first = (page - 1) * size;
  const turn = (rel, label, to, possible) => possible
    ? h('a.button', {rel, href: href({...at, page: to > 1 && to}), 'aria-label': `Page ${to}`, onclick: () => scrollTo(0, 0)}, label)
    : h('span.button', {'aria-disabled': 'true'}, label);
  return total > size && h('nav.pager', {'aria-label': 'Pages'},
    h('span.muted', `${count(first + 1)}–${count(first + names.length)} of ${count(total)}`),
    turn('prev', previous, page - 1, page > 1), turn('next', next, page + 1, first + size < total));
}
