// Finds jobs by an id that somebody typed, in any scheduler's notation.

/** The waiting part of an array keeps its key, while its id shrinks. Other jobs keep their id for ever. */
export const reference = (job) => `${job.backend}:${job.key?.endsWith('[]') ? job.key : job.id}`;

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

/** The job that `BACKEND:ID` names; or else those that belong to it. */
export function named(jobs, text) {
  const [, backend, id] = /^([^:]*):(.*)/s.exec(text) ?? [];
  const own = jobs.filter((job) => job.backend === backend);
  const exact = own.filter((job) => job.id === id || job.key === id);
  return exact.length ? exact.slice(0, 1) : own.filter(belongsTo(id));
}
