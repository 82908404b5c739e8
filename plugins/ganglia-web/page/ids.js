// Finds jobs by an id that somebody typed, in any scheduler's notation.

import {schema} from './schema.js';

const LONGEST_ID = 40; // a sparse array's may list thousands of tasks

const isLong = (id) => id.length > LONGEST_ID && id.includes('[');
export const shortId = ({id}) => (isLong(id) ? `${id.slice(0, 12)}…${id.slice(-6)}` : id);

/** The waiting part of an array keeps its key, while its id shrinks. Other jobs keep their id for ever. */
export function reference(job) {
  if (job.outcomes) return `${job.backend}:${job.id}[]`; // a whole array, in the history
  if (job.key?.endsWith('[]') || isLong(job.id)) return `${job.backend}:${job.key ?? `${parts(job.id)[0]}[]`}`;
  return `${job.backend}:${job.id}`;
}

/** The job's number, and its tasks if it names any: `7_5`, `7[5]`, `7.5`, `7_[3-20:2,25%4]`, `7.[3-20]`. */
const parts = (id) => /^(\d+)(?:(?:[_.]\[?|\[)([\d,:-]*))?/.exec(id)?.slice(1) ?? [];

function isAmong(task, ranges) {
  return ranges.split(',').some((range) => {
    const [first, last = first, step = 1] = range.split(/[-:]/).map(Number);
    return task >= first && task <= last && (task - first) % step === 0;
  });
}

/** A test of whether a job is the one that `id` names, or a part of it, or an array that holds it. */
export function belongsTo(id) {
  const [number, task] = parts(id);
  return (job) => {
    if (!number || !job.id.startsWith(number)) return false;
    const [own, tasks] = parts(job.id);
    return own === number && (!/^\d+$/.test(task) || (tasks ? isAmong(Number(task), tasks) : job.count > 1));
  };
}

/** The backend, if `text` begins with one, and the id. A manager's own id may be `HOST:PORT`. */
export function backendAndId({backends}, text) {
  const [, name, id] = /^(\w+):(.*)/s.exec(text) ?? [];
  const isBackend = backends.some((backend) => backend.name === name) || Object.keys(schema.backends).includes(name);
  return isBackend ? [name, id] : [null, text];
}

/** The listed job that `BACKEND:ID` or `ID` names; or else those that belong to it. */
export function named(data, text) {
  const [backend, id] = backendAndId(data, text);
  const own = data.jobs.filter((job) => !backend || job.backend === backend);
  const exact = own.filter((job) => job.id === id || job.key === id);
  return exact.length ? exact.slice(0, 1) : own.filter(belongsTo(id));
}
