// The tables of jobs. Only one page of rows is ever in the document.

import {outcomesInWords} from './arrays.js';
import {chosen, isChosenBackend, link, view} from './choice.js';
import {chips, menu, paged, searchBar} from './controls.js';
import {barOrGap, h, headedTable, plain, spaced} from './dom.js';
import * as show from './format.js';
import {reference, shortId} from './ids.js';
import {
  FIRST_NODES,
  STATES,
  chosenFilters,
  estimate,
  exactState,
  gpuTypes,
  hostsDown,
  matching,
  places,
  placesInWords,
  queues,
  ran,
  sorted,
  timeLeft,
  total,
  verdictNames,
  waited,
  waits,
  wasteScore,
  why,
} from './jobs.js';
import {schema} from './schema.js';
import {unknownParts} from './summary.js';

const PRIVATE = ['name', 'user']; // columns that a site's privacy settings can leave empty
const STOPPED = ['cancelled', 'node_failure', 'preempted']; // from outside, so they are not drawn as failures

const filterBy = (name, value) => (value ? h('a', {href: link({[name]: value}), title: value}, value) : show.UNKNOWN);
export const state = (job) =>
  h(
    `span.state.${STOPPED.includes(job.outcome) ? 'cancelled' : job.state}`,
    {title: job.scheduler_state},
    show.words(exactState(job)),
  );

/** Only a row of the history lacks a key. Its id may have had several runs. */
const runOf = (job) => (job.key ? null : job.end_timestamp);

const idCell = (job) => [
  h('a.job', {href: link({job: reference(job), run: runOf(job)}), title: job.id}, shortId(job)),
  job.count > 1 && h('span.note', ` ×${show.number(job.count)}`),
];
const faintIfNone = (count) => h(count ? 'span' : 'span.note', show.number(count));
const placeCell = (place, job) => h('span', {title: placesInWords(job)}, show.ordinal(place));
const startsIn = (job) => estimate(job) && estimate(job) - job.reported;
const estimateCell = (seconds) => h('span', {title: "The scheduler's estimate"}, show.duration(seconds));

// Each has a title, the value that it sorts by, and its cell. Most numbers sort largest first.
const text = (title, value, cell = (job) => plain(value(job))) => ({title, value, cell, kind: 'text'});
const filtering = (title, filter, value) => text(title, value, (job) => filterBy(filter, value(job)));
const number = (title, value, format) => ({title, value, cell: (job) => format(value(job), job), kind: 'number'});
const COLUMNS = new Map(
  Object.entries({
    id: text('Job', (job) => job.id, idCell),
    name: text('Name', (job) => job.name),
    user: filtering('User', 'user', (job) => job.owner),
    queue: filtering('Queue', 'queue', (job) => job.queue),
    backend: text('Backend', (job) => job.source.title),
    state: text('State', (job) => STATES.indexOf(job.state), state),
    ended: number('Ended', (job) => job.end_timestamp, show.time),
    nodes: number('Nodes', (job) => job.node_count, show.number),
    cores: number('Cores', (job) => job.cores, show.number),
    gpus: number('GPUs', (job) => job.gpus, faintIfNone),
    waited: number('Waited', waited, show.duration),
    ran: number('Ran', ran, (seconds, job) => [show.duration(seconds), barOrGap(seconds, job.requested_time)]),
    left: {...number('Left', timeLeft, show.duration), isBestLow: true},
    place: {...number('Place', (job) => places(job)[0]?.place, placeCell), isBestLow: true},
    estimate: {...number('Starts in', startsIn, estimateCell), isBestLow: true},
    cpu: number('CPU', (job) => job.cpu_efficiency_percent, show.percent),
    gpu: number('GPU', (job) => job.gpu_efficiency_percent, show.percent),
    idle: number('Idle core-hours', (job) => job.wasted_core_hours, show.hours),
    idle_gpu: number('Idle GPU-hours', (job) => job.wasted_gpu_hours, show.hours),
    note: text('Where, or why', (job) => hostsDown(job) ?? job.verdict_text?.[0] ?? why(job) ?? job.nodes[0], note),
  }),
);
const OF_JOBS = 'id name user queue backend state nodes cores gpus waited ran left cpu note'.split(' ');
const OF_WASTE = 'id name user queue idle idle_gpu cores cpu gpus gpu ran left note'.split(' ');
export const OF_RUNS = 'id name user queue state ended cores gpus waited ran cpu note'.split(' ');
const OF_WAITING = 'id name user queue backend state nodes cores gpus waited place estimate note'.split(' ');

const listsWaiting = () => chosen('reason') || chosen('start') || schema.waiting_states.includes(chosen('state'));

function note(job) {
  if (job.outcomes) return outcomesInWords(job.outcomes);
  if (waits(job)) {
    const [first] = listsWaiting() ? [] : places(job); // which has a column for it
    return spaced(
      first && h('span.waiting', {title: placesInWords(job)}, show.ordinal(first.place)),
      why(job) && h('bdi', why(job)),
      job.can_never_start && h('span.verdict', 'can never start'),
    );
  }
  if (job.workers != null) return `${show.plural(job.tasks_running, 'task')} on ${show.plural(job.workers, 'worker')}`;
  const more = job.nodes.length >= FIRST_NODES && (job.node_count ?? job.nodes.length) - FIRST_NODES;
  const verdicts = job.verdict_text ?? [job.verdict];
  const brief = (verdict) => (view() === 'jobs' ? verdict.split(':')[0] : verdict); // the map takes the room
  return spaced(
    h('span.note', job.nodes.slice(0, FIRST_NODES).join(' '), more > 0 && ` +${more}`),
    hostsDown(job) && h('span.lost', hostsDown(job)),
    job.verdict && h('span.verdict', {title: verdicts.join('; ')}, verdicts.map(brief).join('; ')),
  );
}

