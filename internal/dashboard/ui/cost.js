// What each server and tool set takes of a model's context, and what providers will refuse.

import {load} from './api.js';
import {h} from './dom.js';
import {count, plural, sentence} from './format.js';
import {loaded} from './parts.js';
import {href, serverHref} from './state.js';

const reloadEvery = 10_000, listed = 100;

export function costPage() {
  return loaded(load('cost', {}, Math.floor(Date.now() / reloadEvery)), ({total, servers, toolsets, warnings, bytesPerToken}) => [
    h('header.title', h('h1', 'Context'),
      h('p.muted', `/mcp offers a model ${plural(total.tools, 'tool')} in about ${plural(total.estimatedTokens, 'token')}. `,
        `Tokens are an estimate, at ${bytesPerToken} bytes each.`)),
    h('div.cost',
      warnings.slice(0, listed).map(w => h('p.notice.warn', {'data-rule': w.rule}, sentence(w.message))),
      more(warnings, 'warning'),
      sizes('Server', servers, total, serverHref),
      toolsets.length > 0 && sizes('Tool set', toolsets, total, () => href({view: 'toolsets'}))),
  ]);
}

const more = (all, what) => all.length > listed &&
  h('p.faint', `${plural(all.length - listed, `more ${what}`)}: `, h('code', 'toolberth tools --cost'), ' has them all');

function sizes(label, all, total, link) {
  const th = (kind, text) => h('th', {class: kind, scope: 'col'}, text);
  const row = s => h('tbody', {key: s.name, 'data-size': s.name}, h('tr',
    h('th.name', {scope: 'row'}, h('a', {href: link(s.name), 'data-stop': true, title: s.name}, s.name)),
    [s.tools, s.bytes, s.instructionBytes, s.estimatedTokens].map(n => h('td.number', count(n))),
    h('td.share', h('svg.bar', {viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
      h('rect.info', {width: 100 * s.estimatedTokens / (total.estimatedTokens || 1), height: 1})))));
  return [
    h('section.card', h('table.servers',
      h('thead', h('tr', th('name', label), ['Tools', 'Bytes', 'Instructions', '~Tokens'].map(text => th('number', text)), th('share', 'Share'))),
      all.toSorted((a, b) => b.estimatedTokens - a.estimatedTokens).slice(0, listed).map(row))),
    more(all, label.toLowerCase()),
  ];
}
