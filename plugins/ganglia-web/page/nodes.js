// The list of nodes, first those that need somebody; and the processes of no job.

import {afresh, chosen, ganglia, link} from './choice.js';
import {chips, menu, paged, searchBar} from './controls.js';
import {barOrGap, h, headedTable, plain, spaced} from './dom.js';
import * as show from './format.js';
import {hasAnyOf} from './hostlist.js';
import {naturally} from './jobs.js';
import {unknownParts} from './summary.js';

const OUT = ['down', 'offline', 'unknown'];

/** Its state, and the further words by which the filter `state` finds it. */
function wordsFor(node) {
  const isOut = OUT.includes(node.state);
  const hasRoom = !isOut && node.cores_used != null && node.cores - node.cores_used - (node.cores_withheld ?? 0) > 0;
  return [
    node.state,
    isOut && 'out',
    node.drained && 'drained',
    hasRoom && 'free',
    hasRoom && node.booked_for && 'booked',
    node.is_black_hole && 'black_hole',
    node.is_flapping && 'flapping',
    node.lacks_gpu && 'gpu_missing',
    node.has_strays && 'strays',
  ];
}

function urgency(node) {
  const outStates = OUT.map((state) => node.state === state);
  const isSuspect = Boolean(node.is_flapping || node.lacks_gpu || node.has_strays);
  return [node.is_black_hole, ...outStates, isSuspect, node.jobs_failed > 0, true].indexOf(true);
}

function forWord(word) {
  const isListed = hasAnyOf(word);
  const states = (node) => wordsFor(node).filter(Boolean).flatMap((state) => [state, show.words(state)]);
  const texts = (node) => [node.name, node.reason, node.scheduler_state, node.booked_for, ...node.gpu_types, ...states(node)];
  return (node) => isListed([node.name]) || texts(node).join(' ').toLowerCase().includes(word);
}

export function matchingNodes({nodes}) {
  const [state, queue, backend] = ['state', 'queue', 'backend'].map(chosen);
  const isNamed = hasAnyOf(chosen('node'));
  const tests = chosen('q').toLowerCase().split(/\s+/).map(forWord);
  return nodes.filter(
    (node) =>
      (!state || wordsFor(node).includes(state)) &&
      (!queue || node.queues?.split(',').includes(queue)) &&
      (!backend || node.backend === backend) &&
      (!chosen('node') || isNamed([node.name])) &&
      tests.every((test) => test(node)),
  );
}

const use = (part, whole) => whole > 0 && [show.outOf(part, whole), barOrGap(part, whole)];

const notes = (node) =>
  spaced(
    node.is_black_hole && h('span.verdict', 'black hole'),
    node.is_flapping && h('span.verdict', 'keeps going out'),
    node.lacks_gpu && h('span.verdict', 'GPU missing'),
    node.has_strays && h('a', {href: link({state: 'strays'})}, 'strays'),
    node.reason && h('bdi', node.reason),
    node.maintenance_until && h('span.note', `reserved until ${show.time(node.maintenance_until)}`),
    node.state === 'offline' && node.cores_used > 0 && h('span.note', 'jobs are still running'),
    node.cores_withheld > 0 &&
      h('span.note', `${show.plural(node.cores_withheld, 'core')} ${node.withheld_for || 'withheld'}`),
    node.booked_for && h('span.note', node.booked_for, node.free_until && ` from ${show.time(node.free_until)}`),
  );

/** Each column is its name, its heading, its kind and its cell. */
function list(selector, columns, items, keyOf = () => null) {
  const headings = columns.map(([name, title, kind]) => h(`th.${kind}`, {scope: 'col', 'data-column': name}, title));
  const cells = (item) => columns.map(([name, , kind, cell]) => h(`td.${kind}`, {'data-column': name}, cell(item)));
  const rows = items.map((item) => h('tr', {'data-key': keyOf(item)}, cells(item)));
  return h('div.scroll', headedTable(`table.list.${selector}`, headings, rows));
}

