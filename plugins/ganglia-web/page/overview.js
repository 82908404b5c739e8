// Why the queue is long, and who holds the cluster. Each figure leads to its jobs.

import {afresh, chosen, link} from './choice.js';
import {bar, barOrGap, h, headedTable, plain} from './dom.js';
import * as show from './format.js';
import {UNTYPED} from './jobs.js';
import {schema} from './schema.js';

const FIRST_ROWS = 4;
const FIRST_ALERTS = 2;

const isUnfolded = (part) => chosen('all') === part;
const toggle = (part, hidden) =>
  hidden > 0 &&
  h('a.more', {href: link({all: isUnfolded(part) ? null : part})}, isUnfolded(part) ? 'less' : `${hidden} more`);

const WHERE_TO_LOOK = new Map(
  Object.entries({
    nodes_down: () => ({view: 'nodes', state: 'down'}),
    node_drained: () => ({view: 'nodes', state: 'out'}),
    node_flapping: () => ({view: 'nodes', state: 'flapping'}),
    gpu_missing: () => ({view: 'nodes', state: 'gpu_missing'}),
    black_hole: () => ({view: 'nodes', state: 'black_hole'}),
    strays: () => ({view: 'nodes', state: 'strays'}),
    idle_while_waiting: (queue) => ({queue, state: 'queued'}),
    long_wait: (queue) => ({queue, state: 'queued', sort: '-waited'}),
  }),
);

/** Old alerts and figures would pass for new ones, so only a live backend has any. */
const live = (data) => data.backends.filter(({state}) => state === 'ok');

export function alerts(data, first = FIRST_ALERTS) {
  const all = live(data)
    .flatMap((source) => source.overview.alerts.map((alert) => ({...alert, source})))
    .sort((a, b) => (b.level === 'critical') - (a.level === 'critical'));
  const line = ({rule, level, subject, text, source}) => {
    const target = WHERE_TO_LOOK.get(rule)?.(subject);
    return h(
      `${target ? 'a' : 'span'}.alert.${level === 'critical' ? 'critical' : 'warning'}`,
      {href: target && afresh({backend: source.name, ...target})},
      data.backends.length > 1 && `${source.title}: `,
      text,
    );
  };
  return h(
    `section.alerts.${isUnfolded('alerts') ? 'unfolded' : ''}`,
    {'aria-label': 'Open alerts', hidden: !all.length && ''},
    (isUnfolded('alerts') ? all : all.slice(0, first)).map(line),
    toggle('alerts', all.length - first),
  );
}

/** Of one scheduler: the chosen one, or else the first. It gives way to a job's detail. */
export function overview(data) {
  const candidates = live(data).filter(({kind}) => kind === 'batch');
  const source = chosen('backend') ? candidates.find(({name}) => name === chosen('backend')) : candidates[0];
  const cards = source && [queues, reasons, users, accounts, gpus].map((card) => card(source)).filter(Boolean);
  const switchTo = ({name, title}) =>
    h('a', {href: afresh({backend: name}), 'aria-current': name === source.name && 'true'}, title);
  return h(
    'section.overview',
    {'aria-label': 'Overview', hidden: !cards?.length || chosen('job') ? '' : null},
    source && candidates.length > 1 && h('nav', candidates.map(switchTo)),
    cards,
  );
}

/** For the list of nodes. */
export function couldStart(data) {
  const sources = live(data).filter(({name}) => [name, ''].includes(chosen('backend')));
  const cards = sources.map(openings).filter(Boolean);
  return h('section.overview', {'aria-label': 'Could start now', hidden: !cards.length && ''}, cards);
}

/** A row is its name, the filter for its jobs, and for each heading a figure with a further filter. */
function card(source, part, [title, ...headings], rows) {
  if (!rows.length) return null;
  const cell = (tag, filter, ...content) =>
    h(tag, filter ? h('a', {href: afresh({backend: source.name, ...filter})}, content) : content);
  const row = ([name, filter, ...figures]) =>
    h(
      'tr',
      cell('td.text', filter, plain(name)),
      figures.map(([value, further, gauge]) => cell('td.number', filter && {...filter, ...further}, value, gauge)),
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

const used = (part, whole) => [show.number(part), {state: 'running'}, barOrGap(part, whole)];
const waiting = (count) => [h(count ? 'span.waiting' : 'span.note', show.number(count)), {state: 'queued'}];

const freeNodes = (queue) => ({view: 'nodes', state: 'free', queue});

function freeCores(queue, {cores_booked: booked, free_until: until}) {
  const jobs = until ? `jobs that end by ${show.time(until)}` : 'short jobs';
  const title = `${show.number(booked)} of them are only for ${jobs}`;
  return [show.number(queue.cores_free), booked > 0 && h('span.note', {title}, ` (${show.number(booked)} booked)`)];
}

function queues(source) {
  const roomOf = ({name}) => source.overview.rooms.find(({queue}) => queue === name) ?? {};
  const rows = source.overview.queues.map((queue) => [
    queue.name,
    {queue: queue.name},
    used(queue.cores_used, queue.cores_total),
    [freeCores(queue, roomOf(queue)), freeNodes(queue.cores_total && queue.name)],
    [show.bytes(roomOf(queue).memory_free_bytes), freeNodes(queue.cores_total && queue.name)],
    waiting(queue.cores_waiting),
    waiting(queue.jobs_queued),
    [
      queue.top_waiter && [plain(queue.top_waiter), h('span.note', ` ${show.number(queue.top_waiter_jobs)}`)],
      {state: 'queued', user: queue.top_waiter},
    ],
  ]);
  return card(source, 'queues', ['Queue', 'Cores used', 'Free', 'Mem. free', 'Wanted', 'Waiting', 'Waits most'], rows);
}

function openings(source) {
  const rows = source.overview.openings.map(({queue, nodes, cores, memory_bytes: memory, gpus, seconds}) => {
    const each = [show.plural(cores, 'core'), show.bytes(memory), gpus > 0 && show.plural(gpus, 'GPU')];
    return [queue, freeNodes(queue), [show.number(nodes)], [each.filter(Boolean).join(', ')], [show.duration(seconds)]];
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
    name ?? '(none)',
    name && {[filter]: name},
    used(cores, source.figures.cores_used),
    waiting(jobs),
  ]);
  return card(source, part, [title, 'Cores', 'Waiting'], rows);
};
const users = holders('users', 'User', 'user');
const accounts = holders('accounts', 'Account', 'account');

function gpus(source) {
  const rows = source.overview.gpus.map((type) => [
    type.name ?? UNTYPED,
    {gpu: type.name ?? UNTYPED},
    [type.total !== 0 && show.outOf(type.used, type.total), {state: 'running'}],
    waiting(type.waiting),
  ]);
  return card(source, 'gpus', ['GPU', 'Used', 'Wanted'], rows);
}
