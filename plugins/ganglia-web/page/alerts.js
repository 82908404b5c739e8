// The alerts that opened and closed, the latest first.

import {PERIOD, chosen} from './choice.js';
import {chips, day, periodButtons} from './controls.js';
import {h, headedTable} from './dom.js';
import * as show from './format.js';
import {answerTo, question} from './past.js';

const PRESETS = [
  ['24 hours', 'since', '24h'],
  ['7 days', 'since', '7d'],
  ['30 days', 'since', '30d'],
];
const HEADINGS = ['Time', 'Event', 'What'];

function lasted({event, time, since, last_seen: lastSeen}) {
  if (lastSeen != null) return `at some time since ${show.time(lastSeen)}`;
  return event === 'closed' && since != null && `after ${show.duration(time - since)}`;
}

function row(data, alert) {
  const {backend, event, level, rule, text, time} = alert;
  const title = data.backends.find(({name}) => name === backend)?.title ?? backend;
  return h(
    'tr',
    h('td', show.time(time)),
    h('td', event === 'closed' ? event : h(`span.alert.${level === 'critical' ? level : 'warning'}`, {title: level}, event)),
    h(
      'td.what',
      data.backends.length > 1 && !text.startsWith(backend) && `${title}: `,
      h('bdi', text),
      ' ',
      h('span.note', [rule, lasted(alert)].filter(Boolean).join(', ')),
    ),
  );
}

export function pastAlerts(data) {
  const usual = PERIOD.some(chosen) ? {} : {since: '7d'};
  const answer = answerTo(question('alerts', [...PERIOD, 'backend'], usual));
  const rows = answer?.alerts?.map((alert) => row(data, alert)) ?? [];
  const none = answer?.error ?? 'The history has no alert that opened or closed in that time';
  return h(
    'section.past-alerts',
    {'aria-label': 'Past alerts', 'aria-busy': !answer && 'true'},
    h('div.filters', periodButtons(PRESETS, usual), day('since', 'From'), day('until', 'before'), chips(['backend', 'month'])),
    rows.length > 0 && headedTable('table', HEADINGS.map((heading) => h('th', heading)), rows),
    !rows.length && h('p.empty', answer ? `${none}.` : 'Searching…'),
    answer?.notes?.map((note) => h('p.note', note)),
  );
}
