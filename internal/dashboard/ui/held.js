// Changes that await approval.

import {get} from './api.js';
import {h} from './dom.js';
import {shortDigest} from './format.js';
import {act} from './outcome.js';
import {loaded} from './parts.js';
import {diff} from './revisions.js';
import {redraw, state} from './state.js';

/** Returns a card for each held change. */
export function heldChanges(s) {
  const reviews = state.page.reviews ??= new Map();
  for (const caller of reviews.keys()) if (!s.held?.some(held => held.caller === caller)) reviews.delete(caller);
  return (s.held ?? []).map(({caller, digest}) => {
    if (!reviews.has(caller)) reviews.set(caller, review(s.name, caller));
    return card(s, caller, digest, reviews);
  });
}

/** Returns the new and changed definitions on the cards. */
export const heldDefinitions = () => [...state.page.reviews?.values() ?? []].flatMap(({data}) => data?.changes ?? []).filter(c => c.definition);

// A review is fetched once and never swapped under the reader, who could
// otherwise approve a change that arrived just before the click.
function review(server, caller) {
  const entry = {};
  get('held', {server, caller}).then(data => entry.data = data, error => entry.error = error).then(redraw);
  return entry;
}

function card(s, caller, latest, reviews) {
  const entry = reviews.get(caller), {data} = entry;
  const superseded = data && data.digest !== latest;
  async function approve() {
    if (entry.busy) return;
    entry.busy = true;
    await act(s, 'approve', {caller, digest: data.digest});
    entry.busy = false;
    redraw();
  }
  function again() {
    reviews.delete(caller);
    redraw();
  }
  return h('section.card.review', {key: caller},
    h('header',
      h('div', h('h2', 'A change awaits approval', caller && ` for ${caller}`),
        h('p.muted', superseded ? 'The server has changed again since this was shown.'
          : data?.hidden ? 'It also touches tools that your token does not cover, so another admin must approve it.'
          : ['New and changed definitions are withheld from callers until then.',
            data?.changes.some(c => c.op === 'deleted') && ' What the server deleted is already gone.'])),
      superseded || entry.error ? h('button', {key: 'again', id: 'review-again', onclick: again}, 'Show the latest change')
      : data && !data.hidden && h('button.primary', {key: 'approve', id: 'approve', title: data.digest, onclick: approve, 'aria-disabled': entry.busy ? 'true' : null},
        'Approve ', h('code', shortDigest(data.digest)))),
    loaded(entry, diff));
}