function nodeColumns(data) {
  const state = (node) => [
    h(`span.node.${node.state}`),
    h('span', {title: node.scheduler_state}, show.words(node.state)),
  ];
  const since = ({since: time, backend}) =>
    time && [show.time(time), h('span.note', ` (${show.duration(data.sourceOf(backend).polled - time)})`)];
  const emptyBy = (node) =>
    (node.has_jobs > 0 || node.cores_used > 0) && (node.empty_by ? show.time(node.empty_by) : 'unknown');
  // A scheduler forgets an ended job within minutes, so only the history can list them.
  const failed = ({name, backend, jobs_failed: failures, jobs_ended: endings}) => {
    const href = data.has_history && afresh({view: 'history', backend, node: name, since: '1h', blamed: 1, tasks: 'all'});
    return failures > 0 && h(href ? 'a' : 'span', {href}, show.outOf(failures, endings));
  };
  const graphs = ({name}) => data.hostOf(name) && h('a', {href: ganglia('', {h: data.hostOf(name)})}, 'Graphs');
  return [
    ['id', 'Node', 'text', ({name, backend}) => h('a', {href: afresh({node: name, backend})}, name)],
    ['condition', 'State', 'text', state],
    ['use', 'Cores used', 'number', (node) => use(node.cores_used, node.cores)],
    ['gpu_use', 'GPUs used', 'number', (node) => use(node.gpus_used, node.gpus)],
    ['memory', 'Memory free', 'number', (node) => node.memory_free_bytes != null && show.bytes(node.memory_free_bytes)],
    ['failed', 'Failed, last hour', 'number', failed],
    ['since', 'Out since', 'text', since],
    ['empty', 'Empty by', 'text', emptyBy],
    ['note', 'Why', 'text', notes],
    ['host', '', 'text', graphs],
  ].filter(([, , , cell]) => data.nodes.some(cell)); // which leaves more room for the reasons
}

const startedBy = ({is_login: isLogin, job, backend}) =>
  isLogin ? 'a login session' : job && h('a', {href: afresh({job: `${backend}:${job}`})}, `job ${job}`);
const STRAY_COLUMNS = [
  ['id', 'Node', 'text', (stray) => stray.node],
  ['name', 'Command', 'text', (stray) => plain(stray.command)],
  ['user', 'User', 'text', (stray) => plain(stray.owner)],
  ['failed', 'Processes', 'number', (stray) => show.number(stray.processes)],
  ['waited', 'Age', 'number', (stray) => show.duration(stray.age_seconds)],
  ['note', 'From', 'text', startedBy],
];

export function nodeList(data) {
  const matching = matchingNodes(data).sort((a, b) => urgency(a) - urgency(b) || naturally(a.name, b.name));
  const [page, counted, pager] = paged(matching, data.nodes.length, 'node');
  const shown = new Set(page);
  const strays = data.backends.flatMap(({name, nodes, overview}) =>
    overview.strays.filter(({node}) => shown.has(nodes.get(node))).map((stray) => ({...stray, backend: name})),
  );
  const doubt = unknownParts(data.backends, 'nodes');
  const queues = data.nodes.flatMap((node) => node.queues?.split(','));
  const menus = [menu('state', data.nodes.flatMap(wordsFor)), menu('queue', queues)];
  return h(
    'section.node-list',
    {'aria-label': 'Nodes'},
    searchBar('Name, state or reason', menus, chips(['backend', 'node']), counted),
    list('of-nodes', nodeColumns(data), page, (node) => `${node.backend}:${node.name}`),
    pager,
    !page.length && h('p.empty', spaced(data.nodes.length ? 'No node matches.' : 'No nodes are listed.', doubt)),
    strays.length > 0 && [h('h3', 'Strays: processes of no job'), list('strays', STRAY_COLUMNS, strays)],
  );
}
