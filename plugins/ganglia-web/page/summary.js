// One row for each backend: how fresh it is, and jobmond's own figures.

import {NO_FILTERS, link} from './choice.js';
import {bar, h} from './dom.js';
import * as show from './format.js';
import {schema} from './schema.js';

/** `elapsed` is the seconds since the data came. */
export function summary(data, elapsed) {
  if (!data.backends.length) {
    return h(
      'section.summary',
      h('p.notice.silent', 'No jobmond reports to this cluster. Run jobmond check on the batch server.'),
    );
  }
  return h(
    'section.summary',
    {'aria-label': 'Summary'},
    data.backends.map((backend) => {
      const idle = backend.state === 'ok' && isIdle(backend.figures);
      const age = backend.age == null ? null : show.duration(backend.age + elapsed);
      const status = {ok: idle ? 'idle' : 'live', failed: 'poll failed', silent: 'silent'}[backend.state];
      return h(
        `div.backend.${idle ? 'idle' : backend.state}`,
        {'data-backend': backend.name},
        h(
          'div.who',
          h('a', {href: link({...NO_FILTERS, backend: backend.name})}, backend.title),
          h('span.status', status),
          h('span.age', age && `polled ${age} ago`),
        ),
        backend.state === 'ok' ? h('div.tiles', tiles(backend)) : h('p.trouble', trouble(backend, age)),
        remarks(backend, idle).map((text) => h('p.remark', text)),
      );
    }),
  );
}

const isIdle = (is) => is.managers === 0 || [is.jobs_running, is.jobs_queued, is.jobs_suspended].every((n) => n === 0);

function trouble({state, host, title}, age) {
  return state === 'failed'
    ? `jobmond on ${host} runs, but cannot read ${title}; its log says why. What runs now is unknown.`
    : `Nothing has come from jobmond${host && ` on ${host}`} ${age ? `for ${age}` : 'lately'}; check that it runs. What runs now is unknown.`;
}

function remarks({figures, unreadable, missing, other_hosts: others, host}, idle) {
  return [
    idle && 'Nothing runs and nothing is queued.',
    figures.records_omitted &&
      `${show.plural(figures.records_omitted, 'job')} over MAX_STRING_METRICS: counted, but not listed.`,
    figures.records_skipped &&
      `jobmond could not read ${show.plural(figures.records_skipped, 'record')} of the scheduler's.`,
    missing &&
      `${show.plural(missing, 'job')} counted, but not yet here. If this lasts, packets are being lost; see jobmond's log, and Delivery in its manual.`,
    figures.jobs_unstartable && `${show.plural(figures.jobs_unstartable, 'queued job')} can never start.`,
    unreadable && `${show.plural(unreadable, 'broken record')} left out.`,
    others.length && `Shown as ${host} sends it; also sent by ${others.join(', ')}.`,
  ].filter(Boolean);
}

function tiles({name, kind, figures: is}) {
  const tile = (label, value, note, {filter, gauge, look = ''} = {}) =>
    h(
      `${filter ? 'a' : 'div'}.tile.${look}`,
      {href: filter && link({...NO_FILTERS, backend: name, ...filter})},
      h('span.label', label),
      h('span.line', h('b', value), ' ', h('span.note', note)),
      gauge,
    );
  const count = (label, value, note, options) => tile(label, show.number(value), note, options);
  const share = (label, part, whole) => count(label, part, `of ${show.number(whole)}`, {gauge: bar(part, whole)});
  const besides = (value, text) => (value ? `+ ${show.number(value)} ${text}` : '');
  if (kind === 'workflow') {
    return [
      count('Tasks running', is.tasks_running, `for ${show.plural(is.managers, 'manager')}`, {
        filter: {},
        look: 'running',
      }),
      count('Tasks waiting', is.tasks_waiting, '', {look: 'queued'}),
      share('Cores used', is.cores_used, is.cores_total),
      share('Workers busy', is.workers_busy, is.workers),
      count('Tasks succeeded', is.tasks_succeeded, ''),
      count('Tasks failed', is.tasks_failed, ''),
    ];
  }
  return [
    count('Jobs running', is.jobs_running, besides(is.jobs_suspended, 'suspended'), {
      filter: {state: 'running'},
      look: 'running',
    }),
    count('Jobs queued', is.jobs_queued, besides(is.jobs_held, 'held'), {filter: {state: 'queued'}, look: 'queued'}),
    share('Cores used', is.cores_used, is.cores_total),
    is.gpus_total > 0 && share('GPUs used', is.gpus_used, is.gpus_total),
    tile('Median wait', show.duration(is.wait_median_seconds), `max ${show.duration(is.wait_longest_seconds)}`),
    count('Nodes down', is.nodes_down, besides(is.nodes_offline, 'offline'), {look: is.nodes_down ? 'bad' : ''}),
    'cores_measured' in is &&
      tile(
        'Held cores busy',
        show.percent(is.cpu_efficiency_percent),
        is.jobs_wasteful > 0 && `▲ ${show.number(is.jobs_wasteful)} wasteful`,
        {filter: {verdict: 'any', state: 'running'}, gauge: bar(is.cores_busy, is.cores_measured)},
      ),
  ];
}

export function reasons(backends) {
  const rows = backends.flatMap(({name, title, figures}) =>
    schema.reason_classes
      .map((reason) => ({name, title, reason, jobs: figures[`waiting_${reason}`]}))
      .filter(({jobs}) => jobs > 0),
  );
  const most = Math.max(...rows.map((row) => row.jobs));
  return (
    rows.length > 0 &&
    h(
      'section.reasons',
      h('h2', 'Why jobs wait'),
      rows
        .sort((a, b) => b.jobs - a.jobs)
        .map(({name, title, reason, jobs}) =>
          h(
            'a',
            {href: link({...NO_FILTERS, backend: name, reason})},
            h('span', show.words(reason), ' ', h('span.note', title)),
            bar(jobs, most, 'queued'),
            h('b', show.number(jobs)),
          ),
        ),
    )
  );
}
