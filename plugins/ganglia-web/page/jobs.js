// Which jobs are shown, and in what order.

import {FILTERS, chosen} from './choice.js';
import * as show from './format.js';
import {hasAnyOf} from './hostlist.js';
import {belongsTo} from './ids.js';
import {schema} from './schema.js';
import {withOffset} from './zone.js';

export const STATES = Object.values(schema.job_states);
export const UNTYPED = '(any)';
export const NAMELESS = '(none)'; // as a user or an account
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

/** The type that it asked for. A job that takes any has, or will get, one of those that its nodes have. */
export function gpuTypes(job) {
  const asked = job.gpu_type ?? job.held_gpu_type;
  if (asked) return [asked];
  const {overview, nodes} = job.source;
  const present = overview.gpus.filter(({total}) => total > 0).map(({name}) => name ?? UNTYPED);
  if (waits(job)) return present.length === 1 ? present : [UNTYPED];
  const types = new Set(job.nodes.flatMap((name) => nodes.get(name)?.gpu_types ?? []));
  return types.size ? [...types] : [UNTYPED];
}

const searched = (job) =>
  [job.id, job.name, job.owner, job.queue, job.account, why(job), job.verdict, ...job.nodes].join(' ').toLowerCase();

function forWord(word) {
  const [isOnThem, isTask] = [hasAnyOf(word), /^\d+[_.[]/.test(word) && belongsTo(word)];
  return (job) => searched(job).includes(word) || isOnThem(job.nodes) || (isTask && isTask(job));
}

/** The kinds of queued job that jobmond's figures tell apart. */
const STARTS = new Map([
  ['never', (job) => job.can_never_start],
  ['possible', (job) => !job.can_never_start],
  ['eligible', (job) => !job.can_never_start && !schema.not_yet_eligible.includes(job.reason_class)],
]);

// Each takes a filter's value, and gives a test of a job.
const TESTS = {
  q(text) {
    const tests = text.toLowerCase().split(/\s+/).map(forWord);
    return (job) => tests.every((test) => test(job));
  },
  user: (user) => (job) => (job.owner ?? NAMELESS) === user,
  account: (account) => (job) => (job.account ?? NAMELESS) === account,
  queue: (queue) => (job) => job.queue === queue || queues(job).includes(queue),
  state: (state) => (job) => job.state === state || exactState(job) === state,
  backend: (backend) => (job) => job.backend === backend,
  node(list, {state}) {
    const isOnThem = hasAnyOf(list);
    return (job) => isOnThem(job.nodes) && (state || !hasEnded(job));
  },
  gpu: (type) => (job) => job.gpus > 0 && (type === 'all' || gpuTypes(job).includes(type)),
  reason: (reason) => (job) => job.state === 'queued' && job.reason_class === reason,
  start: (kind) => (job) => job.state === 'queued' && STARTS.get(kind)?.(job),
  running_at(text) {
    const time = Date.parse(withOffset(text)) / 1000;
    return (job) => mayRunAt(job, time);
  },
  verdict: (names) => (job) =>
    job.verdict && names.split(',').some((name) => name === 'any' || verdictNames(job).includes(name)),
};

/** `filters` has values by name. */
export function matching(jobs, filters) {
  const active = Object.keys(TESTS).filter((name) => filters[name]);
  const tests = active.map((name) => TESTS[name](filters[name], filters));
  return jobs.filter((job) => tests.every((test) => test(job)));
}

/** The filters of the URL. "Alice" means alice, unless there is an Alice. */
export function chosenFilters(jobs) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, chosen(name)]));
  for (const [name, key] of Object.entries({user: 'owner', account: 'account', queue: 'queue'})) {
    const typed = filters[name];
    if (!typed || jobs.some((job) => job[key] === typed)) continue;
    filters[name] = jobs.find((job) => job[key]?.toLowerCase() === typed.toLowerCase())?.[key] ?? typed;
  }
  return filters;
}

/** With each task of an array. Without `key`, the number of jobs. Null if none of them gives that size. */
export function total(jobs, key) {
  const sized = key ? jobs.filter((job) => job[key] != null) : jobs;
  if (jobs.length && !sized.length) return null;
  return sized.reduce((sum, job) => sum + (job.count ?? 1) * (key ? job[key] : 1), 0);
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
