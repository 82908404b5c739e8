// Why the queue is long, and who holds the cluster. Each figure leads to its jobs.

import {afresh, chosen, isChosenBackend, link, view, without} from './choice.js';
import {bar, barOrGap, h, headedTable, plain} from './dom.js';
import * as show from './format.js';
import {isCut} from './hostlist.js';
import {NAMELESS, UNTYPED} from './jobs.js';
import {QUEUED, RUNNING, WANTING, narrowed, scopeOf} from './narrowed.js';
import {schema} from './schema.js';

const FIRST_ROWS = 4;
const FIRST_ALERTS = 2;

const isUnfolded = (part) => chosen('all') === part;
const toggle = (part, hidden) =>
  hidden > 0 &&
  h('a.more', {href: link({all: isUnfolded(part) ? null : part})}, isUnfolded(part) ? 'less' : `${hidden} more`);

// By rule, the filter `state` for the nodes that an alert is about.
const OF_NODES = new Map(
  Object.entries({
    nodes_down: 'down',
    node_drained: 'out',
    node_flapping: 'flapping',
    gpu_missing: 'gpu_missing',
    black_hole: 'black_hole',
    strays: 'strays',
  }),
);
const OF_A_QUEUE = ['idle_while_waiting', 'long_wait'];

/** The sentence is a link only if the page knows just what it counts. Else a link to more than that follows it. */
function alertLine({rule, level, subject, text, source}, namesItsSource) {
  const look = `alert.${level === 'critical' ? 'critical' : 'warning'}`;
  const sentence = [namesItsSource && `${source.title}: `, text];
  const to = (filters) => ({href: afresh({backend: source.name, ...filters})});
  const nodes = OF_NODES.has(rule) && {view: 'nodes', state: OF_NODES.get(rule)};
  if (nodes && !isCut(subject)) return h(`a.${look}`, to({...nodes, node: subject}), sentence);
  const further = nodes
    ? h('a', to(nodes), 'All such nodes')
    : OF_A_QUEUE.includes(rule) && h('a', to({...QUEUED, queue: subject, sort: '-waited'}), 'All that wait there');
  return h(`span.${look}`, sentence, further && ['. ', further]);
}

/** Old alerts and figures would pass for new ones, so only a live backend has any. */
const live = (data) => data.backends.filter(({state}) => state === 'ok');

export function alerts(data, first = FIRST_ALERTS) {
  const all = live(data)
    .flatMap((source) => source.overview.alerts.map((alert) => ({...alert, source})))
    .sort((a, b) => (b.level === 'critical') - (a.level === 'critical'));
  const line = (alert) => alertLine(alert, data.backends.length > 1);
  return h(
    `section.alerts.${isUnfolded('alerts') ? 'unfolded' : ''}`,
    {'aria-label': 'Open alerts', hidden: !all.length && ''},
    (isUnfolded('alerts') ? all : all.slice(0, first)).map(line),
    toggle('alerts', all.length - first),
  );
}

/** A phone has room for the cluster's figures or for a list, so page.css folds the figures until this is pressed. */
export function phoneToggle(data) {
  const open = view() === 'jobs' ? live(data).flatMap((source) => source.overview.alerts).length : 0;
  const what = `the figures${open ? ` and ${show.plural(open, 'alert')}` : ''}`;
  const isShown = Boolean(chosen('figures'));
  return h('a.more.on-a-phone', {href: link({figures: !isShown && 1}), 'aria-expanded': `${isShown}`}, `${isShown ? 'Hide' : 'Show'} ${what}`);
}

/** Of one scheduler: the chosen one, or else the first that has something to show. It gives way to a job's detail. */
export function overview(data) {
  const scope = scopeOf(data.jobs);
  const isNarrowed = Object.keys(scope).length > 0;
  const candidates = live(data)
    .filter(({kind}) => kind === 'batch')
    .map((source) => (isNarrowed ? narrowed(source, data.jobs, scope) : source));
  const source = chosen('backend')
    ? candidates.find(({name}) => name === chosen('backend'))
    : (candidates.find(({overview}) => overview.queues.length > 0) ?? candidates[0]);
  const cards = source && [queues, reasons, users, accounts, gpus].map((card) => card(source)).filter(Boolean);
  const switchTo = ({name, title}) =>
    h('a', {href: afresh({...scope, backend: name}), 'aria-current': name === source.name && 'true'}, title);
  const only = Object.entries(scope).map(([name, value]) => `${name} ${value}`);
  const choices = [
    source && candidates.length > 1 && candidates.map(switchTo),
    isNarrowed && [h('b.scope', `Only the jobs of ${only.join(', ')}`), h('a', {href: link(without(Object.keys(scope)))}, 'Show all')],
  ];
  return h(
    'section.overview',
    {'aria-label': 'Overview', hidden: !cards?.length || chosen('job') ? '' : null},
    choices.some(Boolean) && h('nav', choices),
    cards,
  );
}

/** For the list of nodes. */
export function couldStart(data) {
  const sources = live(data).filter(isChosenBackend);
  const cards = sources.map(openings).filter(Boolean);
  return h('section.overview', {'aria-label': 'Could start now', hidden: !cards.length && ''}, cards);
}

