// Signing in at the identity provider. The page is an OAuth client of its own gateway.

const client = {client_id: 'dashboard'};
const tripSlot = 'toolberth.trip';

const base64 = bytes => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
const random = () => base64(crypto.getRandomValues(new Uint8Array(32)));
const send = (path, form) => fetch(`oauth/${path}`, {method: 'POST', body: new URLSearchParams({...client, ...form})});

/** Returns the provider's {name}, which is empty if there is none, and the {origin} to sign in at. */
export const findProvider = async () => (await fetch('oauth/provider')).json();

/** Leaves the page for the provider's. */
export async function goToProvider(remember) {
  const trip = {state: random(), verifier: random(), hash: location.hash, remember};
  sessionStorage.setItem(tripSlot, JSON.stringify(trip));
  const challenge = base64(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(trip.verifier)));
  location.assign(`oauth/authorize?${new URLSearchParams({
    ...client, response_type: 'code', state: trip.state, code_challenge: challenge, code_challenge_method: 'S256',
  })}`);
}

/** Returns {access, refresh}, or throws an Error with the gateway's explanation and its status. */
async function redeem(form) {
  const response = await send('token', form);
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error_description), {status: response.status});
  return {access: answer.access_token, refresh: answer.refresh_token};
}

/** Returns the tokens and {remember} if the page has just come back from this tab's trip. */
export async function finishTrip() {
  const answer = new URLSearchParams(location.search), trip = JSON.parse(sessionStorage.getItem(tripSlot));
  if (!trip || answer.get('state') !== trip.state) return null;
  sessionStorage.removeItem(tripSlot);
  history.replaceState(null, '', location.pathname + trip.hash);
  if (answer.has('error')) throw new Error(answer.get('error_description'));
  return {...await redeem({grant_type: 'authorization_code', code: answer.get('code'), code_verifier: trip.verifier}), remember: trip.remember};
}

export const refresh = token => redeem({grant_type: 'refresh_token', refresh_token: token});

export const revoke = token => send('revoke', {token});
