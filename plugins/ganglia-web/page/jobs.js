// Which jobs are shown, and in what order.

import {FILTERS, chosen} from './choice.js';
import * as show from './format.js';
import {belongsTo} from './ids.js';
import {schema} from './schema.js';

export const STATES = Object.values(schema.job_states);
export const UNTYPED = '(any)';
export const FIRST_NODES = 4; // that a list names

export const queues = (job) => job.queue?.split(',') ?? [];
export const verdictNames = (job) => job.verdict?.split(',') ?? [];
export const waits = (job) => schema.waiting_states.includes(job.state);
/** Tells the ways to fail apart, and a job that is ending from one that runs. */
export const exactState = (job) => (job.state === 'failed' && job.outcome) || (job.ending ? 'ending' : job.state);
/** Under the privacy settings, a record has only the class of its reason. */
export const why = (job) =>
  job.reason ?? (job.reason_class === 'unstated' ? undefined : job.reason_class?.replace('_', ' '));

const between = (start, end) => (start == null || end == null ? null : end - start);
export const waited = (job) => between(job.queued_timestamp, waits(job) ? job.reported : job.start_timestamp);
export const ran = (job) =>
  job.run_seconds ?? (job.state === 'running' ? between(job.start_timestamp, job.reported) : null);
/** Until a running job reaches its limit; 0 once it is past that. */
export function timeLeft(job) {
  const isKnown = job.state === 'running' && !job.ending && job.requested_time && ran(job) != null;
  return isKnown ? Math.max(job.requested_time - ran(job), 0) : null;
}

export const wasteScore = (job) => job.waste_score ?? job.wasted_core_hours;
export const hasEnded = (job) => schema.outcomes.includes(job.state);

/** Which of the hosts that a job holds are down, in words; null if none is. A row of the history has no key. */
export function hostsDown(job) {
  const down = job.key && !hasEnded(job) ? job.nodes.filter((name) => job.source.nodes.get(name)?.state === 'down') : [];
  if (!down.length) return null;
  const more = down.length > FIRST_NODES ? ` +${down.length - FIRST_NODES}` : '';
  return `${down.slice(0, FIRST_NODES).join(' ')}${more} ${down.length > 1 ? 'are' : 'is'} down`;
}

/** As `jobmond jobs --running-at`. Without a limit that is enforced, a job may run at any time. */
function mayRunAt(job, time) {
  if (job.state !== 'running') return job.state === 'suspended' || (job.state === 'unknown' && !job.end_timestamp);
  const left = job.ending ? 0 : job.requested_time && ran(job) != null ? job.requested_time - ran(job) : Infinity;
  return hostsDown(job) != null || left + schema.grace_seconds < 0 || job.reported + left + schema.grace_seconds > time;
}

export const estimate = (job) => (job.estimated_start > job.reported ? job.estimated_start : null);

/** jobmond sends them in the order of the job's queues. */
export const places = (job) =>
  [...new Set(queues(job))].flatMap((queue, at) => {
    const [, place, outOf] = /^(\d{1,9})\/(\d{1,9})$/.exec(job.places?.[at]) ?? [];
    return place ? {queue, place: Number(place), outOf: Number(outOf)} : [];
  });

export function placesInWords(job) {
  const each = places(job).map(({queue, place, outOf}) => `${show.outOf(place, outOf)} in ${queue}`);
  return each.length ? each.join('; ') + (job.count > 1 ? ' for the first task' : '') : null;
}

/** A scheduler names the type only while a job waits; later, its nodes tell. */
function gpuTypes(job) {
  const {overview, nodes} = job.source;
  const only = overview.gpus.length === 1 ? overview.gpus[0].name : null;
  const types = waits(job) ? [job.gpu_type ?? only] : job.nodes.flatMap((name) => nodes.get(name)?.gpu_types ?? []);
  return types.some(Boolean) ? types : [UNTYPED];
}

const searched = (job) =>
  [job.id, job.name, job.owner, job.queue, job.account, job.reason, job.verdict, ...job.nodes].join(' ').toLowerCase();

const TESTS = {
  q: (job, text) =>
    text
      .toLowerCase()
      .split(' ')
      .every((word) => searched(job).includes(word) || (/^\d+[_.[]/.test(word) && belongsTo(word)(job))),
  user: (job, user) => job.owner === user,
  account: (job, account) => job.account === account,
  queue: (job, queue) => job.queue === queue || queues(job).includes(queue),
  state: (job, state) => job.state === state || exactState(job) === state,
  backend: (job, backend) => job.backend === backend,
  node: (job, node) => job.nodes.includes(node) && (chosen('state') || !hasEnded(job)),
  gpu: (job, type) => job.gpus > 0 && gpuTypes(job).includes(type),
  reason: (job, reason) => job.state === 'queued' && job.reason_class === reason,
  running_at: (job, text) => mayRunAt(job, Date.parse(text) / 1000),
  verdict: (job, names) =>
    job.verdict && names.split(',').some((name) => name === 'any' || verdictNames(job).includes(name)),
};

export function filtered(jobs) {
  const active = FILTERS.map((name) => [TESTS[name], chosen(name)]).filter(([, value]) => value);
  return jobs.filter((job) => active.every(([test, value]) => test(job, value)));
}

export const naturally = new Intl.Collator('en', {numeric: true}).compare;

/** Unknown values come last in either direction; equal ones keep their order. */
export function sorted(jobs, valueOf, direction) {
  const order = (a, b) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === 'number' ? a - b : naturally(a, b));
  };
  return jobs
    .map((job) => [valueOf(job), job])
    .sort(([a], [b]) => order(a, b))
    .map(([, job]) => job);
}
