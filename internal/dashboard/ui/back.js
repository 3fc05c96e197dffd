// The way back from a server's page: to the list that led there, with its search, page and place.

import {h} from './dom.js';
import {route} from './state.js';

const labels = {servers: 'Servers', events: 'Events', workers: 'Workers', context: 'Context', toolsets: 'Tool sets', approvals: 'Approvals', tasks: 'Tasks'};

let list = {view: 'servers', hash: '#/', scroll: 0}, visited = null;

export const backLink = () => h('a.back', {rel: 'up', href: list.hash}, labels[list.view]);

/** Notes the place on show. Call it after each drawing of a view that has arrived. */
export function notePlace({view, name}) {
  if (view === 'server') {
    visited = name;
    return;
  }
  const hash = location.hash || '#/';
  if (visited !== null && hash === list.hash) {
    const leadsThere = link => new URLSearchParams(link.hash.split('?')[1]).get('name') === visited;
    [...document.querySelectorAll('a[data-stop]')].find(leadsThere)?.focus({preventScroll: true});
    scrollTo(0, list.scroll);
  }
  visited = null;
  list = {view, hash, scroll: scrollY};
}

addEventListener('scroll', () => {
  if (visited === null && route().view !== 'server') list.scroll = scrollY;
});
