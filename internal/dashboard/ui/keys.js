// Keyboard shortcuts. Everything they do can also be reached with Tab.

const click = selector => document.querySelector(selector)?.click();

function step(by) {
  const stops = [...document.querySelectorAll('[data-stop]')].filter(stop => stop.offsetParent);
  const at = stops.indexOf(document.activeElement);
  stops[at < 0 ? 0 : at + by]?.focus();
}

const shortcuts = new Map(Object.entries({
  '/': () => document.getElementById('search')?.focus(),
  'j': () => step(1),
  'k': () => step(-1),
  '[': () => click('a[rel=prev]'),
  ']': () => click('a[rel=next]'),
  '1': () => click('.top nav a:nth-of-type(1)'),
  '2': () => click('.top nav a:nth-of-type(2)'),
  '3': () => click('.top nav a:nth-of-type(3)'),
  '4': () => click('.top nav a:nth-of-type(4)'),
  '5': () => click('.top nav a:nth-of-type(5)'),
  'Escape': () => click('a[rel=up]'),
}));

export function onKey(event) {
  const {key, target} = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const searching = target.id === 'search', inList = target.matches('[data-stop]');
  let action;
  if (key === 'ArrowDown' && (searching || inList) || key === 'Enter' && searching) action = () => step(1);
  else if (key === 'ArrowUp' && inList) action = () => step(-1);
  else if (!target.matches('input, textarea, select')) action = shortcuts.get(key);
  else if (key === 'Escape') action = () => target.blur();
  if (action) {
    event.preventDefault();
    action();
  }
}
