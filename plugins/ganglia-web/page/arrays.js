// An array as one thing: the summary that the history gives of it.

import {afresh, link} from './choice.js';
import {h} from './dom.js';
import * as show from './format.js';
import {named} from './ids.js';
import {hasEnded} from './jobs.js';

export const outcomesInWords = (outcomes) =>
  Object.entries(outcomes)
    .map(([outcome, count]) => `${show.number(count)} ${show.words(outcome)}`)
    .join(', ');

const spread = (label, values, format, asked) =>
  values && [
    h('dt', label),
    h(
      'dd',
      `${format(values.least)} to ${format(values.most)}, median ${format(values.median)}, `,
      `in ${show.plural(values.tasks, 'task')}`,
      asked != null && `; ${format(asked)} asked for`,
    ),
  ];

/** A title, and the parts below it. `table` has some of its runs. */
export function arraySummary(data, array, table) {
  const [task] = array.runs;
  const [ending, whole] = [array.post_mortem, `${array.backend}:${array.id}`];
  const listed = named(data, whole).some((job) => !hasEnded(job));
  const everyTask = afresh({view: 'history', backend: array.backend, q: array.id, tasks: 'all'});
  const how = array.resubmit.length > 1 ? 'once with each of' : 'with';
  const pasted = (flags) => h('p', {style: 'overflow-wrap:anywhere;max-height:6em;overflow:auto;padding:2px 0'}, h('code', flags));
  return [
    [h('span', `Array ${array.id}`), h('bdi', task.name)],
    listed &&
      h(
        'p.remark',
        'This is what the history knows. The scheduler lists ',
        h('a', {href: link({job: whole})}, 'tasks of this id that run or wait'),
        '.',
      ),
    ending &&
      h(
        'div.post-mortem',
        h('p', h('b', ending.why)),
        h('p', ending.advice, ending.flags && [' ', h('code', ending.flags)]),
      ),
    h(
      'div.facts',
      h(
        'div',
        h(
          'dl',
          task.owner && [h('dt', 'User'), h('dd', task.owner)],
          [h('dt', 'Tasks'), h('dd', `${show.number(array.tasks)}: ${outcomesInWords(array.outcomes)}`)],
          spread('Ran', array.run_seconds, show.duration, task.requested_time),
          spread('Peak memory', array.peak_memory_bytes, show.bytes, task.requested_memory),
        ),
      ),
    ),
    array.resubmit.length > 0
      ? [
          h('h3', `To run the failed tasks again, submit it ${how}`),
          pasted(array.resubmit.flatMap((flags, place) => [place > 0 && h('br'), flags])),
        ]
      : array.failed_tasks !== '' && [h('h3', 'Failed tasks'), pasted(array.failed_tasks)],
    h('h3', 'Some of its runs, failures first ', h('a.button', {href: everyTask}, 'Every task')),
    table,
  ];
}
