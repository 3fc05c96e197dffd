// Starts the page, and draws the frame around each view.

import {signOut} from './api.js';
import {approvalsPage, waitingCalls} from './approvals.js';
import {notePlace} from './back.js';
import {costPage} from './cost.js';
import {h, patch} from './dom.js';
import {eventsPage} from './events.js';
import {clock, sentence} from './format.js';
import {onKey} from './keys.js';
import {follow} from './live.js';
import {login} from './login.js';
import {serverPage} from './server.js';
import {serversPage} from './servers.js';
import {signInPage, start, takeLink} from './signin.js';
import {drawWith, href, isAdmin, redraw, route, state} from './state.js';
import {tasksPage} from './tasks.js';
import {themeButton} from './theme.js';
import {toolsetsPage} from './toolsets.js';
import {workersPage} from './workers.js';

const views = new Map([['servers', serversPage], ['server', serverPage], ['workers', workersPage], ['events', eventsPage], ['approvals', approvalsPage], ['toolsets', toolsetsPage], ['context', costPage], ['tasks', tasksPage]]);

let shown;

function draw() {
  const root = document.getElementById('app');
  if (!state.me) {
    follow(null);
    document.title = 'toolberth';
    patch(root, state.me === null && signInPage());
    return;
  }
  const at = route();
  if (!views.has(at.view)) at.view = 'servers';
  const {view, name = '', q = '', show = '', page = '', owner = ''} = at;
  // A hidden tab gives its stream up: a browser allows a host only six.
  follow(document.hidden ? null : {view, name, q, show, page, owner});

  const place = `${view} ${name}`, moved = shown !== place;
  if (moved) state.page = {};
  const {live} = state, arrived = live.place?.view === view && live.place.name === name;
  const problems = live.summary?.problems;
  document.title = `${problems ? `(${problems}) ` : ''}${name || view[0].toUpperCase() + view.slice(1)} · toolberth`;

  const focused = document.activeElement;
  patch(root,
    topBar(view, problems),
    h('div.banners', {role: 'status'},
      state.link === 'down' && h('p.banner.bad', {id: 'offline'}, h('strong', 'Not live. '), sentence(state.linkError),
        state.lastFrame ? ` This is how things stood at ${clock(state.lastFrame)}.` : '', ' Trying again…'),
      state.link === 'live' && live.warning && h('p.banner.warn', sentence(live.warning))),
    h('main', {key: place, tabindex: -1, class: state.link === 'down' ? 'outdated' : null},
      arrived ? views.get(view)(at, live) : h('p.empty.loading', 'Loading…')),
    h('footer.keys', [['/', 'search'], ['j k', 'move'], ['[ ]', 'turn pages'], ['1 2 3 4 5', 'views'], ['Esc', 'back']].map(
      ([keys, what]) => h('span', keys.split(' ').map(key => h('kbd', key)), what))));
  if (moved && shown) {
    scrollTo(0, 0);
    root.querySelector('main').focus({preventScroll: true});
  } else if (focused !== document.activeElement && focused.isConnected) {
    focused.focus({preventScroll: true}); // its row was moved
  }
  if (arrived) notePlace(at);
  shown = place;
}

function topBar(view, problems) {
  const {name, tenant, role} = state.me;
  const tab = (to, label, extra) =>
    h('a', {href: href({view: to}), 'aria-current': to.startsWith(view) ? 'page' : null}, label, extra);
  const waiting = waitingCalls(state.live, view === 'approvals').data?.length;
  const [link, tone] = {live: ['Live', 'good'], down: ['Offline', 'bad'], connecting: ['Connecting', 'idle']}[state.link];
  return h('header.top',
    h('a.brand', {href: '#/'}, h('img', {src: 'ui/icon.svg', alt: ''}), 'toolberth'),
    h('nav', {'aria-label': 'Views'},
      tab('servers', 'Servers', problems > 0 && h('span.tally.bad', {title: 'Need attention'}, problems)),
      tab('workers', 'Workers'), tab('events', 'Events'), tab('toolsets', 'Tool sets'), tab('context', 'Context'),
      isAdmin() && tab('approvals', 'Approvals', waiting > 0 && h('span.tally.held', {title: 'Await a decision'}, waiting)),
      role !== 'read' && tab('tasks', 'Tasks'),
      state.me.connections && h('a', {href: state.me.connections}, 'Connections')),
    h('span.pill.link', {class: tone}, link),
    h('span.who', {title: 'Tenant, caller and role'}, h('strong', tenant), login() ? ` · ${name === role ? name : `${name} · ${role}`}` : ' · no sign-in'),
    themeButton(),
    login() && h('button.quiet', {onclick: () => signOut()}, 'Sign out'));
}

drawWith(draw);
addEventListener('hashchange', () => {
  takeLink();
  redraw();
});
addEventListener('keydown', onKey);
document.addEventListener('visibilitychange', redraw);
setInterval(() => document.hidden || redraw(), 1000); // ages and countdowns
start();
