// Fetches the data and draws the page from it and from the URL, whenever either changes.

import {chosen, ganglia, link} from './choice.js';
import {detail} from './detail.js';
import {h, patch} from './dom.js';
import * as show from './format.js';
import {naturally, reference} from './jobs.js';
import {map, moveInMap} from './map.js';
import {reasons, summary} from './summary.js';
import {table} from './table.js';

const TIMEOUT_SECONDS = 30;
const refreshSeconds = Math.min(Math.max(Number(chosen('refresh')) || 15, 1), 3600);
const page = document.getElementById('page');
const find = (selector) => page.querySelector(selector);
let data = null;
let fetchedAt = 0;
let error = null;

const elapsed = () => (Date.now() - fetchedAt) / 1000;

async function refresh() {
  try {
    const query = new URLSearchParams({c: chosen('c')});
    const response = await fetch(`data.php?${query}`, {signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000)});
    const answer = await response.json();
    if (answer.clusters?.length === 1) return location.replace(link({c: answer.clusters[0]}));
    error = answer.error;
    if (!error) [data, fetchedAt] = [answer.clusters ? answer : prepared(answer), Date.now()];
  } catch {
    error = 'The web server gave no usable answer; look at its error log';
  }
  setTimeout(refresh, refreshSeconds * 1000);
  draw();
}

function prepared(answer) {
  // gmetad's order changes from poll to poll.
  answer.jobs.sort((a, b) => naturally(a.backend, b.backend) || naturally(a.id, b.id));
  const backends = new Map(answer.backends.map((backend) => [backend.name, backend]));
  for (const job of answer.jobs) job.source = backends.get(job.backend);
  // Ganglia may know a node with or without its domain.
  const short = (name) => (/^[\d.]+$/.test(name) ? name : name.split('.')[0]);
  const hosts = new Map(
    [short, String].flatMap((form) => answer.hosts.map((host) => [form(host.toLowerCase()), host])),
  );
  answer.hostOf = (node, domain) =>
    [`${node}.${domain}`, node, short(node)].map((name) => hosts.get(name.toLowerCase())).find(Boolean);
  return answer;
}

function header() {
  const cluster = chosen('c');
  return h(
    'header',
    h(
      'h1',
      h('a', {href: '../'}, 'Grid'),
      ' > ',
      cluster && [h('a', {href: ganglia('')}, cluster), ' > '],
      'Batch jobs',
    ),
    h('span.note', data && `Read from gmetad at ${new Date(fetchedAt).toLocaleTimeString('sv')}`),
    data?.view && h('a.button', {href: `../?${new URLSearchParams({tab: 'v', vn: data.view})}`}, 'Graphs'),
  );
}

function content() {
  if (data.clusters) {
    return h(
      'p.notice',
      'Choose a cluster: ',
      data.clusters.map((name) => h('a.button.cluster', {href: link({c: name})}, name)),
    );
  }
  const job = data.jobs.find((one) => reference(one) === chosen('job'));
  return h(
    error ? 'main.stale' : 'main',
    summary(data, elapsed()),
    h('div.columns', h('div', detail(data, job), table(data.jobs)), h('aside', map(data, job), reasons(data.backends))),
  );
}

function draw() {
  document.title = `Ganglia: ${chosen('c')} batch jobs`;
  const alert = error && `${error}.${data ? ` What follows was read ${show.duration(elapsed())} ago.` : ''}`;
  patch(
    page,
    h(
      'div',
      {id: 'page'},
      header(),
      h('p.notice.failed', {role: 'alert', hidden: !error && ''}, alert),
      data && content(),
    ),
  );
  for (const field of page.querySelectorAll('input, select')) {
    if (field.value !== chosen(field.name)) field.value = chosen(field.name);
  }
}

function go(url, method = 'pushState') {
  const before = chosen('job');
  history[method](null, '', url);
  draw();
  if (chosen('job') && chosen('job') !== before) find('.detail').focus();
}

page.addEventListener('click', (event) => {
  const target = event.target.closest('a') ?? event.target.closest('tr')?.querySelector('a.job');
  const plain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  const selecting = !event.target.closest('a') && !getSelection().isCollapsed;
  if (plain && !selecting && target?.matches('[href^="?"]:not(.cluster)')) {
    event.preventDefault();
    go(target.href);
  }
});
page.addEventListener('input', ({target}) => target.name === 'q' && go(link({q: target.value}), 'replaceState'));
page.addEventListener('change', ({target}) => target.matches('select') && go(link({[target.name]: target.value})));
addEventListener('keydown', (event) => {
  if (event.key === '/' && !event.target.matches('input')) {
    event.preventDefault();
    find('input')?.focus();
  } else if (event.key === 'Escape' && chosen('job')) {
    find('tr[aria-current] a.job')?.focus();
    go(link({job: null}));
  } else if (event.target.matches('a.node')) {
    moveInMap(event);
  }
});
addEventListener('popstate', draw);
setInterval(() => data?.backends && patch(find('.summary'), summary(data, elapsed())), 1000);
refresh();
