// One job: what it asked for, what it got, and Ganglia's own graphs of its nodes.

import {arraySummary} from './arrays.js';
import {afresh, chosen, ganglia, link} from './choice.js';
import {PAGE_ROWS} from './controls.js';
import {bar, h, headedTable} from './dom.js';
import * as show from './format.js';
import {withSource} from './history.js';
import {backendAndId, named} from './ids.js';
import {estimate, hasEnded, hostsDown, placesInWords, ran, timeLeft, waited, waits, why} from './jobs.js';
import {answerTo, question} from './past.js';
import {charts, profileSoFar, storedSoFar} from './profile.js';
import {schema} from './schema.js';
import {trouble, unknownParts, unknownSince} from './summary.js';
import {OF_RUNS, rows, state} from './table.js';
import {zone} from './zone.js';

const FIRST_GRAPHS = 6;
const LONGEST_VALUE = 200; // in a question
const SHORTEST_GRAPH_SECONDS = 300;
const REPORTS = new Map([
  ['load', 'Load'],
  ['cpu', 'CPU'],
  ['mem', 'Memory'],
  ['network', 'Network'],
]);
const BY_FORM = {size: show.bytes, duration: show.duration};
const CATEGORY_COLUMNS = [
  'Category',
  'Waiting',
  'Running',
  'Succeeded',
  'Failed attempts',
  'Cores',
  'Memory, MB',
  'Disk, MB',
  'GPUs',
];

function section(title, ...parts) {
  const close = h('a.button.close', {href: link({job: null})}, 'Close (Esc)');
  return h('section.detail', {tabindex: -1, 'aria-label': 'The chosen job'}, h('h2', title, close), parts);
}

/** The scheduler has the last word on a job that it lists. The history has the rest. */
export function detail(data) {
  if (!chosen('job')) return h('section.detail', {hidden: ''});
  const listed = chosen('run') ? [] : named(data, chosen('job'));
  if (listed.length > 1) return section(`The parts of job ${chosen('job')}`, runs(data, listed));
  const [live] = listed;
  if (live && !hasEnded(live)) {
    const mayHaveProfile = data.has_history && live.source.kind !== 'workflow' && live.start_timestamp && !waits(live);
    return described(data, mayHaveProfile ? {...live, profile: profileSoFar(live)} : live, earlierRuns(data, live));
  }
  const isFinal = (answer) => answer.job?.post_mortem || answer.array;
  const past = data.has_history ? answerTo(question('job', ['job', 'run']), isFinal) : {};
  if (past?.array) return section(...arraySummary(data, past.array, runs(data, past.array.runs)));
  const stored = past?.job && withSource(data, past.job);
  const isSameRun = stored?.post_mortem && stored.start_timestamp === live?.start_timestamp;
  const job = live && !isSameRun ? live : stored && {...live, ...stored};
  const hasOthers = past?.runs?.length > (job ? 1 : 0);
  const others = hasOthers && [
    h('h3', `${past.has_more ? 'The latest' : 'All'} runs under this id`),
    runs(data, past.runs),
  ];
  if (job) return described(data, job, others);
  return section(`Job ${chosen('job')}`, others || h('p', past ? whyUnlisted(data, past) : 'Asking the history…'));
}

/** Of a job that waits or runs again. */
function earlierRuns(data, job) {
  const stored = (data.has_history && job.restarts > 0 && storedSoFar(job)?.runs) || [];
  const earlier = stored.filter((run) => run.end_timestamp && run.start_timestamp && (run.restarts ?? 0) < job.restarts);
  return earlier.length > 0 && [h('h3', 'Earlier runs under this id'), runs(data, earlier)];
}

function runs(data, found) {
  const shown = found.slice(0, PAGE_ROWS).map((run) => withSource(data, run));
  return rows(shown, OF_RUNS);
}

const outage = (source) =>
  source.state && source.state !== 'ok' && `Its state is ${unknownSince(source)}. ${trouble(source)}`;

function whyUnlisted(data, past) {
  if (data.error) return `${past.error ?? 'The history does not have it'}, and without gmetad nothing is known of it now.`;
  const [backend] = backendAndId(data, chosen('job'));
  const sources = backend ? [data.sourceOf(backend)] : data.backends;
  const absent = sources.some(({figures}) => figures?.records_omitted)
    ? 'It is not listed; it may have ended, or be among the jobs over MAX_STRING_METRICS.'
    : 'It is not listed; it may have ended.';
  const isPart = sources.some((source) => source.is_whole === false);
  const unlisted = isPart ? 'It is not listed, but a part of the last poll is missing.' : absent;
  const doubt = sources.length === 1 ? outage(sources[0]) : unknownParts(sources, 'jobs');
  const ofHistory = data.has_history
    ? `${past.error ?? 'The history does not have it'}.`
    : h('a', {href: afresh({view: 'history'})}, 'With a history, this link would still lead to it.');
  return [doubt || unlisted, ' ', ofHistory];
}

