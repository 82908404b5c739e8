// The chosen node's outages, on a time line and as a list, with the jobs that each killed.

import {PERIOD, chosen, link, without} from './choice.js';
import {fill, h, spaced} from './dom.js';
import * as show from './format.js';
import {answerTo, question} from './past.js';

const REFRESH_SECONDS = 60; // each answer costs a command
const FIRST_OUTAGES = 5;
const USUAL_PERIOD = '30d';
const PERIODS = [
  ['24 hours', '24h'],
  ['7 days', '7d'],
  ['30 days', USUAL_PERIOD],
  ['365 days', '365d'],
];
const firstChecked = new WeakMap();

function isFresh(answer) {
  if (!firstChecked.has(answer)) firstChecked.set(answer, Date.now());
  return Date.now() - firstChecked.get(answer) < REFRESH_SECONDS * 1000;
}

function when(outage) {
  const since = `${outage.since == null ? 'before ' : ''}${show.time(outage.known_since)}`;
  const until = `${outage.until == null ? 'after ' : ''}${show.time(outage.known_until)}`;
  return outage.is_ongoing ? `since ${since}` : `from ${since} to ${until}`;
}

function remarks(outage) {
  const isExact = outage.since != null && (outage.until != null || outage.is_ongoing) && !outage.unwatched_seconds;
  const folded = outage.times > 1 ? `out ${show.number(outage.times)} times` : 'it kept changing';
  return [
    (isExact || outage.seconds_out > 0) && `${isExact ? '' : 'at least '}${show.duration(outage.seconds_out)}`,
    outage.is_folded && `folded: ${folded}`,
    outage.unwatched_seconds > 0 && `not watched for ${show.duration(outage.unwatched_seconds)} of it`,
  ].filter(Boolean);
}

function timeLine({since, until, outages, unwatched}) {
  const stretch = (look, from, to, title) => {
    const [left, right] = [from - since, until - to].map((seconds) => fill(seconds, until - since));
    // The shortest stays within the line, though it is drawn wider than it was.
    return h(`span.${look}`, {title, style: `left:min(${left},100% - 4px);right:${right}`});
  };
  const gap = ({since: from, until: to}) => stretch('gap', from, to, `Not watched: ${show.time(from)} to ${show.time(to)}`);
  const mark = (outage) =>
    stretch(outage.state, outage.known_since, outage.known_until, `${outage.state} ${when(outage)}`);
  const key = (look, text) => h('span', h('span.time-line', h(`span.${look}`)), text);
  const keys = [key('up', 'no outage'), key('down', 'down'), key('offline', 'offline'), key('gap', 'not watched')];
  return [
    h('div.time-line', {role: 'img', 'aria-label': 'Its outages over time'}, outages.map(mark), unwatched.map(gap)),
    h('div.axis.note', h('span', show.time(since)), h('span', show.time(until))),
    h('p.legend', keys),
  ];
}

function jobLinks(words, runs, total = runs.length) {
  const toRun = ({backend, id, end_time: run}) => h('a', {href: link({job: `${backend}:${id}`, run})}, id);
  const more = total > runs.length && `and ${show.number(total - runs.length)} more`;
  return runs.length > 0 && h('p', spaced(words, ...runs.map(toRun), more));
}

function entry(outage) {
  const {backend, state, reason, killed, jobs_stranded: stranded} = outage;
  const notes = remarks(outage).join('; ');
  return h(
    `li.${state}`,
    h('p', spaced(h('b', state), when(outage), notes && h('span.note', `(${notes})`))),
    reason && h('p', h('bdi', reason)),
    jobLinks('Killed:', killed, outage.killed_count),
    jobLinks('On it then, but not reported killed:', stranded.map((id) => ({backend, id}))),
  );
}

function account(answer) {
  if (!answer || answer.error) return h('p.note', answer ? `${answer.error}.` : 'Asking the history…');
  const {outages, omitted, killed_without_outage: others, killed_without_outage_count: otherCount} = answer;
  const listed = chosen('all') === 'outages' ? outages : outages.slice(0, FIRST_OUTAGES);
  const more = outages.length - listed.length;
  return [
    timeLine(answer),
    outages.length ? h('ul', listed.map(entry)) : h('p', 'No outage was seen.'),
    more > 0 && h('a.more', {href: link({all: 'outages'})}, `${show.number(more)} more`),
    omitted > 0 && h('p.remark', `${show.plural(omitted, 'earlier outage')} left out; choose a shorter period.`),
    jobLinks("Lost to a node's failure, for which no outage was seen:", others, otherCount),
  ];
}

export function nodeOutages(data) {
  if (!chosen('node') || !data.has_history) return h('section.outages', {hidden: ''});
  const usual = PERIOD.some(chosen) ? {} : {since: USUAL_PERIOD};
  const answer = answerTo(question('outages', ['node', 'backend', ...PERIOD], usual), isFresh);
  const button = ([label, since]) => {
    const isOn = (usual.since ?? chosen('since')) === since && !chosen('until');
    return h(`a.button.${isOn ? 'on' : ''}`, {href: link({...without(PERIOD), since})}, label);
  };
  return h(
    'section.outages',
    {'aria-label': "The chosen node's outages", 'aria-busy': !answer && 'true'},
    h('div.reports', h('h3', 'Outages of ', h('bdi', chosen('node'))), PERIODS.map(button)),
    account(answer),
  );
}
