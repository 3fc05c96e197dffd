// One server's page: what is wrong and what to do, its figures, and its tabs.

import {backLink} from './back.js';
import {h} from './dom.js';
import {timeline} from './events.js';
import {account, failingCalls, lastError} from './facts.js';
import {ago, count, nextTry, since} from './format.js';
import {heldChanges} from './held.js';
import {act, outcomeNotice} from './outcome.js';
import {badge, block, empty, pill, toneOf, withCode} from './parts.js';
import {trafficCards} from './plot.js';
import {revisionsTab} from './revisions.js';
import {href, isAdmin, redraw, serverHref, state} from './state.js';
import {toolsTab} from './tools.js';

export function serverPage(at, live) {
  const s = live.server, admin = isAdmin();
  const back = backLink();
  if (!s) return [back, h('section.card', empty(`There is no server “${at.name}”`, 'It was removed, or your token does not cover it.'))];

  const tabs = new Map([
    ['tools', ['Tools', () => toolsTab(at, s), s.hasCatalog && count(s.tools)]],
    ['revisions', ['Revisions', () => revisionsTab(at, s)]],
    ['events', ['Events', () => timeline(live, {unnamed: true})]],
  ]);
  if (admin && s.transport === 'stdio') tabs.set('stderr', ['Stderr', () => stderrTab(live.stderr)]);
  const open = tabs.has(at.tab) ? at.tab : 'tools';
  return [
    h('header.title.server',
      back, h('h1', s.name), pill(s.health), s.asleep && badge('asleep', 'off'),
      admin && h('div.actions',
        action(s, 'refresh', 'Refresh', 'List the server’s tools again'),
        action(s, 'reconnect', 'Reconnect', 'Replace the connection now'))),
    outcomeNotice(s),
    live.loginLink ? login(live.loginLink) : trouble(s),
    h('div.helds', heldChanges(s)),
    h('div.stats', facts(s, live.endpoint), trafficCards(s.traffic)),
    lastError(s),
    h('section.card',
      h('nav.tabs', {'aria-label': 'Details'}, [...tabs].map(([tab, [label, , tally]]) =>
        h('a', {href: serverHref(s.name, {tab}), 'aria-current': tab === open ? 'page' : null}, label, tally && h('span.tally', tally)))),
      h('div', {key: open}, tabs.get(open)[1]())),
  ];
}

function action(s, verb, label, title) {
  const {page} = state;
  const unable = page[verb] || s.health === 'disabled' || s.health === 'invalid';
  async function onclick() {
    if (unable) return;
    page[verb] = true;
    await act(s, verb);
    page[verb] = false;
    redraw();
  }
  // Not "disabled", which would throw the keyboard's focus away.
  return h('button', {id: verb, title, onclick, 'aria-disabled': unable ? 'true' : null}, page[verb] ? `${label}ing…` : label);
}

function trouble(s) {
  if (!s.what) return null;
  const catalog = s.expired ? 'Its tools have been stale for too long, and are no longer offered.'
    : s.stale && 'Its last catalog is still offered, marked stale.';
  return h('section.notice.trouble', {class: toneOf(s.health), id: 'trouble'},
    h('header', h('h2', withCode(s.what)), h('span.retry', nextTry(s))),
    s.next && h('p', withCode(s.next)),
    failingCalls(s),
    s.error && block(s.error),
    catalog && h('p.muted.small', catalog));
}

// The link is a child's words, so it is text to copy, and not one to click.
function login(link) {
  return h('section.notice.trouble', {class: 'warn', id: 'login'},
    h('header', h('h2', 'The server has printed a login link, and seems to wait for you.')), block(link));
}

function replicas({wanted, ready, shortage, each}, short) {
  return [
    h('span', {class: short ? 'short' : null}, `${ready} of ${wanted === 'all' ? each.length : wanted} ready${shortage ? ', too few workers' : ''}`),
    each.map(r => h('div.muted', `${r.worker || 'no worker'} · ${r.state}`, r.error && `: ${r.error}`)),
  ];
}

function facts(s, endpoint) {
  const fact = (label, value, title) => value && [h('dt', label), h('dd', {title}, value)];
  const connection = [s.transport, s.protocol, s.sharing && `per ${s.sharing}`].filter(Boolean).join(' · ');
  return h('section.card.stat', {'aria-label': 'Facts'}, h('dl.facts',
    fact('Target', endpoint || s.target, [endpoint, s.source && `Registered by ${s.source}`].filter(Boolean).join('\n') || null),
    fact('Connection', connection, s.streaming ? 'The server announces its changes' : 'The server is polled for changes'),
    fact('Owner', s.owner && h('a', {href: href({view: 'servers', owner: s.owner})}, s.owner)),
    fact('Replicas', s.replicas && replicas(s.replicas, s.replicasShort), s.replicas?.shortage),
    fact('Account', account(s)),
    fact('State', s.since && `${s.state} for ${since(s.since)}${s.asleep ? '; asleep until its next call' : ''}`),
    fact('Catalog', s.hasCatalog ? [`revision ${s.revision}`, s.listed && [', listed ', ago(s.listed)]] : 'never listed'),
    fact('Calls', `${count(s.calls)} done, ${count(s.running)} running` + (s.queued ? `, ${count(s.queued)} queued` : ''))));
}

function stderrTab(text) {
  if (!text) return empty('Nothing on stderr', 'What the process writes there appears here, with known secrets struck.');
  // The reversed column keeps the view at the end as lines arrive.
  return h('div.stderr', {tabindex: 0, id: 'stderr'}, h('pre', text.replace(/\x1b\[[\d;]*[A-Za-z]/g, '')));
}