function described(data, job, ...further) {
  const isOver = hasEnded(job) || job.post_mortem;
  const unseenEnd = !job.key && 'It is not listed now, and the history has not seen it end.';
  const doubt = !isOver && (outage(job.source) || unseenEnd);
  const hasOutlook = waits(job) && !doubt && data.has_history;
  return section(
    [h('span', `Job ${job.id}`), h('bdi', job.name), state(doubt ? {state: 'unknown'} : job)],
    doubt && h('p.remark', doubt, ' What follows is the last that was known.'),
    job.post_mortem && explanation('post-mortem', job.post_mortem),
    hasOutlook && outlook(job),
    hostsDown(job) && h('p.lost', `${hostsDown(job)}, so the job may be lost, and its use is unknown.`),
    (job.verdict_text ?? []).map((text) => h('p.verdict', text)),
    job.incomplete && h('p.remark', 'A part of this record has not arrived.'),
    h('div.facts', (job.source.kind === 'workflow' ? managerFacts(job) : batchFacts(job)).map(facts)),
    charts(job),
    job.categories && categories(job.categories),
    job.categories_omitted > 0 &&
      h('p.remark', `These are the busiest; ${show.number(job.categories_omitted)} more are left out.`),
    job.nodes.length > 0 && nodes(data, job),
    further,
  );
}

const explanation = (kind, {why: cause, advice, flags}) =>
  h(`div.${kind}`, h('p', h('b', cause)), h('p', advice, flags && [' ', h('code', flags)]));

/** Why a job waits and what to do, in the words of `jobmond jobs ID`. The facts below do without. */
function outlook(job) {
  const printable = (text = '') => text.replace(/\p{C}/gu, ' ').slice(0, LONGEST_VALUE);
  const about = {
    job: printable(`${job.backend}:${job.id}`),
    state: job.state,
    reason: printable(job.reason),
    reason_class: job.reason_class,
    can_never_start: job.can_never_start,
    short_of: printable(job.short_of),
    limit_name: printable(job.limit_name),
    limit_value: job.limit_value?.toString(),
    limit_used: job.limit_used?.toString(),
  };
  const words = answerTo(question('waiting', [], about));
  return words?.why && explanation('outlook', words);
}

/** A fact is a label, a value, and perhaps a format and a bar. Unknown ones are left out. */
function facts([title, ...all]) {
  const known = all.filter(([, value]) => value != null);
  const entry = ([label, value, format = String, gauge]) => [h('dt', label), h('dd', format(value), gauge)];
  return known.length > 0 && h('div', h('h3', title), h('dl', known.map(entry)));
}

function outOf(label, part, whole, format = show.number) {
  const inWords = () => (whole == null ? format(part) : `${format(part)} of ${format(whole)}`);
  return [label, part, inWords, bar(part, whole)];
}

const share = (label, value) => [label, value, show.percent, bar(value, 100)];
const identity = (job) => [
  'Job',
  [`${job.source.title} says`, job.scheduler_state],
  ['User', job.owner],
  ['Account', job.account],
  ['Queue', job.queue],
  ['QOS', job.qos],
  ['Priority', job.priority],
  ['Backend', job.source.title],
  ...Object.entries(schema.labels).map(([key, label]) => [label, job[key] || null, BY_FORM[schema.keys[key]]]),
];

/** The keys that a backend adds to its jobs, as they were sent. */
const details = (job, wanted = Boolean) => [
  'Details',
  ...Object.entries(job.details ?? {})
    .filter(wanted)
    .map(([key, text]) => [show.words(key), text]),
];

function forecast(job) {
  if (job.can_never_start) return 'never, as it stands';
  return estimate(job) ? `${show.time(estimate(job))}, by the scheduler's estimate` : 'the scheduler has no estimate';
}

function limit({limit_name: name, limit_value: value, limit_used: used}) {
  return `${show.number(value)} ${name}${used == null ? '' : `, with ${show.number(used)} in use`}`;
}

function place(job) {
  const order = job.priority == null ? 'by submission, since no priority is shown' : 'by priority';
  if (placesInWords(job)) return `${placesInWords(job)}, ${order}`;
  const competes = !job.can_never_start && !schema.not_in_line.includes(job.reason_class);
  return competes ? 'unknown' : 'none; it does not compete now, and is ahead of no job';
}

