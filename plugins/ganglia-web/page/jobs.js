// Which jobs are shown, and in what order.

import {FILTERS, chosen} from './choice.js';
import * as show from './format.js';
import {belongsTo} from './ids.js';
import {schema} from './schema.js';

export const STATES = Object.values(schema.job_states);
export const UNTYPED = '(any)';

export const queues = (job) => job.queue?.split(',') ?? [];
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

export const gpuWeight = (job) => job.source.overview.gpu_weight ?? schema.gpu_weight;
export const cost = (job) => (job.wasted_core_hours ?? 0) + gpuWeight(job) * (job.wasted_gpu_hours ?? 0);
export const hasEnded = (job) => schema.outcomes.includes(job.state);
export const estimate = (job) => (job.estimated_start > job.reported ? job.estimated_start : null);
export const places = (job) => job.source.places?.get(job) ?? [];
export function placesInWords(job) {
  const each = places(job).map(
    ({queue, place, line}) => `${show.number(place)} of ${show.number(line.length)} in ${queue}`,
  );
  return each.length ? each.join('; ') + (job.count > 1 ? ' for the first task' : '') : null;
}

/** Each competing job's place in each of its queues, as `jobmond jobs ID` counts. `jobs` are in the order of their ids. */
export function placesOf(jobs) {
  const competes = (job) =>
    job.state === 'queued' &&
    !job.can_never_start &&
    !schema.not_yet_eligible.includes(job.reason_class) &&
    job.queue !== job.reservation;
  const byRank = (a, b) =>
    (b.priority ?? 0) - (a.priority ?? 0) || (a.queued_timestamp ?? 0) - (b.queued_timestamp ?? 0);
  const lines = new Map();
  const join = (job, queue) => {
    const line = lines.get(queue) ?? lines.set(queue, {length: 0}).get(queue);
    const place = line.length + 1;
    line.length += job.count ?? 1;
    return {queue, place, line};
  };
  return new Map(
    jobs
      .filter(competes)
      .sort(byRank)
      .map((job) => [job, [...new Set(queues(job))].map((queue) => join(job, queue))]),
  );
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
  verdict: (job, verdict) => job.verdict && (verdict === 'any' || job.verdict.split(',').includes(verdict)),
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
