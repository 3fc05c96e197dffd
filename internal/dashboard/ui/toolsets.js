// The tool sets, with what each chooses and where a client gets it.

import {load} from './api.js';
import {h} from './dom.js';
import {count, sentence} from './format.js';
import {badge, empty, loaded, withCode} from './parts.js';

const reloadEvery = 5000;

export function toolsetsPage(_, {summary}) {
  return [
    h('header.title', h('h1', 'Tool sets'), h('p.muted', 'Named choices of tools across servers. Counts have only the tools that you can see.')),
    loaded(load('toolsets', {}, Math.floor(Date.now() / reloadEvery)), sets => sets.length
      ? h('div.workers', sets.map(set => card(set, summary.tools)))
      : h('section.card', empty('No tool sets', withCode('Add `toolsets` to a config file, and run `toolberth apply`.')))),
  ];
}

function card(set, total) {
  const choice = ([servers, globs]) => h('p.badges', h('strong', servers), globs.map(g => badge(g, g.startsWith('!') ? 'warn' : null)));
  return h('section.card.worker', {key: set.name},
    h('header', h('h2', set.name), set.invalid && h('span.pill.bad', 'Invalid')),
    h('p.muted.small', h('code', `/mcp?${new URLSearchParams({toolset: set.name})}`)),
    h('p.figure', count(set.tools), h('span.of', ` of ${count(total)} tools`)),
    set.invalid && h('p.problems', sentence(set.invalid)),
    Object.entries(set.servers ?? {}).map(choice),
    set.unmatched && h('p.muted.small', `Nothing matches ${set.unmatched.join(', ')}.`),
    set.source && h('p.faint.small', `From ${set.source}`));
}
