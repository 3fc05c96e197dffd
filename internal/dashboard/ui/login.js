// Where a sign-in is kept. Each tab has its own, so what another tab does never changes who
// this one is. A remembered one is also in localStorage, where a new tab starts from it.

const tokenSlot = 'toolberth.token', refreshSlot = 'toolberth.refresh', aboutSlot = 'toolberth.login';

// The latest sign-outs, for the other tabs with the same sign-in, however late they look.
const endedSlot = 'toolberth.ended', mostEnded = 20;

// Tabs that were given the same token share an ID, which is too short to give the token away.
const idOf = token => String([...token].reduce((sum, c) => Math.imul(sum, 31) + c.codePointAt(0) >>> 0, 0));

// Another tab may be halfway through writing, so what is said about a token counts only if it names that token.
function read(storage) {
  const about = JSON.parse(storage.getItem(aboutSlot)), refresh = storage.getItem(refreshSlot), token = storage.getItem(tokenSlot);
  if (!token) return null;
  const {id, since} = about?.of === idOf(token) ? about : {id: idOf(token), since: 0};
  return {token, refresh, id, since};
}

function write(storage, kept) {
  const about = kept && JSON.stringify({of: idOf(kept.token), id: kept.id, since: kept.since});
  for (const [slot, value] of [[tokenSlot, kept?.token], [refreshSlot, kept?.refresh], [aboutSlot, about]]) {
    if (value) storage.setItem(slot, value);
    else storage.removeItem(slot);
  }
}

const ended = () => JSON.parse(localStorage.getItem(endedSlot)) ?? [];

/** Returns the sign-in that new tabs start from, or null. */
export const remembered = () => read(localStorage);

/** Returns this tab's {token, refresh, id}, or null. A remembered one may have been renewed by another tab. */
export function login() {
  const own = read(sessionStorage), shared = remembered();
  return own && own.id === shared?.id ? shared : own;
}

/** Signs this tab in with a token, and with an access token its refresh token. */
export function begin(token, remember, refresh) {
  const fresh = {token, refresh, id: idOf(token), since: Date.now()};
  write(sessionStorage, fresh);
  if (remember) write(localStorage, fresh);
}

/** Has a tab with no sign-in take the remembered one. */
export function resume() {
  write(sessionStorage, login() ?? remembered());
}

/** Puts new tokens in the place of a sign-in's old ones, wherever it is still kept. */
export function renewed(old, token, refresh) {
  for (const storage of [sessionStorage, localStorage]) {
    if (read(storage)?.id === old.id) write(storage, {...old, token, refresh});
  }
}

/** Ends a sign-in in every tab that has it, and no other. */
export function end({id}, reason) {
  localStorage.setItem(endedSlot, JSON.stringify([{id, reason, at: Date.now()}, ...ended()].slice(0, mostEnded)));
  for (const storage of [sessionStorage, localStorage]) if (read(storage)?.id === id) write(storage, null);
}

/** Takes in what other tabs did to this tab's sign-in. Returns {reason} if one ended it. */
export function catchUp() {
  const own = login();
  const ending = own && ended().find(({id, at}) => id === own.id && at >= own.since);
  write(sessionStorage, ending ? null : own);
  return ending;
}
