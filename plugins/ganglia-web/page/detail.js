// One job: what it asked for, what it got, and Ganglia's own graphs of its nodes.

import {NO_FILTERS, chosen, ganglia, link} from './choice.js';
import {bar, h} from './dom.js';
import * as show from './format.js';
import {ran, waited, waits, why} from './jobs.js';
import {state} from './table.js';

const FIRST_GRAPHS = 6;
const SHORTEST_GRAPH_SECONDS = 300;
const REPORTS = new Map([
  ['load', 'Load'],
  ['cpu', 'CPU'],
  ['mem', 'Memory'],
  ['network', 'Network'],
]);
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

export function detail(data, job) {
  if (!chosen('job')) return h('section.detail', {hidden: ''});
  const title = (...parts) => h('h2', parts, h('a.button.close', {href: link({job: null})}, 'Close (Esc)'));
  if (!job) return h('section.detail', {tabindex: -1}, title(`Job ${chosen('job')} is not listed; it may have ended.`));
  return h(
    'section.detail',
    {tabindex: -1, 'aria-label': 'The chosen job'},
    title(h('span', `Job ${job.id}`), h('bdi', job.name), state(job)),
    (job.verdict_text ?? []).map((text) => h('p.verdict', text)),
    job.incomplete && h('p.remark', 'A part of this record has not arrived.'),
    h('div.facts', (job.source.kind === 'workflow' ? managerFacts(job) : batchFacts(job)).map(facts)),
    job.categories && categories(job.categories),
    job.categories_omitted > 0 &&
      h('p.remark', `These are the busiest; ${show.number(job.categories_omitted)} more are left out.`),
    job.nodes.length > 0 && nodes(data, job),
  );
}

/** A fact is a label, a value, and perhaps a format and a bar. Unknown ones are left out. */
function facts([title, ...rows]) {
  const known = rows.filter(([, value]) => value != null);
  return (
    known.length > 0 &&
    h(
      'div',
      h('h3', title),
      h(
        'dl',
        known.map(([label, value, format = String, gauge]) => [h('dt', label), h('dd', format(value), gauge)]),
      ),
    )
  );
}

const outOf = (label, part, whole, format = show.number) => [
  label,
  part,
  () => (whole == null ? format(part) : `${format(part)} of ${format(whole)}`),
  bar(part, whole),
];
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
];

/** The keys that a backend adds to its jobs, as they were sent. */
const details = (job, wanted = Boolean) => [
  'Details',
  ...Object.entries(job.details ?? {})
    .filter(wanted)
    .map(([key, text]) => [show.words(key), text]),
];

const batchFacts = (job) => [
  identity(job),
  [
    'Request',
    ['Array tasks', job.count, show.number],
    ['Nodes', job.node_count, show.number],
    ['Cores', job.cores, show.number],
    ['GPUs', job.gpus, show.number],
    ['Memory', job.requested_memory, show.bytes],
    ['Time limit', job.requested_time, show.duration],
  ],
  [
    'Time',
    ['Submitted', job.queued_timestamp, show.time],
    [waits(job) ? 'Waiting' : 'Waited', waited(job), show.duration],
    ['Reason', why(job)],
    ['Will start', job.can_never_start, () => 'never, as it stands'],
    ['Started', job.start_timestamp, show.time],
    outOf('Ran', ran(job), job.requested_time, show.duration),
    ['Ended', job.end_timestamp, show.time],
    ['Exit code', job.exit_code],
    ['Signal', job.signal],
  ],
  [
    'Use',
    share('CPU efficiency', job.cpu_efficiency_percent),
    share('Memory efficiency', job.memory_efficiency_percent),
    ['Peak memory', job.peak_memory_bytes, show.bytes],
    share('GPU efficiency', job.gpu_efficiency_percent),
    ['Peak GPU memory', job.peak_gpu_memory_bytes, show.bytes],
    ['Read', job.disk_read_bytes, show.bytes],
    ['Written', job.disk_written_bytes, show.bytes],
    ['Wasted core-hours', job.wasted_core_hours, show.number],
    ['Wasted GPU-hours', job.wasted_gpu_hours, show.number],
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

function categories(rows) {
  const cells = (tag, row) =>
    h(
      'tr',
      CATEGORY_COLUMNS.map((_, at) => h(`${tag}.${at ? 'number' : 'text'}`, row[at] || show.UNKNOWN)),
    );
  return [
    h(
      'table.categories',
      h('thead', cells('th', CATEGORY_COLUMNS)),
      h(
        'tbody',
        rows.map((row) => cells('td', row)),
      ),
    ),
    h('p.note', 'A task that is tried again can fail many times, and counts above only if it fails in the end.'),
    h('p.note', 'A size is as declared; ~ marks the highest seen, and > a limit that was exceeded.'),
  ];
}

function nodes(data, job) {
  const report = REPORTS.has(chosen('report')) ? chosen('report') : 'load';
  const names = chosen('graphs') === 'all' ? job.nodes : job.nodes.slice(0, FIRST_GRAPHS);
  const end = job.end_timestamp ?? job.reported;
  const start = Math.floor(Math.min(job.start_timestamp ?? end, end - SHORTEST_GRAPH_SECONDS));
  const period = job.end_timestamp ? {cs: start, ce: end} : {r: 'job', jr: start - end};
  const figure = (name) => {
    const host = data.hostOf(name, job.domain);
    const graph = {h: host, g: `${report}_report`, z: 'medium', width: 330, ...period};
    return h(
      'figure',
      host &&
        h(
          'a',
          {href: ganglia('', {h: host, ...period})},
          h('img', {src: ganglia('graph.php', graph), alt: `${REPORTS.get(report)} of ${name}`, loading: 'lazy'}),
        ),
      h(
        'figcaption',
        h('a', {href: link({...NO_FILTERS, node: name})}, `Jobs on ${name}`),
        !host && h('span.note', ' (not a Ganglia host)'),
      ),
    );
  };
  return [
    h(
      'div.reports',
      h('h3', 'Its nodes while it ran'),
      [...REPORTS].map(([name, label]) =>
        h(`a.button.${name === report ? 'on' : ''}`, {href: link({report: name})}, label),
      ),
      names.length < job.nodes.length && h('a.button', {href: link({graphs: 'all'})}, `All ${job.nodes.length} nodes`),
    ),
    h('div.graphs', names.map(figure)),
  ];
}
