// Pages are described with h() and brought about by patch(), which keeps the
// elements that are already there, and with them focus, selection and typed text.
// A string only ever becomes a text node, so nothing a server says can be markup.

import {unseen} from './unseen.js';

const svgTags = new Set(['svg', 'path', 'rect', 'circle', 'line']);

/** Describes an element, as in h('a.button', {href}, 'Text'). The props may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  props.class = [...classes, props.class].filter(Boolean).join(' ') || null;
  return new Description(tag, props, flatten(rest));
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, {tag, props, children});
  }
}

const shortEscapes = {'\x07': 'a', '\b': 'b', '\v': 'v', '\f': 'f', '\r': 'r'};

// The escapes are Go's, so that the page reads like the commands and like what the server spelled out.
function spell(character) {
  const code = character.codePointAt(0);
  const [mark, digits] = code < 0x80 ? ['x', 2] : code < 0x10000 ? ['u', 4] : ['U', 8];
  return '\\' + (shortEscapes[character] ?? mark + code.toString(16).padStart(digits, '0'));
}

// What is left out keeps its place, as empty text, so that its siblings keep theirs.
function flatten(children) {
  return children.flat(Infinity).map(child => {
    if (child instanceof Description) return child;
    if (child == null || child === false) return '';
    return String(child).replace(unseen, spell);
  });
}

const described = new WeakMap();

/** Makes the children of parent what the descriptions say. */
export function patch(parent, ...children) {
  reconcile(parent, flatten(children));
}

function reconcile(parent, children) {
  const identity = (child, i) => typeof child === 'string' ? `#${i}`
    : child.props.key == null ? `${child.tag}#${i}` : `${child.tag}=${child.props.key}`;
  const old = new Map([...parent.childNodes].map((node, i) => [identity(described.get(node) ?? '', i), node]));
  const nodes = children.map((child, i) => {
    const node = old.get(identity(child, i)) ?? create(child);
    old.delete(identity(child, i));
    update(node, child);
    return node;
  });
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(child) {
  if (typeof child === 'string') return document.createTextNode('');
  return svgTags.has(child.tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', child.tag)
    : document.createElement(child.tag);
}

function update(node, child) {
  if (typeof child === 'string') {
    if (node.data !== child) node.data = child;
    return;
  }
  const before = described.get(node)?.props ?? {};
  described.set(node, child);
  reconcile(node, child.children);
  for (const name of Object.keys({...before, ...child.props})) {
    const value = child.props[name];
    if (name === 'key' || value === before[name]) continue;
    if (name.startsWith('on')) node[name] = value ?? null;
    else if (name === 'value') { if (node.value !== value) node.value = value ?? ''; }
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? '' : value);
  }
}
