// What became of a call that was tried. Results are shown as text, so every digit stays.

import {everyFewSeconds, load} from './api.js';
import {h} from './dom.js';
import {latency, sentence} from './format.js';
import {badge, block, jsonBlock} from './parts.js';

export function callOutcome(call) {
  if (call?.failure?.lost) recover(call);
  return h('div', {role: 'status', id: 'result'},
    call?.recovered && h('p.muted', call.result || call.failure ? 'The answer was lost on its way, and has been fetched again.'
      : 'It ran. Its result was lost on its way, and was too large for the gateway to keep.'),
    call?.result && result(call.result), call?.failure && failure(call.failure));
}

// Asks the gateway for a lost answer, until it has one.
function recover(call) {
  const {status, answer} = load('receipt', {request: call.failure.request}, everyFewSeconds()).data ?? {};
  if (status === 200) Object.assign(call, {recovered: true, failure: null, result: answer});
  else if (answer) Object.assign(call, {recovered: true, failure: {...answer, message: answer.error}});
}

function result({text, images = [], others = [], json, isError, stateLost, ms}) {
  return [
    h('h3', 'Result', badge(isError ? 'tool error' : 'ok', isError ? 'bad' : 'good'), h('span.faint', latency(ms))),
    stateLost && h('p.notice.warn', 'The server was restarted since your last call, and has lost what it had in memory.'),
    text && block(text),
    images.map((src, i) => h('img', {src, alt: `Image ${i + 1} of the result`})),
    others.length > 0 && h('p.muted.small.others', `Not shown, but in the JSON: ${others.join(', ')}`),
    h('details', {open: !text && !images.length}, h('summary', 'As JSON'), jsonBlock(json)),
  ];
}

function failure({message, code, notRun}) {
  const [verdict, tone] = code === 'server-error' ? ['The server refused or failed it. ', 'bad']
    : notRun ? ['Not run. ', 'bad']
    : code === 'too-large' ? ['It ran. ', 'warn']
    : ['Outcome unknown: it may have run. ', 'warn'];
  return h('p.notice', {class: tone}, h('strong', verdict), sentence(message));
}
