// Calls that await approval.

import {everyFewSeconds, load, post} from './api.js';
import {h} from './dom.js';
import {ago, sentence, span} from './format.js';
import {empty, jsonBlock, loaded, withCode} from './parts.js';
import {amend, href, now, redraw, state} from './state.js';

// The list is fetched when the live view says that it has changed, and this often besides.
const refetchMillis = 15_000;

/** Returns what load() has of the waiting calls. Only an admin's live view tells of them. */
export function waitingCalls(live, onPage) {
  if (!live.approvals && !onPage) return {};
  return load('approvals', {}, `${live.approvals} ${Math.floor(Date.now() / refetchMillis)}`);
}

export function approvalsPage({id}, live) {
  return [h('header.title', h('h1', 'Approvals'), h('p.muted', 'Calls that a rule holds for a person, oldest first.')), loaded(waitingCalls(live, true), calls => {
    if (!id && calls.length) queueMicrotask(() => amend({id: calls[0].id}));
    if (!id) return h('section.card', empty('No call awaits approval.', withCode('A rule with `"then": "approve"` holds calls here.')));
    // The card stays on the call that was picked, so that no other can slip under a click.
    return h('section.card.panes',
      h('nav.list', {'aria-label': 'Waiting calls'}, calls.map(call => row(call, id)), !calls.length && h('p.empty', 'No call is waiting.')),
      h('div.pane.approval', {key: id}, card(id, calls.some(call => call.id === id))));
  })];
}

function row(call, picked) {
  return h('a', {key: call.id, href: href({view: 'approvals', id: call.id}), 'data-stop': true, 'aria-current': call.id === picked ? 'true' : null},
    h('code', call.tool), h('span.summary.muted', `${call.server} · ${call.caller} · `, ago(call.created)));
}

function card(id, waiting) {
  // After a decision whose answer was lost, the call is asked about until it has been decided.
  const form = state.page.decisions?.get(id), unsure = form?.error?.unknown && !form.outcome;
  const entry = load('approval', {id}, unsure ? `${form.error.request} ${everyFewSeconds()}` : waiting);
  if (unsure && entry.data?.decidedBy) form.outcome = entry.data;
  const over = entry.error?.code === 'stale-snapshot'; // it expired or was withdrawn
  return loaded(unsure && !over ? {data: entry.data ?? form.call} : entry, call => [
    h('h2', h('code', call.tool), ' on ', call.server),
    call.reason && h('p', sentence(call.reason)),
    h('dl.facts',
      h('dt', 'Caller'), h('dd', call.caller, ', ', ago(call.created)),
      waiting && [h('dt', 'Expires'), h('dd', `in ${span(Date.parse(call.expires) - now())}, and is then denied`)],
      call.description && [h('dt', 'Tool'), h('dd', call.description)],
      call.headers && [h('dt', 'Headers'), h('dd', call.headers)],
      h('dt', 'ID'), h('dd', h('code', call.id))),
    call.arguments ? jsonBlock(call.arguments)
      : h('p.notice.warn', withCode(`The arguments are too large for this page. \`toolberth approvals show ${id}\` has them.`)),
    call.extra && [h('p', 'The server is also sent:'), jsonBlock(call.extra)],
    decision(call, entry.data && entry.data !== form?.call),
  ]);
}

function decision(call, rechecked) {
  const forms = state.page.decisions ??= new Map();
  if (!forms.has(call.id)) forms.set(call.id, {reason: ''});
  const form = forms.get(call.id), {decidedBy, allowed} = form.outcome ?? call;
  if (decidedBy) return h('p.notice', {id: 'decided', role: 'status', class: allowed ? 'good' : 'idle'}, `${allowed ? 'Allowed' : 'Denied'} by ${decidedBy}.`);
  async function decide(verb) {
    if (form.busy) return;
    Object.assign(form, {busy: true, error: null, call});
    redraw();
    try {
      form.outcome = await post(verb, {id: call.id, reason: form.reason});
    } catch (error) {
      form.error = error;
    }
    form.busy = false;
    redraw();
  }
  const button = (selector, verb, label) => h(selector, {id: verb, onclick: () => decide(verb), 'aria-disabled': form.busy ? 'true' : null}, label);
  return [
    h('div.decide',
      h('input', {type: 'text', maxlength: 250, placeholder: 'Reason (optional)', 'aria-label': 'Reason', value: form.reason, oninput: event => form.reason = event.target.value}),
      button('button', 'deny', 'Deny'),
      !call.own && call.arguments && button('button.primary', 'allow', 'Allow')),
    call.own && h('p.muted', 'This call is your own, so another admin must allow it.'),
    form.error?.unknown ? h('p.notice.warn', {role: 'alert'}, 'The outcome of your decision is unknown. ', sentence(form.error.message),
      rechecked ? ' The call is still waiting, so you can decide again.' : ' Finding out…')
    : form.error && h('p.notice.bad', {role: 'alert'}, sentence(form.error.message)),
  ];
}