/** With `order`, the headings sort. */
export function rows(jobs, names, order) {
  const isHidden = (name, {value}) => PRIVATE.includes(name) && jobs.length > 0 && !jobs.some(value);
  const columns = names.map((name) => [name, COLUMNS.get(name)]).filter((column) => !isHidden(...column));
  const [current, run] = [chosen('job'), chosen('run')];
  const heading = ([name, {title, kind, isBestLow}]) => {
    const isSorted = name === order?.by;
    const descend = isSorted ? order.direction > 0 : kind === 'number' && !isBestLow;
    return h(
      `th.${kind}`,
      {scope: 'col', 'data-column': name, 'aria-sort': isSorted && (descend ? 'ascending' : 'descending')},
      order ? h('a', {href: link({sort: descend ? `-${name}` : name})}, title) : title,
    );
  };
  const isChosen = (job) => reference(job) === current && (!run || run === String(job.end_timestamp));
  const cells = (job) => columns.map(([name, {cell, kind}]) => h(`td.${kind}`, {'data-column': name}, cell(job)));
  const row = (job) =>
    h('tr', {'data-key': `${reference(job)} ${runOf(job)}`, 'aria-current': isChosen(job) && 'true'}, cells(job));
  const layout = names.includes('left') ? 'timed' : '';
  return h('div.scroll', headedTable(`table.list.${layout}`, columns.map(heading), jobs.map(row)));
}

function chosenOrder() {
  const by = chosen('sort').replace(/^-/, '');
  if (COLUMNS.has(by)) return {by, value: COLUMNS.get(by).value, direction: chosen('sort').startsWith('-') ? -1 : 1};
  return view() === 'waste'
    ? {value: wasteScore, direction: -1}
    : {by: 'state', value: COLUMNS.get('state').value, direction: 1};
}

export function table({jobs, backends}) {
  const order = chosenOrder();
  const found = matching(jobs, chosenFilters(jobs));
  const [page, counted, pager] = paged(sorted(found, order.value, order.direction), jobs.length, 'row');
  const isWaste = view() === 'waste';
  const names = (isWaste ? OF_WASTE : listsWaiting() ? OF_WAITING : OF_JOBS).filter(
    (name) => name !== 'backend' || (backends.length > 1 && !chosen('backend')),
  );
  const choices = {
    user: jobs.map((job) => job.owner),
    queue: jobs.flatMap(queues),
    state: jobs.flatMap((job) => [job.state, exactState(job)]),
    backend: backends.map(({name}) => name),
  };
  const menus = Object.entries(choices).map(([name, values]) => menu(name, values));
  if (isWaste) menus.unshift(menu('verdict', jobs.flatMap(verdictNames), 'any'));
  else menus.push(h('label', 'Still running at ', h('input', {type: 'datetime-local', name: 'running_at'})));
  const withoutMenu = ['account', 'node', 'gpu', 'reason', 'start'];
  const isByScore = order.value === wasteScore && page[0]?.waste_score != null;
  const gpuWeight = isByScore ? page[0].source.overview.gpu_weight : null;
  return h(
    'section.jobs',
    {'aria-label': 'Jobs'},
    searchBar('Search', menus, chips(withoutMenu), counted),
    found.length < jobs.length && totals(found),
    rows(page, names, order),
    pager,
    !page.length && h('p.empty', whyEmpty(jobs, backends, isWaste)),
    gpuWeight != null && h('p.note', `Worst first, with a GPU-hour as ${gpuWeight} core-hours.`),
  );
}

/** A row may be an array, so this says what the rows come to, for comparing with the figure that led here. */
function totals(jobs) {
  if (!jobs.length || jobs.some(({source}) => source.kind === 'workflow')) return null;
  const sizes = Object.entries({core: 'cores', GPU: 'gpus'}).map(([noun, key]) => [total(jobs, key), noun]);
  const amounts = [[total(jobs), 'job'], ...sizes].filter(([amount]) => amount > 0);
  const isOfOneType = !['', 'all'].includes(chosen('gpu'));
  const unsure = isOfOneType ? total(jobs.filter((job) => gpuTypes(job).length > 1)) : 0;
  return h(
    'p.totals.note',
    `${amounts.map(([amount, noun]) => show.plural(amount, noun)).join(', ')}.`,
    unsure > 0 && ` ${show.plural(unsure, 'job')} asked for any GPU on nodes with several types, and may hold another.`,
  );
}

export function cannotSearch(hidesNames, hidesOwners) {
  const hidden = [hidesNames && "jobs' names", hidesOwners && 'users'].filter(Boolean).join(' and ');
  return hidden && ` This site hides ${hidden}, so a search cannot find them.`;
}

function whyEmpty(jobs, backends, isWaste) {
  const unknown = chosen('verdict').split(',').find((name) => name && name !== 'any' && !schema.verdicts.includes(name));
  if (unknown) return `There is no verdict '${unknown}'; choose from ${schema.verdicts.join(', ')}.`;
  const sources = backends.filter(isChosenBackend);
  const doubt = (sources.length > 0 || !backends.length) && unknownParts(sources, 'jobs');
  if (doubt) return `None is listed. ${doubt}`;
  if (isWaste && !backends.some(({figures}) => figures.cores_measured)) {
    return "No job's use is measured now. That takes the node backend on the nodes, and VERDICTS : 1 on the head node.";
  }
  if (!jobs.length) return 'No jobs to list.';
  const isHidden = (key, ...filters) => filters.some(chosen) && !jobs.some((job) => job[key]);
  return `No job matches.${cannotSearch(isHidden('name', 'q'), isHidden('owner', 'q', 'user', 'account'))}`;
}
