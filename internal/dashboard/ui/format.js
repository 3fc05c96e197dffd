// Numbers and times, for people.

import {h} from './dom.js';
import {now} from './state.js';

const grouped = new Intl.NumberFormat('en');
const clockFormat = new Intl.DateTimeFormat(undefined, {timeStyle: 'medium', hourCycle: 'h23'});
const dayFormat = new Intl.DateTimeFormat(undefined, {month: 'short', day: 'numeric'});

export const count = n => grouped.format(n);

export const plural = (n, word) => `${count(n)} ${word}${n === 1 ? '' : 's'}`;

export const amount = n => n >= 100 ? count(Math.round(n)) : n > 0 && n < 0.1 ? '<0.1' : String(+n.toFixed(n >= 10 ? 0 : 1));

export const percent = share => `${amount(share * 100)}%`;

export const latency = ms => ms >= 1000 ? `${amount(ms / 1000)} s` : `${amount(ms)} ms`;

/** A length of time, in seconds up to a limit and then in larger units. */
export function span(ms, limit = 60) {
  const s = Math.max(0, Math.floor(ms / 1000));
  if (s < limit) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  return s < 172_800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86_400)} d`;
}

export const since = time => span(now() - Date.parse(time));

export const ago = time => h('time', {datetime: time, title: time}, `${since(time)} ago`);

/** The time of day, with the date unless it is today. */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date(now()).toDateString();
  // Some languages' formats have narrow spaces and direction marks, which would be spelled out.
  return ((today ? '' : `${dayFormat.format(date)}, `) + clockFormat.format(date)).replace(/\s/g, ' ').replace(/\p{Cf}/gu, '');
}

export function nextTry({attempt, nextTry}) {
  if (!nextTry) return '';
  const left = Date.parse(nextTry) - now();
  return `${plural(attempt, 'failure')}, ${left > 0 ? `next try in ${span(left + 999)}` : 'trying now'}`;
}

const failures = new Map([
  ['tool-error', 'the tool reported an error'],
  ['server-error', 'the server answered with an error'],
  ['outcome-unknown', 'no answer came'],
  ['unavailable', 'the server could not be reached'],
]);

export const lastFailure = s => `Most recently, ${failures.get(s.lastFailure) ?? s.lastFailure}.`;

export const sentence = text => text && text[0].toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? '' : '.');

export const shortDigest = digest => digest.replace(/^\w+:/, '').slice(0, 12);