/** A row is its name, the filter for its jobs, and for each heading a figure. One with a further filter is a link. */
function card(source, part, [title, ...headings], rows) {
  if (!rows.length) return null;
  const leading = (filter, content) =>
    filter && content && content !== show.UNKNOWN
      ? h('a', {href: afresh({backend: source.name, ...source.scope, ...filter})}, content)
      : content;
  const row = ([name, filter, ...figures]) =>
    h(
      'tr',
      h('td.text', leading(filter, plain(name))),
      figures.map(([value, further, beside]) => h('td.number', leading(further && {...filter, ...further}, value), beside)),
    );
  const omitted = source.overview.omitted[part];
  const titleCell = h('th', title, ' ', toggle(part, rows.length - FIRST_ROWS));
  const headingCells = [titleCell, ...headings.map((heading) => h('th.number', heading))];
  return h(
    `div.card.${part}`,
    headedTable('table', headingCells, (isUnfolded(part) ? rows : rows.slice(0, FIRST_ROWS)).map(row)),
    isUnfolded(part) && omitted > 0 && h('p.note', `${show.number(omitted)} smaller ones are left out.`),
  );
}

const used = (part, whole) => [show.number(part), RUNNING, barOrGap(part, whole)];
const waiting = (count, filter = QUEUED) =>
  count == null ? [show.UNKNOWN] : [h(count ? 'span.waiting' : 'span.note', show.number(count)), filter];
const mostOf = (user, amount, filter) => [user && [plain(user), h('span.note', ` ${show.number(amount)}`)], {...filter, user}];

const nodesOf = (queue, state = 'free') => ({view: 'nodes', state, queue, user: null, account: null});

function booked(source, {queue, cores_booked: cores, free_until: until}) {
  const jobs = until ? `jobs that end by ${show.time(until)}` : 'short jobs';
  const title = `${show.number(cores)} of them are only for ${jobs}`;
  const href = afresh({backend: source.name, ...nodesOf(queue, 'booked')});
  return cores > 0 && [' ', h('a.note', {href, title}, `(${show.number(cores)} booked)`)];
}

function queues(source) {
  const rows = source.overview.queues.map((queue) => {
    const room = source.overview.rooms.find((some) => some.queue === queue.name) ?? {};
    return [
      queue.name,
      {queue: queue.name},
      used(queue.cores_used, queue.cores_total),
      [show.number(queue.cores_free), nodesOf(queue.name), booked(source, room)],
      [show.bytes(room.memory_free_bytes), nodesOf(queue.name)],
      waiting(queue.cores_waiting, WANTING),
      waiting(queue.jobs_queued),
      mostOf(queue.top_holder, queue.top_holder_cores, RUNNING),
      mostOf(queue.top_waiter, queue.top_waiter_jobs, QUEUED),
    ];
  });
  const headings = ['Queue', 'Cores used', 'Free', 'Mem. free', 'Cores wanted', 'Jobs waiting', 'Most cores', 'Most waiting'];
  const shown = headings.length - (rows.some((row) => row.slice(-2).some(([user]) => user)) ? 0 : 2); // a site may hide users
  return card(source, 'queues', headings.slice(0, shown), rows.map((row) => row.slice(0, shown + 1)));
}

function openings(source) {
  const rows = source.overview.openings.map(({queue, nodes, cores, memory_bytes: memory, gpus, seconds}) => {
    const each = [show.plural(cores, 'core'), show.bytes(memory), gpus > 0 && show.plural(gpus, 'GPU')];
    return [queue, nodesOf(queue), [show.number(nodes)], [each.filter(Boolean).join(', ')], [show.duration(seconds)]];
  });
  return card(source, 'openings', [`Could start now in ${source.title}`, 'Nodes', 'On each', 'For'], rows);
}

function reasons(source) {
  const counts = schema.reason_classes
    .map((reason) => [reason, source.figures[`waiting_${reason}`]])
    .filter(([, jobs]) => jobs > 0)
    .sort(([, a], [, b]) => b - a);
  const figure = (jobs) => [show.number(jobs), {}, bar(jobs, counts[0][1], 'queued')];
  const rows = counts.map(([reason, jobs]) => [show.words(reason), {reason}, figure(jobs)]);
  return card(source, 'reasons', ['Why they wait', 'Jobs'], rows);
}

const holders = (part, title, filter) => (source) => {
  const rows = source.overview[part].map(({name, cores_used: cores, jobs_queued: jobs}) => [
    name ?? NAMELESS,
    {[filter]: name ?? NAMELESS},
    used(cores, source.figures.cores_used),
    waiting(jobs),
  ]);
  return card(source, part, [title, 'Cores', 'Jobs waiting'], rows);
};
const users = holders('users', 'User', 'user');
const accounts = holders('accounts', 'Account', 'account');

function gpus(source) {
  const rows = source.overview.gpus.map((type) => [
    type.name ?? UNTYPED,
    {gpu: type.name ?? UNTYPED},
    [type.total !== 0 && (source.scope ? show.number(type.used) : show.outOf(type.used, type.total)), RUNNING],
    waiting(type.waiting, WANTING),
  ]);
  return card(source, 'gpus', ['GPU', 'Used', 'Wanted'], rows);
}
