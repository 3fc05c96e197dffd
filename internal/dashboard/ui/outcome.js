// An admin's last action on a server, and the notice of how it ended. Where no answer
// came, the live view tells. The notice goes once the server's state has moved on.

import {post} from './api.js';
import {h} from './dom.js';
import {clock, plural, sentence, shortDigest} from './format.js';
import {toneOf} from './parts.js';
import {now, redraw, state} from './state.js';

// How long after a lost answer the live view is taken to show what the action did.
const settleMillis = 3000;

const words = {refresh: ['refresh', 'Refreshed'], reconnect: ['reconnect', 'Reconnected'], approve: ['approval', 'Approved']};

/** Asks for a refresh, a reconnect, or the approval of a change's {caller, digest}. */
export async function act(s, verb, change) {
  const action = {verb, change, from: s.revision, asked: state.live.progress?.[verb]?.asked};
  state.page.action = action;
  redraw();
  try {
    action.answer = await post(verb, {server: s.name, ...change});
  } catch (error) {
    action.error = error;
  }
  action.ended = now();
  redraw();
}

export function outcomeNotice(s) {
  const {page} = state, {action} = page;
  const notice = action?.ended && (action.notice ?? judge(action, s));
  if (notice?.final) action.notice = notice;
  const dismiss = () => {
    page.action = null;
    redraw();
  };
  const current = notice && !(notice.final && overtaken(action, s));
  if (notice && !current) page.action = null;
  return h('div.outcome', {role: 'status'}, current && h('p.notice', {class: notice.tone},
    h('span', notice.text, ' ', h('time.faint', clock(action.ended))), h('button.quiet', {onclick: dismiss}, 'Dismiss')));
}

/** Says whether the live view shows the action as done. */
function seen({verb, change, asked}) {
  const {progress} = state.live;
  return change ? progress?.approved[change.caller] === change.digest : progress?.[verb].done > asked;
}

function judge(action, s) {
  const {verb, change, answer, error} = action, [noun, done] = words[verb];
  const lost = error?.unknown ? ' The answer was lost on its way.' : '';
  const failed = reason => ({final: true, tone: 'bad', text: sentence(`the ${noun} failed: ${reason}`) + lost});
  if (error && !error.unknown && !(change && seen(action))) return failed(error.message);
  if (answer || seen(action)) {
    if (!answer && state.live.progress[verb]?.error) return failed(state.live.progress[verb].error);
    const {tools, revision} = answer ?? s;
    return {final: true, tone: 'good', text: (change ? `${done} ${shortDigest(change.digest)}.` : `${done}: ${plural(tools, 'tool')}, at revision ${revision}.`) + lost};
  }
  const since = state.lastFrame < action.ended + settleMillis ? 'Finding out…'
    : !change ? (state.live.progress?.[verb].asked > action.asked ? 'It is under way.' : 'No worker has taken it up so far.')
    : s.held?.some(held => held.digest === change.digest) ? 'The change is still held, so you can approve it again.'
    : 'That change is no longer the one held or approved: see Revisions.';
  return {tone: 'warn', text: `The outcome of the ${noun} is unknown. ${sentence(error.message)} ${since}`};
}

/** Says whether the server has changed in a way that makes the notice old news. */
function overtaken(action, s) {
  const good = action.notice.tone === 'good';
  if (good && !action.last && !seen(action)) return false; // the live view is behind the answer
  const present = {
    well: !['bad', 'warn'].includes(toneOf(s.health)), disabled: s.health === 'disabled',
    held: (s.held ?? []).map(held => held.digest), work: state.live.progress?.[action.verb],
  };
  const last = action.last ?? present;
  action.last = present;
  action.revision ??= Math.max(action.answer?.revision ?? 0, s.revision);
  // An approval's own revision may come a moment after it.
  return s.revision > action.revision + (good && action.change && action.revision === action.from ? 1 : 0)
    || present.disabled !== last.disabled
    || present.held.some(digest => !last.held.includes(digest))
    || present.well !== last.well && present.well !== good
    || present.work?.done > last.work?.done && Boolean(present.work.error) === good
    || !good && Boolean(action.change) && seen(action);
}
