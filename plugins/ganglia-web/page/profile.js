// A job's own use over time, as bars against what it asked for.

import {fill, h} from './dom.js';
import * as show from './format.js';
import {answerTo, question} from './past.js';

const REFRESH_SECONDS = 60; // each answer costs a command
const ROWS = [
  ['Busy cores', 'cores_busy', 'cores', show.number],
  ['Memory', 'memory_bytes', 'requested_memory', show.bytes],
  ['Busy GPUs', 'gpus_busy', 'gpus', show.number],
];
let refreshedAt = Date.now();

function isFresh() {
  if (Date.now() - refreshedAt < REFRESH_SECONDS * 1000) return true;
  refreshedAt = Date.now();
  return false;
}

/** What the history has of a listed job. The `state` keeps this answer from serving once the job has ended. */
export const storedSoFar = (job) =>
  answerTo(question('job', [], {job: `${job.backend}:${job.id}`, state: job.state}), isFresh);

/** Ganglia's records have no profile. */
export function profileSoFar(job) {
  const stored = storedSoFar(job)?.job;
  const isThisRun = stored && !stored.end_timestamp && stored.start_timestamp + stored.run_seconds > job.start_timestamp;
  return isThisRun ? stored.profile : null;
}

export function charts(job) {
  const times = job.profile?.times ?? [];
  if (times.length < 2) return null;
  const step = times[1] - times[0];
  const chart = ([title, key, requestKey, format]) => {
    const [values, asked] = [job.profile[key], job[requestKey]];
    const known = values.filter((value) => value != null);
    if (!known.length) return null;
    const peak = Math.max(...known);
    const top = Math.max(peak, asked ?? 0) || 1;
    const column = (value, place) =>
      h(
        `span.${value == null ? 'gap' : ''}`,
        {title: `After ${show.duration(place * step)}: ${value == null ? 'not measured' : format(value)}`},
        value != null && h('span', {style: `height:${fill(value, top)}`}),
      );
    const inWords = `up to ${format(peak)}${asked ? ` of ${format(asked)}` : ''}`;
    const request = asked > 0 && h('div.request', {style: `bottom:${fill(asked, top)}`});
    return h(
      'div',
      h('div.caption', h('b', title), `: ${inWords}`),
      h('div.plot', {role: 'img', 'aria-label': `${title} over time`}, values.map(column), request),
      h('div.axis.note', h('span', 'start'), h('span', show.duration(times.length * step))),
    );
  };
  const legend = `A bar is the highest in ${show.duration(step)}, the dashed line is the request, and striped time was not measured.`;
  return [h('h3', 'Its own use over time'), h('div.profile', ROWS.map(chart)), h('p.note', legend)];
}
