// One row for each backend: how fresh it is, and jobmond's own figures.

import {afresh} from './choice.js';
import {bar, h} from './dom.js';
import * as show from './format.js';
import {QUEUED, RUNNING} from './narrowed.js';

/** `elapsed` is the seconds since the data came. */
export function summary(data, elapsed) {
  if (!data.backends.length) {
    const notice = 'No jobmond reports to this cluster. Run jobmond check on the batch server.';
    return h('section.summary', h('p.notice.silent', notice));
  }
  const rows = data.backends.map((backend) => row(backend, elapsed, data.awaits_gmetad));
  return h('section.summary', {'aria-label': 'Summary'}, rows);
}

function row(backend, elapsed, awaitsGmetad) {
  const idle = backend.state === 'ok' && isIdle(backend.figures);
  const age = backend.age == null ? null : show.duration(backend.age + elapsed);
  const word = {ok: idle ? 'idle' : 'live', failed: 'poll failed', silent: 'silent'}[backend.state];
  const status = isPart(backend) ? 'incomplete' : word;
  const title = h('a', {href: afresh({backend: backend.name})}, backend.title);
  return h(
    `div.backend.${isPart(backend) ? 'incomplete' : idle ? 'idle' : backend.state}`,
    {'data-backend': backend.name},
    h('div.who', title, h('span.status', status), h('span.age', age && `polled ${age} ago`)),
    backend.state === 'ok'
      ? h('div.tiles', tiles(backend))
      : h('p.trouble', `${trouble(backend)} What runs is ${unknownSince(backend)}.`),
    remarks(backend, idle, awaitsGmetad).map((text) => h('p.remark', text)),
  );
}

// A failed poll is the greater news.
const isPart = (backend) => backend.is_whole === false && backend.figures.up !== 0;
const isIdle = (is) => is.managers === 0 || [is.jobs_running, is.jobs_queued, is.jobs_suspended].every((n) => n === 0);

export const unknownSince = ({polled}) => `unknown${polled ? ` since ${show.time(polled)}` : ''}`;

/** For a list that is empty, which in an outage proves nothing. Null if all those backends answer. */
export function unknownParts(backends, noun) {
  if (!backends.length) return `The ${noun} are unknown, since no jobmond reports.`;
  const failing = backends.filter(({state}) => state !== 'ok');
  return failing.map((backend) => `${backend.title}'s ${noun} are ${unknownSince(backend)}.`).join(' ') || null;
}

export function trouble(backend) {
  const {state, host, title} = backend;
  if (isPart(backend)) return 'Too little of the last poll is here.';
  return state === 'failed'
    ? `jobmond on ${host} runs, but cannot read ${title}; its log says why.`
    : `Nothing comes from jobmond${host && ` on ${host}`}; check that both it and gmond run.`;
}

function remarks(backend, idle, awaitsGmetad) {
  const {figures, unreadable, missing, other_hosts: others, host, overview} = backend;
  const lack = missing ? `${show.plural(missing, 'job')} counted, but not here.` : 'A part of the last poll is missing.';
  const cause = awaitsGmetad
    ? 'gmetad has not read gmond since; if this lasts, check that gmond runs.'
    : "If this lasts, packets are being lost; see jobmond's log, and Delivery in its manual.";
  return [
    idle && 'Nothing runs and nothing is queued.',
    figures.records_omitted &&
      `${show.plural(figures.records_omitted, 'job')} over MAX_STRING_METRICS: counted, but not listed.`,
    figures.records_skipped &&
      `jobmond could not read ${show.plural(figures.records_skipped, 'record')} of the scheduler's.`,
    (missing || isPart(backend)) && `${lack} ${cause}`,
    figures.jobs_unstartable &&
      h(
        'a',
        {href: afresh({backend: backend.name, ...QUEUED, start: 'never'})},
        `${show.plural(figures.jobs_unstartable, 'queued job')} can never start.`,
      ),
    !overview.is_whole && 'A part of the overview has not arrived.',
    unreadable && `${show.plural(unreadable, 'broken record')} left out.`,
    others.length && `Shown as ${host} sends it; also sent by ${others.join(', ')}.`,
  ].filter(Boolean);
}

function tiles({name, kind, figures: is}) {
  const leading = (filter, content) => (filter ? h('a', {href: afresh({backend: name, ...filter})}, content) : content);
  const tile = (label, value, note, {filter, gauge, look = ''} = {}) =>
    h(
      `div.tile.${look}`,
      h('span.label', label),
      h('span.line', h('b', leading(value !== show.UNKNOWN && filter, value)), ' ', h('span.note', note)),
      gauge,
    );
  const count = (label, value, note, options) => tile(label, show.number(value), note, options);
  const share = (label, part, whole, filter) =>
    count(label, part, `of ${show.number(whole)}`, {gauge: bar(part, whole), filter});
  const besides = (value, state, more) => value > 0 && leading({state, ...more}, `+ ${show.number(value)} ${state}`);
  if (kind === 'workflow') {
    const managers = ['for ', leading({}, show.plural(is.managers, 'manager'))];
    return [
      count('Tasks running', is.tasks_running, managers, {look: 'running'}),
      count('Tasks waiting', is.tasks_waiting, '', {look: 'queued'}),
      share('Cores used', is.cores_used, is.cores_total),
      share('Workers busy', is.workers_busy, is.workers),
      count('Tasks succeeded', is.tasks_succeeded, ''),
      count('Tasks failed', is.tasks_failed, ''),
    ];
  }
  const wasteful = is.jobs_wasteful > 0 && leading({...RUNNING, verdict: 'any'}, `▲ ${show.number(is.jobs_wasteful)} wasteful`);
  return [
    count('Jobs running', is.jobs_running, besides(is.jobs_suspended, 'suspended'), {filter: RUNNING, look: 'running'}),
    count('Jobs queued', is.jobs_queued, besides(is.jobs_held, 'held'), {filter: QUEUED, look: 'queued'}),
    share('Cores used', is.cores_used, is.cores_total, {...RUNNING, sort: '-cores'}),
    is.gpus_total > 0 && share('GPUs used', is.gpus_used, is.gpus_total, {...RUNNING, gpu: 'all', sort: '-gpus'}),
    tile('Median wait', show.duration(is.wait_median_seconds), `max ${show.duration(is.wait_longest_seconds)}`, {
      filter: {...QUEUED, start: 'eligible', sort: '-waited'},
    }),
    count('Nodes down', is.nodes_down, besides(is.nodes_offline, 'offline', {view: 'nodes'}), {
      filter: {view: 'nodes', state: 'down'},
      look: is.nodes_down ? 'bad' : '',
    }),
    'cores_measured' in is &&
      tile('Held cores busy', show.percent(is.cpu_efficiency_percent), wasteful, {gauge: bar(is.cores_busy, is.cores_measured)}),
  ];
}
