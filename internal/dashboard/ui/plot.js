// Small plots of calls, failures and latency. A traffic value has three lists of
// samples, oldest first: calls and failures a second, and busy milliseconds a second.

import {h} from './dom.js';
import {amount, latency, percent, span} from './format.js';
import {state} from './state.js';

const sum = list => list.reduce((a, b) => a + b, 0);

// Calls are whole, so at low rates single samples would be all spikes.
const smooth = list => list.map((_, i) => sum(list.slice(Math.max(0, i - 4), i + 1)) / Math.min(i + 1, 5));

// A plot spans the samples that there are, so that it is of use within seconds.
const width = points => Math.max(points.length, 5);

/** Returns the three measures of some traffic, each with its points and its figure for the last ten seconds. */
export function measures(traffic) {
  const {calls = [], failures = [], busy = []} = traffic ?? {};
  const recent = list => smooth(list).at(-1);
  const rate = recent(calls), rates = smooth(calls);
  return {
    calls: {kind: 'calls', points: rates, text: calls.length ? `${amount(rate)}/s` : '', show: n => `${amount(n)}/s`},
    failures: {
      kind: sum(failures) ? 'failures' : 'quiet',
      points: smooth(failures),
      // On the scale of all calls, so that one failure in a thousand looks like one.
      ceiling: Math.max(...rates),
      text: rate ? percent(recent(failures) / rate) : '',
      show: n => `${amount(n)}/s`,
    },
    latency: {
      kind: 'latency',
      points: smooth(busy).map((ms, i) => rates[i] ? ms / rates[i] : null),
      text: rate ? latency(recent(busy) / rate) : '',
      show: latency,
    },
  };
}

function plot({kind, points}, ceiling) {
  const last = width(points) - 1, top = Math.max(ceiling, ...points) * 1.2 || 1;
  const runs = [[]];
  points.forEach((value, i) => {
    if (value === null) runs.push([]);
    else runs.at(-1).push([last - points.length + 1 + i, (100 - 100 * value / top).toFixed(1)]);
  });
  const drawn = runs.filter(run => run.length);
  return h('svg.plot', {class: kind, viewBox: `0 0 ${last} 100`, preserveAspectRatio: 'none', 'aria-hidden': 'true'},
    h('path.axis', {d: `M0,100H${last}`}),
    h('path.area', {d: drawn.map(run => `M${run[0][0]},100L${run.join('L')}V100Z`).join('')}),
    h('path.line', {d: drawn.map(run => `M${run.join('L')}h0`).join('')}));
}

/** A figure beside its plot, for a table cell. */
export function spark(measure) {
  if (!measure.points.length) return h('div.spark', h('span.faint', '–'));
  return h('div.spark', {class: measure.kind},
    h('span', {class: measure.text ? null : 'faint'}, measure.text || '–'), plot(measure, measure.ceiling ?? 0));
}

/** The three measures as cards. */
export function trafficCards(traffic) {
  const m = measures(traffic);
  return [['Calls', m.calls], ['Failures', m.failures], ['Mean latency', m.latency]].map(([title, measure]) => {
    const peak = Math.max(0, ...measure.points);
    return h('section.card.stat',
      h('header', h('h2', title), h('span.faint', peak ? `peak ${measure.show(peak)}` : '')),
      h('p.figure', {class: measure.text ? null : 'faint'}, measure.text || '–'),
      plot(measure, 0),
      h('footer.faint', measure.points.length
        ? [h('span', `${span(width(measure.points) * state.me.step, 120)} ago`), h('span', 'now')]
        : h('span', 'No calls sampled')));
  });
}
