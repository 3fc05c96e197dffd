// Requests to the gateway. The token travels in a header and never in a cookie,
// which a browser would also send to other ports of the same host.

import {refresh, revoke} from './grant.js';
import {end, login, renewed} from './login.js';
import {redraw, state} from './state.js';

// The gateway gives up on an action after 45 s, so by now its answer is not coming.
const actionMillis = 50_000;

/** Replaces an access token that was refused, and says whether there is a new one. */
async function renew(refused) {
  if (!refused?.refresh) return false;
  // A refresh token works once, so requests and tabs take turns.
  return navigator.locks.request('toolberth.refresh', async () => {
    const kept = login();
    if (kept?.token !== refused.token) return kept?.id === refused.id;
    try {
      const next = await refresh(kept.refresh);
      renewed(kept, next.access, next.refresh);
      return true;
    } catch (error) {
      if (error.status === 400) return false;
      throw error;
    }
  });
}

/** Drops all that the page knows, and shows the sign-in page. */
export function showSignIn(reason = '') {
  Object.assign(state, {me: null, signInError: reason, live: {}, page: {}});
  redraw();
}

/** Ends a sign-in, in every tab that has it. */
export function forget(kept, reason = '') {
  if (kept.refresh) revoke(kept.refresh).catch(() => {}); // it expires anyway
  end(kept, reason);
}

export function signOut(reason = '') {
  const kept = login();
  if (kept) forget(kept, reason);
  showSignIn(kept ? reason : state.signInError);
}

function send(path, params, options, token) {
  const headers = {'X-Toolberth-Dashboard': '1'};
  if (token) headers.Authorization = `Bearer ${token}`;
  return fetch(`ui/api/${path}?${new URLSearchParams(params)}`, {...options, headers});
}

/** Returns an Error with the gateway's explanation. Any other 5xx is a proxy's, which has lost the answer. */
async function refusal(response) {
  const {status} = response, type = response.headers.get('Content-Type') ?? '';
  const body = type.startsWith('application/json') ? await response.json()
    : type.startsWith('text/plain') ? {error: (await response.text()).trim()} : {};
  const {code, notRun = !code && status < 500 && status !== 409, lost = !code && status >= 500} = body;
  const message = typeof body.error === 'string' && body.error || `the gateway answered with status ${status}`;
  return Object.assign(new Error(message), {status, code, notRun, lost});
}

/** Throws unless the gateway takes a token. The tab's own sign-in plays no part. */
export async function checkToken(token) {
  const response = await send('me', {}, {}, token);
  if (!response.ok) throw await refusal(response);
}

/** Returns the response to a request, or throws an Error with the gateway's explanation. */
export async function request(path, params = {}, options = {}) {
  const used = login();
  let response = await send(path, params, options, used?.token);
  if (response.status === 401 && await renew(used) && login()?.id === used.id) response = await send(path, params, options, login().token);
  if (response.ok) return response;
  const error = await refusal(response);
  // The refusal of an earlier sign-in says nothing about a later one.
  if (response.status === 401 && login()?.id === used?.id) signOut(error.message);
  throw error;
}

// A server's own JSON is always inside a string in these answers, so no number of its is parsed.
export const get = async (path, params) => (await request(path, params)).json();

/**
 * Does an action. Its Error is marked unknown if the action may have been done, and lost if
 * that is because the gateway's answer did not arrive. Its request then names the receipt.
 */
export async function post(path, params, options) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join('-');
  try {
    return await (await request(path, {...params, request: id}, {signal: AbortSignal.timeout(actionMillis), ...options, method: 'POST'})).json();
  } catch (cause) {
    const error = cause.status ? cause : Object.assign(new Error('no answer came from the gateway'), {lost: true});
    throw Object.assign(error, {request: id, unknown: error.lost || error.code === 'outcome-unknown'});
  }
}

/** A version for load() that has it ask again and again. */
export const everyFewSeconds = () => Math.floor(Date.now() / 2000);

/**
 * Returns {data} or {error} for a GET, or {} while it loads. It is fetched again
 * when version changes, and the earlier answer stands in meanwhile.
 */
export function load(path, params, version) {
  const key = JSON.stringify([path, params]);
  const loads = state.page.loads ??= new Map();
  const last = loads.get(key);
  const retry = last?.error && Date.now() - last.failed > 3000;
  if (last && last.version === version && !retry) return last;
  const entry = {version, data: last?.data, error: last?.error};
  loads.set(key, entry);
  get(path, params)
    .then(data => ({data, error: null}), error => ({data: null, error, failed: Date.now()}))
    .then(outcome => Object.assign(entry, outcome))
    .then(redraw);
  return entry;
}
