// The workers, and the share of the viewer's servers and calls that each has.

import {h} from './dom.js';
import {count, plural, since} from './format.js';
import {badge, empty, withCode} from './parts.js';
import {measures, spark} from './plot.js';
import {href} from './state.js';

export function workersPage(_, {workers, summary}) {
  const unowned = summary.servers - workers.reduce((n, w) => n + w.servers, 0);
  return [
    h('header.title', h('h1', 'Workers'),
      h('p.muted', 'Load counts only the servers that you can see.', unowned > 0 && ` No live worker owns ${plural(unowned, 'server')}.`)),
    workers.length
      ? h('div.workers', workers.map(w => card(w, summary.servers)))
      : h('section.card', empty('No worker is running', withCode('Start one with `toolberth worker`.'))),
  ];
}

function card(w, total) {
  const m = measures(w.traffic);
  const servers = show => href({view: 'servers', owner: w.id, show});
  const fact = (label, value) => h('div', h('dt', label), h('dd', value));
  return h('section.card.worker', {key: w.id},
    h('header', h('h2', h('a', {href: servers(), 'data-stop': true}, w.id)),
      h('span.pill', {class: w.draining ? 'warn' : 'good'}, w.draining ? 'Draining' : 'Running')),
    h('p.muted.small', [w.host, w.version, `up ${since(w.started)}`].filter(Boolean).join(' · ')),
    h('p.figure', count(w.servers), h('span.of', ` of ${plural(total, 'server')}`)),
    h('svg.bar', {viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
      h('rect.info', {width: 100 * w.servers / (total || 1), height: 1})),
    h('dl.figures',
      fact('Need attention', w.problems ? h('a.problems', {href: servers('problems')}, count(w.problems)) : 0),
      fact('Calls running', count(w.running)), fact('Calls queued', count(w.queued))),
    h('dl.sparks', fact('Calls', spark(m.calls)), fact('Failures', spark(m.failures)), fact('Mean latency', spark(m.latency))),
    h('p.badges', badge(w.allowStdio ? 'HTTP and stdio' : 'HTTP only'), Object.entries(w.labels ?? {}).map(([k, v]) => badge(`${k}=${v}`))));
}
