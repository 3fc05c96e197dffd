// Requests to the gateway. The token travels in a header and never in a cookie,
// which a browser would also send to other ports of the same host.

import {refresh, revoke} from './grant.js';
import {redraw, state} from './state.js';

const slot = 'toolberth.token', refreshSlot = 'toolberth.refresh';

const storage = () => sessionStorage.getItem(slot) === null ? localStorage : sessionStorage;

export const token = () => storage().getItem(slot);

/** Keeps a token, and with an access token its refresh token. */
export function keepToken(value, remember, refreshToken = '') {
  sessionStorage.removeItem(slot);
  const kept = remember ? localStorage : sessionStorage;
  kept.setItem(slot, value);
  if (refreshToken) kept.setItem(refreshSlot, refreshToken);
  else kept.removeItem(refreshSlot);
}

/** Replaces an access token that was refused, and says whether there is a new one. */
async function renew(refused) {
  if (!storage().getItem(refreshSlot)) return false;
  // A refresh token works once, so requests and tabs take turns.
  return navigator.locks.request(refreshSlot, async () => {
    if (token() !== refused) return token() !== null;
    try {
      const next = await refresh(storage().getItem(refreshSlot));
      keepToken(next.access, storage() === localStorage, next.refresh);
      return true;
    } catch (error) {
      if (error.status === 400) return false;
      throw error;
    }
  });
}

export function signOut(reason = '') {
  const refreshToken = storage().getItem(refreshSlot);
  if (refreshToken) revoke(refreshToken).catch(() => {}); // it expires anyway
  for (const kept of [sessionStorage, localStorage]) {
    kept.removeItem(slot);
    kept.removeItem(refreshSlot);
  }
  Object.assign(state, {me: null, signInError: reason, live: {}, page: {}});
  redraw();
}

/** Returns the response to a request, or throws an Error with the gateway's explanation. */
export async function request(path, params = {}, options = {}) {
  const send = () => {
    const headers = {'X-Toolberth-Dashboard': '1'};
    if (token()) headers.Authorization = `Bearer ${token()}`;
    return fetch(`ui/api/${path}?${new URLSearchParams(params)}`, {...options, headers});
  };
  const sent = token();
  let response = await send();
  if (response.status === 401 && await renew(sent)) response = await send();
  if (response.ok) return response;
  const type = response.headers.get('Content-Type') ?? '';
  const failure = type.startsWith('application/json') ? await response.json()
    : type.startsWith('text/plain') ? {error: (await response.text()).trim(), notRun: response.status < 500}
    : {error: `the gateway answered with status ${response.status}`};
  if (response.status === 401) signOut(token() ? failure.error : '');
  throw Object.assign(new Error(failure.error), {status: response.status, code: failure.code, notRun: failure.notRun});
}

// A server's own JSON is always inside a string in these answers, so no number of its is parsed.
export const get = async (path, params) => (await request(path, params)).json();

export const post = async (path, params, options) => (await request(path, params, {...options, method: 'POST'})).json();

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
