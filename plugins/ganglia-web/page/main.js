// Fetches the data and draws the page from it and from the URL, whenever either changes.

import {pastAlerts} from './alerts.js';
import {afresh, chosen, ganglia, link, view} from './choice.js';
import {prepared} from './cluster.js';
import {withDay} from './controls.js';
import {detail} from './detail.js';
import {h, patch} from './dom.js';
import * as show from './format.js';
import {endedJobs, howToGetOne} from './history.js';
import {named} from './ids.js';
import {map, moveInMap} from './map.js';
import {matchingNodes, nodeList} from './nodes.js';
import {nodeOutages} from './outages.js';
import {alerts, couldStart, overview, phoneToggle} from './overview.js';
import {forgetUnshown, retry} from './past.js';
import {report} from './report.js';
import {fetchJson} from './server.js';
import {summary} from './summary.js';
import {table} from './table.js';
import {onTheClock, zone} from './zone.js';

const KEEP_SECONDS = 120;
const refreshSeconds = Math.min(Math.max(Number(chosen('refresh')) || 15, 1), 3600);
const page = document.getElementById('page');
const find = (selector) => page.querySelector(selector);
let data = null;
let fetchedAt = 0;
let error = null;
let scrolledTo = null; // before a job was opened

const elapsed = () => (Date.now() - fetchedAt) / 1000;

async function refresh() {
  const answer = await fetchJson(`data.php?${new URLSearchParams({c: chosen('c')})}`);
  if (answer.clusters?.length === 1) return location.replace(link({c: answer.clusters[0]}));
  setTimeout(refresh, refreshSeconds * 1000);
  // Rather than a part that gmetad will mend, the last whole poll stays, and grows older.
  const isKept = answer.awaits_gmetad && data?.backends && !data.awaits_gmetad && elapsed() < KEEP_SECONDS;
  error = answer.error;
  if (!error && !isKept) [data, fetchedAt] = [answer.clusters ? answer : prepared(answer, data), Date.now()];
  // The history needs no gmetad.
  if (error && !data && answer.has_history) data = prepared({...answer, jobs: [], nodes: [], backends: [], hosts: []});
  retry();
  update();
}

const isOfThePast = () => ['history', 'reports'].includes(view());
const top = () => summary(data, elapsed());
const beside = (list, nodes) => h('div.columns', h('div', list), h('aside', nodes));
const litByJob = () => (chosen('job') ? named(data, chosen('job')).flatMap((job) => job.nodes) : []);
const litByFilters = () => matchingNodes(data).map(({name}) => name);

// Each has its tab's title, the choices that lead to it, and its content.
const VIEWS = {
  jobs: [
    'Jobs',
    {},
    () => [top(), phoneToggle(data), alerts(data), overview(data), beside([detail(data), nodeOutages(data), table(data)], map(data, litByJob()))],
  ],
  nodes: ['Nodes', {view: 'nodes'}, () => [top(), phoneToggle(data), couldStart(data), beside(nodeList(data), map(data, litByFilters()))]],
  waste: ['Waste', {verdict: 'any', state: 'running'}, () => [top(), phoneToggle(data), detail(data), table(data)]],
  history: ['History', {view: 'history'}, () => (data.has_history ? [detail(data), endedJobs(data)] : howToGetOne())],
  alerts: ['Alerts', {view: 'alerts'}, () => [alerts(data, Infinity), data.has_history ? pastAlerts(data) : howToGetOne()]],
  reports: ['Reports', {view: 'reports'}, () => (data.has_history ? report() : howToGetOne())],
};

function header() {
  const cluster = chosen('c');
  const tab = ([name, [title, choices]]) =>
    h('a', {href: afresh(choices), 'data-view': name, 'aria-current': name === view() && 'page'}, title);
  const toCluster = cluster && [h('a', {href: ganglia('')}, cluster), ' > '];
  return h(
    'header',
    h('h1', h('a', {href: '../'}, 'Grid'), ' > ', toCluster, 'Batch jobs'),
    h('nav.tabs', data?.backends && Object.entries(VIEWS).map(tab)),
    h('span.note', fetchedAt > 0 && `Read from gmetad at ${onTheClock(fetchedAt / 1000).slice(-8)}`),
    view() !== 'reports' && h('span.zone', `Times: ${zone}`), // a report names the history's own
    data?.view && h('a.button', {href: `../?${new URLSearchParams({tab: 'v', vn: data.view})}`}, 'Graphs'),
  );
}

