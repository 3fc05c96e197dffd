// What a server's page says of its calls' errors and of its callers' accounts.

import {h} from './dom.js';
import {ago, lastFailure, plural} from './format.js';
import {block} from './parts.js';

const call = e => [e.name && [h('code', e.name), ' '], `by ${e.person ?? e.caller}, `, ago(e.time)];

/** Why a server fails its calls, as far as the viewer may read it. */
export function failingCalls(s) {
  if (!s.lastFailure) return null;
  if (!s.lastError) return h('p.muted', lastFailure(s), ' Its words are for its caller, and for admins.');
  return [h('p.muted.small', 'Last error: ', call(s.lastError)), block(s.lastError.text || lastFailure(s), {id: 'last-error'})];
}

/** The last error of a server that does not count as failing. */
export function lastError({lastError: e, lastFailure}) {
  return e && !lastFailure && h('section.card.aside', {id: 'last-error'},
    h('p.muted.small', 'Last error: ', call(e), e.mistake && '. Likely the caller’s mistake, so it does not count against the server.'),
    h('code', e.text));
}

/** The viewer's own account at a personal server, and for an admin how many others have one. */
export function account(s) {
  const others = s.accounts > 0 && `${plural(s.accounts, 'caller')} with their own`;
  if (!s.account) return others;
  const own = s.account === 'connected' ? 'yours is connected' : 'yours is not connected';
  return [h('a', {href: 'connections'}, own), others && ` · ${others}`];
}
