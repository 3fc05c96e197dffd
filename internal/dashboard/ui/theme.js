// Light or dark: as the system has it, until the viewer chooses the other.

import {h} from './dom.js';
import {redraw} from './state.js';

const slot = 'toolberth.theme';
const root = document.documentElement;
const system = () => matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
const other = () => (root.dataset.theme || system()) === 'dark' ? 'light' : 'dark';

root.dataset.theme = localStorage.getItem(slot) ?? '';

function toggle() {
  root.dataset.theme = other() === system() ? '' : other();
  localStorage.setItem(slot, root.dataset.theme);
  redraw();
}

export function themeButton() {
  const label = `Switch to the ${other()} theme`;
  return h('button.quiet.icon', {onclick: toggle, title: label, 'aria-label': label},
    h('svg', {viewBox: '0 0 16 16', 'aria-hidden': 'true'},
      h('circle', {cx: 8, cy: 8, r: 6}), h('path.solid', {d: 'M8 2a6 6 0 0 1 0 12z'})));
}