function content() {
  if (data.clusters?.length === 0) {
    const logIn = h('a', {href: '../login.php'}, 'Log in');
    return h('p.notice', 'There is no cluster that you may view. ', logIn, ' to see private ones.');
  }
  if (data.clusters) {
    const buttons = data.clusters.map((name) => h('a.button.cluster', {href: link({c: name})}, name));
    return h('p.notice', 'Choose a cluster: ', buttons);
  }
  const [, , parts] = VIEWS[view()];
  if (isOfThePast()) return h('main', parts());
  return !data.error && h(error ? 'main.stale' : 'main', parts());
}

/** A field that is `typedIn` keeps its text, which may not be in the URL yet. */
function draw(typedIn) {
  document.title = `Ganglia: ${chosen('c')} batch jobs`;
  const age = fetchedAt && !isOfThePast() ? ` What follows was read ${show.duration(elapsed())} ago.` : '';
  const alert = error && `${error}.${age}`;
  const notice = h('p.notice.failed', {role: 'alert', hidden: !error && ''}, alert);
  patch(page, h('div', {id: 'page'}, header(), notice, data && content()));
  forgetUnshown();
  for (const field of page.querySelectorAll('input, select')) {
    const value =
      field.type === 'date' ? (/^\d{4}-\d\d-\d\d$/.exec(chosen(field.name))?.[0] ?? '') : chosen(field.name);
    if (field !== typedIn && field.value !== value) field.value = value;
  }
}

/** Draws new data. Rows are patched in place, so the focus has to follow its job or node. */
function update() {
  const focused = document.activeElement;
  const key = focused.closest('tr')?.dataset.key;
  const [column, part] = [focused.closest('td')?.dataset.column, focused.closest('section')];
  draw(focused.matches('input') && focused);
  if (!key || (focused.isConnected && focused.closest('tr').dataset.key === key)) return;
  const row = [...part.querySelectorAll('tr')].find((shown) => shown.dataset.key === key);
  const same = row?.querySelector(`td[data-column=${column}] a`);
  same ? same.focus({preventScroll: true}) : focused.blur();
}

function go(url, method = 'pushState') {
  const opened = () => chosen('job') && `${chosen('job')} ${chosen('run')}`;
  const [before, viewBefore, position] = [opened(), view(), scrollY];
  history[method](null, '', url);
  draw();
  if (view() !== viewBefore) scrollTo(0, 0);
  if (opened() && opened() !== before) {
    scrolledTo = before ? scrolledTo : position;
    find('.detail')?.focus();
  }
}

function closeJob() {
  const row = find('.jobs tr[aria-current] a.job');
  go(link({job: null}));
  if (scrolledTo != null) scrollTo(0, scrolledTo);
  scrolledTo = null;
  row?.focus(); // which scrolls only if it has moved out of sight
}

page.addEventListener('click', (event) => {
  const target = event.target.closest('a') ?? event.target.closest('tr')?.querySelector('a.job');
  const plain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  const selecting = !event.target.closest('a') && !getSelection().isCollapsed;
  if (plain && !selecting && target?.matches('[href^="?"]:not(.cluster)')) {
    event.preventDefault();
    target.matches('.close') ? closeJob() : go(target.href);
  }
});
// A search of the history costs a command, so that one waits for Enter. The field's cross sends none.
const filtersAsTyped = (field) => field.name === 'q' && (view() !== 'history' || !field.value);
page.addEventListener('input', ({target}) => filtersAsTyped(target) && go(link({q: target.value}), 'replaceState'));
function choose(field) {
  if (filtersAsTyped(field) || !field.validity.valid) return;
  go(link(field.type === 'date' ? withDay(field.name, field.value) : {[field.name]: field.value}));
}
// A date's field tells of a change at each key. Like text, it has to wait for Enter or to be left.
const typed = {field: null, isChanged: false};
function finishTyping() {
  const {field, isChanged} = typed;
  Object.assign(typed, {field: null, isChanged: false});
  if (isChanged) choose(field);
}
page.addEventListener('keydown', ({target, key}) => {
  if (key === 'Enter') finishTyping();
  else if (target.matches('[type^=date]') && key !== ' ') typed.field = target; // a blank opens its calendar
});
page.addEventListener('focusout', finishTyping);
page.addEventListener('pointerdown', ({target}) => target === typed.field && finishTyping());
page.addEventListener('change', ({target}) => (target === typed.field ? (typed.isChanged = true) : choose(target)));
addEventListener('keydown', (event) => {
  if (event.key === '/' && !event.target.matches('input')) {
    event.preventDefault();
    find('input')?.focus();
  } else if (event.key === 'Escape' && chosen('job')) {
    closeJob();
  } else if (event.target.matches('a.node')) {
    moveInMap(event);
  }
});
addEventListener('popstate', () => draw());
addEventListener('answered', update);
setInterval(() => find('.summary') && patch(find('.summary'), top()), 1000);
refresh();
