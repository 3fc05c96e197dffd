// Signing in with a token, or at the identity provider.

import {checkToken, forget, get, showSignIn} from './api.js';
import {h} from './dom.js';
import {sentence} from './format.js';
import {findProvider, finishTrip, goToProvider} from './grant.js';
import {begin, catchUp, login, remembered, resume} from './login.js';
import {redraw, state} from './state.js';

let provider = {};

/** Signs in with the link's token, with those of a trip to the provider that has just ended, or as before. */
export async function start() {
  for (const event of ['storage', 'pageshow']) addEventListener(event, followOtherTabs);
  catchUp();
  try {
    const tokens = await finishTrip();
    if (tokens) begin(tokens.access, tokens.remember, tokens.refresh);
    if (!takeLink()) goOn();
  } catch (error) {
    showSignIn(`cannot sign in: ${error.message}`);
  }
  provider = await findProvider().catch(() => ({})); // tokens still work
  redraw();
}

function useProvider(event) {
  // The answer comes to the public URL, and only a page there could read what this tab has kept.
  if (provider.origin !== location.origin) location.assign(`${provider.origin}/${location.hash}`);
  else goToProvider(event.target.form.elements.remember.checked);
}

function followOtherTabs() {
  const ending = catchUp();
  if (ending) showSignIn(ending.reason || 'you signed out in another tab or window');
  redraw();
}

/** Signs in with a token in the address's fragment, which no server or proxy sees. Says whether there is one. */
export function takeLink() {
  if (!location.hash.startsWith('#token=')) return false;
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  history.replaceState(null, '', '#/');
  Object.assign(state, {me: undefined, live: {}, page: {}});
  useToken(token, false);
  return true;
}

// A token is kept only once the gateway has taken it, so a bad one displaces nothing.
async function useToken(token, remember) {
  if (!/^[!-~]+$/.test(token)) return showSignIn('that is not a token: it has spaces or unusual characters');
  try {
    await checkToken(token);
  } catch (error) {
    return showSignIn(error.status === 401 ? error.message : `cannot sign in: ${error.message}`);
  }
  begin(token, remember);
  goOn();
}

/** Asks the gateway who this tab's sign-in names, or else the remembered one. A gateway that needs none names someone anyway. */
async function goOn() {
  resume();
  const id = login()?.id;
  try {
    const me = await get('me');
    if (login()?.id === id) Object.assign(state, {me, signInError: '', link: 'connecting', lastFrame: 0, live: {}, page: {}});
  } catch (error) {
    if (error.status !== 401) showSignIn(`cannot sign in: ${error.message}`);
  }
  redraw();
}

function submit(event) {
  event.preventDefault();
  const {token, remember} = event.target.elements;
  useToken(token.value.trim(), remember.checked);
}

function earlierSignIn() {
  const kept = login() ?? remembered();
  const drop = () => {
    forget(kept);
    redraw();
  };
  return kept && h('div.notice.earlier', h('p', 'This browser still has another sign-in.'),
    h('p.actions', h('button', {type: 'button', id: 'go-on', onclick: goOn}, 'Use it'), h('button', {type: 'button', id: 'forget', onclick: drop}, 'Sign it out')));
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
      earlierSignIn(),
      h('p.muted.small', 'To make a token, run', h('br'), h('code', 'toolberth token create NAME --role admin'))));
}
