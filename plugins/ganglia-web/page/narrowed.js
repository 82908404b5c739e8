// The overview of one user, account or queue. jobmond sends only the whole cluster's, so this adds up listed jobs.

import {UNTYPED, chosenFilters, matching, naturally, total} from './jobs.js';

// The jobs behind a figure.
export const RUNNING = {state: 'running'};
export const QUEUED = {state: 'queued'};
export const WANTING = {state: 'queued', start: 'possible'};

/** The filters that the overview follows. The others are those that its figures set. */
export function scopeOf(jobs) {
  const {user, account, queue} = chosenFilters(jobs);
  return Object.fromEntries(Object.entries({user, account, queue}).filter(([, value]) => value));
}

const figuresOf = (jobs) => ({
  cores_used: total(matching(jobs, RUNNING), 'cores'),
  cores_waiting: total(matching(jobs, WANTING), 'cores'),
  jobs_queued: total(matching(jobs, QUEUED)),
});

function holders(jobs, key) {
  const groups = new Map(jobs.map((job) => [job[key], []]));
  for (const job of jobs) groups.get(job[key]).push(job);
  return [...groups]
    .map(([name, own]) => ({name, ...figuresOf(own)}))
    .sort((a, b) => b.cores_used - a.cores_used || b.jobs_queued - a.jobs_queued || naturally(a.name, b.name));
}

function narrowedQueue(queue, jobs) {
  const users = holders(jobs, 'owner').filter(({name}) => name);
  const top = (key) => users.filter((user) => user[key] > 0).sort((a, b) => b[key] - a[key])[0];
  const [holder, waiter] = [top('cores_used'), top('jobs_queued')];
  return {
    ...queue,
    ...figuresOf(jobs),
    ...{top_holder: holder?.name, top_holder_cores: holder?.cores_used},
    ...{top_waiter: waiter?.name, top_waiter_jobs: waiter?.jobs_queued},
  };
}

/** The backend, with the figures and the overview of only the jobs within `scope`. */
export function narrowed(source, allJobs, scope) {
  const own = matching(allJobs, {...scope, backend: source.name});
  const [running, queued] = [matching(own, RUNNING), matching(own, QUEUED)];
  const jobs = [...running, ...queued];
  const {queues, users, accounts, gpus} = source.overview;
  const ofQueue = (queue) => {
    const inIt = matching(jobs, {queue: queue.name});
    return (scope.queue ? queue.name === scope.queue : inIt.length > 0) ? narrowedQueue(queue, inIt) : [];
  };
  const ofType = ({name}) => {
    const gpu = name ?? UNTYPED;
    const [used, waiting] = [RUNNING, WANTING].map((filter) => total(matching(jobs, {...filter, gpu}), 'gpus'));
    return used || waiting ? {name, used, waiting} : [];
  };
  const figures = figuresOf(jobs);
  for (const {reason_class: reason, count = 1} of queued) {
    figures[`waiting_${reason}`] = (figures[`waiting_${reason}`] ?? 0) + count;
  }
  const overview = {
    ...source.overview,
    queues: queues.flatMap(ofQueue),
    users: users.length ? holders(jobs, 'owner') : [], // a site may hide them
    accounts: accounts.length ? holders(jobs, 'account') : [],
    gpus: gpus.flatMap(ofType),
    omitted: {},
  };
  return {...source, figures, overview, scope};
}
