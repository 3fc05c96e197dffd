// The page's one live stream. The gateway picks, sorts and pages; each frame has
// only the parts of the view that changed, and null for those that are gone.

import {request} from './api.js';
import {redraw, state} from './state.js';

// Frames come at least every two seconds, so this much silence is a dead link.
const patience = 10_000;

let current = null;

/** Follows a view in place of the one followed so far. Null follows none. */
export function follow(params) {
  const key = params && JSON.stringify(params);
  if (key === (current?.key ?? null)) return;
  current?.stop.abort();
  current = params && {key, stop: new AbortController()};
  if (current) keepReading(params, current.stop.signal);
}

async function keepReading(params, stopped) {
  for (let failures = 0; !stopped.aborted; failures++) {
    const silence = new AbortController();
    const giveUp = () => silence.abort(new Error('the gateway has gone silent'));
    let timer = setTimeout(giveUp, patience);
    let reason = 'the gateway closed the stream';
    try {
      await read(params, AbortSignal.any([stopped, silence.signal]), () => {
        failures = 0;
        clearTimeout(timer);
        timer = setTimeout(giveUp, patience);
      });
    } catch (error) {
      reason = error instanceof TypeError ? 'the gateway cannot be reached' : error.message;
    }
    clearTimeout(timer);
    if (stopped.aborted) return;
    Object.assign(state, {link: 'down', linkError: reason});
    redraw();
    await new Promise(done => setTimeout(done, Math.min(250 * 2 ** failures, 5000) * (0.8 + 0.4 * Math.random())));
  }
}

async function read(params, signal, heard) {
  const response = await request('live', params, {signal});
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const parts = {};
  for (let buffer = ''; ;) {
    const {value, done} = await reader.read();
    if (done || signal.aborted) return;
    const frames = (buffer + value).split('\n\n');
    buffer = frames.pop();
    for (const text of frames) {
      const frame = JSON.parse(text.slice('data: '.length));
      for (const [name, part] of Object.entries(frame.parts)) {
        if (part === null) delete parts[name];
        else parts[name] = part;
      }
      Object.assign(state, {live: parts, link: 'live', lastFrame: frame.now, skew: frame.now - Date.now()});
      heard();
    }
    redraw();
  }
}
