// A server's catalog: its definitions on the left, and the chosen one on the right.

import {load} from './api.js';
import {h} from './dom.js';
import {count} from './format.js';
import {heldDefinitions} from './held.js';
import {badge, block, empty, jsonBlock, loaded, searchBox} from './parts.js';
import {callOutcome} from './result.js';
import {redraw, serverHref, state} from './state.js';
import {formOf, tryForm, useDefinition} from './try.js';

const listed = 200;

const hints = {readOnlyHint: ['read-only', 'good'], destructiveHint: ['destructive', 'bad'], idempotentHint: ['idempotent'], openWorldHint: ['open world']};

export function toolsTab(at, s) {
  if (!s.hasCatalog) return empty('No catalog yet', 'No listing of this server has succeeded.');
  // A call that was refused as out of date has the definitions fetched again.
  const version = `${s.version} ${state.page.refusals}`;
  return loaded(load('catalog', {server: s.name}, version), catalog => {
    const words = (state.page.filter ?? '').toLowerCase().split(/\s+/).filter(Boolean);
    const hasWords = text => words.every(word => text.toLowerCase().includes(word));
    const found = catalog.definitions.filter(d => hasWords(`${d.kind} ${d.text}`));
    const held = words.length ? heldDefinitions().filter(c => hasWords(`held ${c.name} ${c.definition}`)) : [];
    const wanted = opened(at, catalog);
    const chosen = catalog.definitions.find(d => d.name === wanted?.name && d.kind === wanted.kind);
    const filter = text => {
      state.page.filter = text;
      redraw();
    };
    return [
      leftOut(catalog),
      wanted ? h('div.panes',
        h('div.list',
          searchBox('Filter', state.page.filter ?? '', filter),
          h('nav', {'aria-label': 'Definitions'}, found.slice(0, listed).map(d =>
            h('a', {
              key: `${d.kind} ${d.name}`, href: serverHref(s.name, {tool: d.name, kind: d.kind !== 'tool' && d.kind}),
              'data-stop': true, 'aria-current': d === chosen ? 'true' : null,
            }, h('span.line', h('code', d.name), d.kind !== 'tool' && badge(d.kind)), h('span.summary', d.summary)))),
          found.length > listed && h('p.faint', `${count(found.length - listed)} more: filter to find them`),
          held.length > 0 && h('p.faint', `Held for approval, above: ${held.map(c => c.name).join(', ')}`),
          !found.length && !held.length && h('p.faint', 'Nothing matches')),
        h('div.pane', {key: `${wanted.kind} ${wanted.name}`}, chosen
          ? loaded(load('definition', {server: s.name, kind: chosen.kind, name: chosen.name}, version), d => definition(s, chosen, d))
          : gone(wanted)))
      : s.account ? empty('No tools to show here', 'Each caller’s tools are listed with their own account. ', h('a', {href: 'connections'}, 'Your connections'))
      : empty('No tools', 'The server was listed, and offers none that you can see.'),
      catalog.instructions && h('details.instructions', h('summary', 'The server’s instructions'), block(catalog.instructions)),
    ];
  });
}

// The pane stays on what the address names, or else on what was first when it opened,
// so that no other tool can slip under a click.
function opened(at, catalog) {
  const {page} = state;
  if (page.opened?.hash !== location.hash) page.opened = {hash: location.hash};
  return page.opened.definition ??= at.tool ? {name: at.tool, kind: at.kind ?? 'tool'} : catalog.definitions[0];
}

function gone({kind, name}) {
  return h('div.try', {id: 'gone'},
    empty([h('code', name), ' is no longer offered'], 'It was renamed or removed, a change to it awaits approval, or your token does not cover it.'),
    kind === 'tool' && callOutcome(formOf(name).call));
}

function leftOut({skipped = [], filtered = []}) {
  return skipped.length + filtered.length > 0 && h('details.left-out',
    h('summary', `${count(skipped.length + filtered.length)} left out of the catalog`),
    h('ul',
      skipped.map(d => h('li', h('code', d.name || (d.listing ? `every ${d.kind}` : `a ${d.kind}`)), ` ${d.reason}`)),
      filtered.map(name => h('li', h('code', name), ' is hidden by includeTools or excludeTools'))));
}

function definition(s, {kind, name}, latest) {
  const form = kind === 'tool' && state.me.role !== 'read' && formOf(name);
  if (form && !form.definition) useDefinition(form, latest);
  const d = form ? form.definition : latest;
  return [
    h('header', h('h2', {id: 'tool-name'}, h('code', name)), (d.hints ?? []).map(hint => badge(...hints[hint]))),
    d.description && h('p.description', {id: 'tool-description'}, d.description),
    h('div.columns',
      form ? tryForm(s.name, name, form, latest) : d.parameters && h('section', h('h3', 'Parameters'),
        d.parameters.map(p => h('div.field', h('span', h('code', p.name), h('span.faint', p.type, p.required && ', required')), h('small', p.description)))),
      h('section', {id: 'definition'}, h('h3', kind === 'tool' ? 'Definition and schemas' : 'Definition'), jsonBlock(d.json))),
  ];
}
