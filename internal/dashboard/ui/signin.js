// Signing in with a token, or at the identity provider.

import {get, keepToken} from './api.js';
import {h} from './dom.js';
import {sentence} from './format.js';
import {findProvider, finishTrip, goToProvider} from './grant.js';
import {redraw, state} from './state.js';

let provider = {};

/** Takes the tokens of a sign-in at the provider that has just ended, and identifies the viewer. */
export async function start() {
  try {
    const tokens = await finishTrip();
    if (tokens) keepToken(tokens.access, tokens.remember, tokens.refresh);
  } catch (error) {
    Object.assign(state, {me: null, signInError: `cannot sign in: ${error.message}`});
    redraw();
  }
  if (state.me === undefined) identify();
  provider = await findProvider().catch(() => ({})); // tokens still work
  redraw();
}

function useProvider(event) {
  // The answer comes to the public URL, and only a page there could read what this tab has kept.
  if (provider.origin !== location.origin) location.assign(`${provider.origin}/${location.hash}`);
  else goToProvider(event.target.form.elements.remember.checked);
}

/** Asks the gateway who the kept token names. A gateway that needs none names someone anyway. */
export async function identify() {
  try {
    Object.assign(state, {me: await get('me'), signInError: '', link: 'connecting', lastFrame: 0});
  } catch (error) {
    state.me = null;
    if (error.status !== 401) state.signInError = `cannot sign in: ${error.message}`;
  }
  redraw();
}

function submit(event) {
  event.preventDefault();
  const {token, remember} = event.target.elements;
  if (/^[!-~]+$/.test(token.value.trim())) {
    keepToken(token.value.trim(), remember.checked);
    identify();
  } else {
    state.signInError = 'that is not a token: it has spaces or unusual characters';
    redraw();
  }
}

export function signInPage() {
  return h('main.signin', {key: 'signin'},
    h('form.card', {onsubmit: submit},
      h('h1.brand', h('img', {src: 'ui/icon.svg', alt: ''}), 'toolberth'),
      h('p.muted', 'Sign in to see your servers. The token decides the tenant, and what you may do there.'),
      provider.name ? h('button.primary', {id: 'use-provider', type: 'button', onclick: useProvider}, `Sign in at ${provider.name}`) : null,
      h('label.field', h('span', 'Token'),
        h('input', {id: 'token', name: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'current-password'})),
      h('label.check', h('input', {name: 'remember', type: 'checkbox'}), 'Stay signed in on this browser'),
      state.signInError && h('p.notice.bad', {role: 'alert'}, sentence(state.signInError)),
      h('button.primary', {type: 'submit'}, 'Sign in'),
      h('p.muted.small', 'To make a token, run', h('br'), h('code', 'toolberth token create NAME --role admin'))));
}
