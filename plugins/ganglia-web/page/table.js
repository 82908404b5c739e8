// The filters and the table. Only one page of rows is ever in the document.

import {FILTERS, NO_FILTERS, chosen, link} from './choice.js';
import {bar, h} from './dom.js';
import * as show from './format.js';
import {STATES, exactState, filtered, naturally, queues, ran, reference, sorted, waited, waits, why} from './jobs.js';

const PAGE_ROWS = 100;

const filterBy = (name, value) => (value ? h('a', {href: link({[name]: value})}, value) : show.UNKNOWN);
export const state = (job) =>
  h(`span.state.${job.outcome === 'cancelled' ? 'completed' : job.state}`, {title: job.scheduler_state}, show.words(exactState(job)));

// Each has a title, the value that it sorts by, and its cell. Numbers sort largest first.
const text = (title, value, cell) => ({title, value, cell, kind: 'text'});
const number = (title, value, format) => ({title, value, cell: (job) => format(value(job), job), kind: 'number'});
const COLUMNS = new Map(
  Object.entries({
    id: text(
      'Job',
      (job) => job.id,
      (job) => [
        h('a.job', {href: link({job: reference(job)})}, job.id),
        job.count > 1 && h('span.note', ` ×${show.number(job.count)}`),
      ],
    ),
    name: text(
      'Name',
      (job) => job.name,
      (job) => h('bdi', {title: job.name}, job.name ?? show.UNKNOWN),
    ),
    user: text(
      'User',
      (job) => job.owner,
      (job) => filterBy('user', job.owner),
    ),
    queue: text(
      'Queue',
      (job) => job.queue,
      (job) => filterBy('queue', job.queue),
    ),
    backend: text(
      'Backend',
      (job) => job.backend,
      (job) => job.source.title,
    ),
    state: text('State', (job) => STATES.indexOf(job.state), state),
    nodes: number('Nodes', (job) => job.node_count, show.number),
    cores: number('Cores', (job) => job.cores, show.number),
    gpus: number(
      'GPUs',
      (job) => job.gpus,
      (gpus) => h(gpus ? 'span' : 'span.note', show.number(gpus)),
    ),
    waited: number('Waited', waited, show.duration),
    ran: number('Ran', ran, (seconds, job) => [
      show.duration(seconds),
      bar(seconds, job.requested_time) || h('span.bar.none'),
    ]),
    cpu: number('CPU', (job) => job.cpu_efficiency_percent, show.percent),
    note: text('Where, or why', (job) => job.verdict_text?.[0] ?? why(job) ?? job.nodes[0], note),
  }),
);

function note(job) {
  if (job.verdict)
    return h('span.verdict', {title: job.verdict_text?.join('; ')}, job.verdict_text?.[0] ?? job.verdict);
  if (waits(job)) return why(job);
  if (job.workers != null) return `${show.plural(job.tasks_running, 'task')} on ${show.plural(job.workers, 'worker')}`;
  return h('span.note', job.nodes.slice(0, 4).join(' '), job.nodes.length > 4 && ` +${job.nodes.length - 4}`);
}

export function table(jobs) {
  const asked = chosen('sort').replace(/^-/, '');
  const sort = COLUMNS.has(asked) ? asked : 'state';
  const direction = COLUMNS.has(asked) && chosen('sort').startsWith('-') ? -1 : 1;
  const matching = sorted(filtered(jobs), COLUMNS.get(sort).value, direction);
  const pages = Math.max(Math.ceil(matching.length / PAGE_ROWS), 1);
  const page = Math.min(Math.max(parseInt(chosen('page'), 10) || 1, 1), pages);
  const current = chosen('job');

  const heading = ([name, {title, kind}]) => {
    const descend = name === sort ? direction > 0 : kind === 'number';
    return h(
      `th.${kind}`,
      {scope: 'col', 'aria-sort': name === sort && (direction > 0 ? 'ascending' : 'descending')},
      h('a', {href: link({sort: descend ? `-${name}` : name})}, title),
    );
  };
  const row = (job) =>
    h(
      'tr',
      {'aria-current': reference(job) === current && 'true'},
      [...COLUMNS].map(([name, {cell, kind}]) => h(`td.${kind}`, {'data-column': name}, cell(job))),
    );
  const turn = (to, label) => h('a.button', {href: to >= 1 && to <= pages && link({page: to})}, label);
  return h(
    'section.jobs',
    {'aria-label': 'Jobs'},
    h(
      'div.filters',
      {role: 'search'},
      filters(jobs),
      h(
        'span.count',
        {role: 'status'},
        matching.length < jobs.length && `${show.number(matching.length)} of `,
        show.plural(jobs.length, 'row'),
      ),
      pages > 1 && h('span.pages', turn(page - 1, 'Previous'), ` ${page} of ${pages} `, turn(page + 1, 'Next')),
    ),
    h(
      'div.scroll',
      h(
        'table',
        h('thead', h('tr', [...COLUMNS].map(heading))),
        h('tbody', matching.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map(row)),
      ),
    ),
    !matching.length && h('p.empty', jobs.length ? 'No job matches.' : 'No jobs to list.'),
  );
}

function filters(jobs) {
  const menu = (name, values) =>
    h(
      'select',
      {name, 'aria-label': name},
      h('option', {value: ''}, `Any ${name}`),
      [...new Set([...values, chosen(name)])]
        .filter(Boolean)
        .sort(naturally)
        .map((value) => h('option', {value}, value)),
    );
  return [
    h('input', {type: 'search', name: 'q', placeholder: 'Search (press /)', 'aria-label': 'Search'}),
    menu(
      'user',
      jobs.map((job) => job.owner),
    ),
    menu('queue', jobs.flatMap(queues)),
    menu(
      'state',
      jobs.flatMap((job) => [job.state, exactState(job)]),
    ),
    menu(
      'backend',
      jobs.map((job) => job.backend),
    ),
    h(
      'span.chips',
      ['node', 'reason', 'verdict']
        .filter(chosen)
        .map((name) =>
          h('a.button.on', {href: link({[name]: null}), title: 'Remove this filter'}, `${name}: ${chosen(name)} ×`),
        ),
      FILTERS.some(chosen) && h('a.button', {href: link(NO_FILTERS)}, 'Clear'),
    ),
  ];
}