const batchFacts = (job) => [
  identity(job),
  [
    'Request',
    ['Array tasks', job.count > 1 ? job.count : null, show.number],
    ['Nodes', job.node_count, show.number],
    ['Cores', job.cores, show.number],
    ['GPUs', job.gpus, show.number],
    ['GPU type', job.gpu_type ?? job.held_gpu_type],
    ['Memory', job.requested_memory, show.bytes],
    ['Time limit', job.requested_time, show.duration],
  ],
  [
    `Time, in ${zone}`,
    ['Submitted', job.queued_timestamp, show.time],
    [waits(job) ? 'Waiting' : 'Waited', waited(job), show.duration],
    ['Reason', why(job)],
    ['Depends on', job.depends_on],
    ['Short of', job.short_of, (items) => items.replaceAll(',', ', ').replaceAll(':', ': ')],
    ['Limit', job.limit_name && limit(job)],
    ['Place', job.state === 'queued' ? place(job) : null],
    ['Will start', job.state === 'queued' ? forecast(job) : null],
    ['Started', job.start_timestamp, show.time],
    outOf('Ran', ran(job), job.requested_time, show.duration),
    ['Time left', timeLeft(job), (seconds) => (seconds ? show.duration(seconds) : 'none; it has reached its limit')],
    ['Ended', job.end_timestamp, show.time],
    ['Exit code', job.exit_code],
    ['Signal', job.signal],
  ],
  [
    'Use',
    share('CPU efficiency', job.cpu_efficiency_percent),
    share('Memory efficiency', job.memory_efficiency_percent),
    ['Peak memory', job.peak_own_memory_bytes ?? job.peak_memory_bytes, show.bytes],
    ['With page cache', job.peak_own_memory_bytes < job.peak_memory_bytes ? job.peak_memory_bytes : null, show.bytes],
    share('GPU efficiency', job.gpu_efficiency_percent),
    ['Peak GPU memory', job.peak_gpu_memory_bytes, show.bytes],
    ['Read', job.disk_read_bytes, show.bytes],
    ['Written', job.disk_written_bytes, show.bytes],
    ['Wasted core-hours', job.wasted_core_hours, show.hours],
    ['Wasted GPU-hours', job.wasted_gpu_hours, show.hours],
  ],
  details(job),
];

const managerFacts = (job) => [
  [
    ...identity(job),
    ['Foreman of', job.details?.foreman_of],
    ['Started', job.start_timestamp, show.time],
    ['Ran', ran(job), show.duration],
  ],
  [
    'Tasks',
    ...['waiting', 'running', 'with_results', 'succeeded', 'failed', 'cancelled'].map((kind) => [
      show.words(kind).replace(/^./, (first) => first.toUpperCase()),
      job[`tasks_${kind}`],
      show.number,
    ]),
  ],
  [
    'Workers',
    outOf('Busy', job.workers_busy, job.workers),
    outOf('Cores', job.cores_used, job.cores_total),
    outOf('GPUs', job.gpus_used, job.gpus_total),
    outOf('Memory', job.memory_used_bytes, job.memory_total_bytes, show.bytes),
    outOf('Disk', job.disk_used_bytes, job.disk_total_bytes, show.bytes),
    ['Blocked', job.workers_blocked?.join(', ')],
  ],
  [
    'Use',
    share('Good attempts', job.task_success_percent),
    share('Time lost to limits', job.exhausted_time_percent),
    ['Sent', job.bytes_sent, show.bytes],
    ['Received', job.bytes_received, show.bytes],
  ],
  details(job, ([key]) => typeof job[key] !== 'number' && key !== 'foreman_of'), // those are above
];

function categories(lines) {
  const cells = (tag, texts) =>
    CATEGORY_COLUMNS.map((_, at) => h(`${tag}.${at ? 'number' : 'text'}`, texts[at] || show.UNKNOWN));
  const row = (texts) => h('tr', cells('td', texts));
  return [
    headedTable('table.categories', cells('th', CATEGORY_COLUMNS), lines.map(row)),
    h('p.note', 'A task that is tried again can fail many times, and counts above only if it fails in the end.'),
    h('p.note', 'A size is as declared; ~ marks the highest seen, and > a limit that was exceeded.'),
  ];
}

function nodes(data, job) {
  const report = REPORTS.has(chosen('report')) ? chosen('report') : 'load';
  const names = chosen('graphs') === 'all' ? job.nodes : job.nodes.slice(0, FIRST_GRAPHS);
  const end = job.end_timestamp ?? job.reported ?? Math.floor(Date.now() / 60_000) * 60;
  const start = Math.floor(Math.min(job.start_timestamp ?? end, end - SHORTEST_GRAPH_SECONDS));
  const period = job.end_timestamp ? {cs: start, ce: end} : {r: 'job', jr: start - end};
  const figure = (name) => {
    const host = data.hostOf(name, job.domain);
    const graph = {h: host, g: `${report}_report`, z: 'medium', width: 330, ...period};
    const image =
      host && h('img', {src: ganglia('graph.php', graph), alt: `${REPORTS.get(report)} of ${name}`, loading: 'lazy'});
    const jobsLink = h('a', {href: afresh({node: name})}, `Jobs on ${name}`);
    const caption = h('figcaption', jobsLink, !host && h('span.note', ' (not a Ganglia host)'));
    return h('figure', host && h('a', {href: ganglia('', {h: host, ...period})}, image), caption);
  };
  const button = ([name, label]) => h(`a.button.${name === report ? 'on' : ''}`, {href: link({report: name})}, label);
  const showAll =
    names.length < job.nodes.length && h('a.button', {href: link({graphs: 'all'})}, `All ${job.nodes.length} nodes`);
  return [
    h('div.reports', h('h3', 'Its nodes while it ran'), [...REPORTS].map(button), showAll),
    h('div.graphs', names.map(figure)),
  ];
}
