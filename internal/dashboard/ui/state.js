// What the page knows, and where it is. Change the state, then call redraw().

export const state = {
  /** Who is signed in: undefined until known, null for nobody. */
  me: undefined,
  signInError: '',
  /** 'connecting', 'live' or 'down'. */
  link: 'connecting',
  linkError: '',
  lastFrame: 0,
  /** The gateway's clock less the browser's, in milliseconds. */
  skew: 0,
  /** The parts of the live view, by name. */
  live: {},
  /** What belongs to the page on show; dropped on leaving it. */
  page: {},
};

/** An owner may do all that an admin may. */
export const isAdmin = () => ['admin', 'owner'].includes(state.me.role);

export const now = () => Date.now() + state.skew;

let draw, scheduled = false;

export function drawWith(f) {
  draw = f;
}

export function redraw() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    draw();
  });
}

/** Returns the route in the address's fragment, such as {view: 'server', name: 'github'}. */
export function route() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return {...Object.fromEntries(new URLSearchParams(query)), view: path || 'servers'};
}

export function href({view, ...params}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && '?'}${query}`;
}

export const serverHref = (name, more) => href({view: 'server', name, ...more});

/** Changes part of the route, adding nothing to the browser's history. */
export function amend(params) {
  location.replace(href({...route(), ...params}));
}
