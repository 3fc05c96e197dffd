// Pieces that several pages use.

import {h} from './dom.js';
import {sentence} from './format.js';

/** The label and the tone of each health, worst first. */
export const healths = {
  'reconnecting': ['Reconnecting', 'bad'],
  'needs-auth': ['Needs auth', 'bad'],
  'invalid': ['Invalid', 'bad'],
  'failing': ['Failing calls', 'warn'],
  'stale': ['Stale', 'warn'],
  'held': ['Change held', 'held'],
  'pending': ['Pending', 'idle'],
  'ready': ['Ready', 'good'],
  'local-only': ['Local only', 'idle'],
  'disabled': ['Disabled', 'off'],
};

export const toneOf = health => healths[health]?.[1] ?? 'idle';

export const pill = health => h('span.pill', {class: toneOf(health), 'data-health': health}, healths[health]?.[0] ?? health);

export const badge = (text, tone) => h('span.badge', {class: tone}, text);

export const empty = (title, ...hint) => h('div.empty', h('p', h('strong', title)), h('p', hint));

/** Text in which `backquotes` mark commands. It is for the gateway's own advice. */
export const withCode = text => text.split('`').map((piece, i) => i % 2 ? h('code', piece) : piece);

/** Shows what load() returned. */
export function loaded({data, error}, show) {
  if (error) return h('p.notice.bad', {role: 'alert'}, sentence(error.message));
  return data ? show(data) : h('p.empty.loading', 'Loading…');
}

export function searchBox(label, value, oninput) {
  return h('label.search',
    h('svg', {viewBox: '0 0 16 16', 'aria-hidden': 'true'}, h('circle', {cx: 7, cy: 7, r: 4.5}), h('path', {d: 'M10.5 10.5L14 14'})),
    h('input', {
      type: 'search', id: 'search', placeholder: label, 'aria-label': label, value,
      autocomplete: 'off', spellcheck: 'false', oninput: event => oninput(event.target.value),
    }),
    h('kbd', '/'));
}

/** A block of code or output, which the keyboard can scroll. */
export const block = (text, props) => h('pre', {tabindex: 0, ...props}, text);

// A string, with the colon that makes it a key, or a literal.
const jsonToken = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

/** JSON text in colour. It is split and never parsed, so every digit stays. */
export function jsonBlock(text) {
  if (text.length > 40_000) return block(text);
  const kind = token => token.endsWith(':') ? 'key' : token.startsWith('"') ? 'string' : 'literal';
  return block(text.split(jsonToken).map((piece, i) => i % 2 ? h('span', {class: kind(piece)}, piece) : piece));
}
