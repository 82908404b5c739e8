// Which jobs are shown, and in what order.

import {FILTERS, chosen} from './choice.js';
import {schema} from './schema.js';

export const STATES = Object.values(schema.job_states);

export const reference = (job) => `${job.backend}:${job.key}`;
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

const searched = (job) =>
  [job.id, job.name, job.owner, job.queue, job.account, job.reason, job.verdict, ...job.nodes].join(' ').toLowerCase();

const TESTS = {
  q: (job, text) =>
    text
      .toLowerCase()
      .split(' ')
      .every((word) => searched(job).includes(word)),
  user: (job, user) => job.owner === user,
  queue: (job, queue) => job.queue === queue || queues(job).includes(queue),
  state: (job, state) => job.state === state || exactState(job) === state,
  backend: (job, backend) => job.backend === backend,
  node: (job, node) => job.nodes.includes(node),
  reason: (job, reason) => job.reason_class === reason,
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
