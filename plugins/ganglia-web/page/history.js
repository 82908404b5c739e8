// The search of ended jobs.

import {PERIOD, chosen} from './choice.js';
import {chips, day, menu, pageNumber, pager, searchBar} from './controls.js';
import {h} from './dom.js';
import * as show from './format.js';
import {answerTo, question} from './past.js';
import {schema} from './schema.js';
import {OF_RUNS, cannotSearch, rows} from './table.js';

const SEARCHED_BY = ['q', 'user', 'account', 'queue', 'state', 'backend', 'node', 'verdict', 'blamed', 'page', ...PERIOD];
const REFRESHES_PER_SEARCH = 4; // as each costs a command

export function howToGetOne() {
  const cluster = `'${chosen('c').replace(/['\\]/g, '\\$&')}'`;
  return h(
    'section.setup',
    h('h2', 'This web host has no history of this cluster'),
    h(
      'p',
      'With one, this page finds ended jobs, tells why they ended, and makes reports. An administrator can add it:',
    ),
    h(
      'ol',
      h(
        'li',
        'Unless this is the head node, install jobmond here, and start its service with this in /etc/sysconfig/jobmond:',
        h('pre', 'OPTIONS="--from-ganglia"'),
        'and this in /etc/jobmond.conf:',
        h('pre', `GANGLIA_CLUSTER : ${chosen('c')}`),
      ),
      h(
        'li',
        "Open the history to this host's accounts:",
        h('pre', 'systemctl enable --now jobmond-history.socket'),
        "and to the page, in /etc/jobmond.conf (on Debian, the web server's account is www-data):",
        h('pre', 'HISTORY_WEB_USERS : apache'),
      ),
      h(
        'li',
        "If jobmond feeds several clusters here, say in the frontend's conf.php that the history is this one's:",
        h('pre', `$conf['jobmond_history'][${cluster}] = 'unix:///run/jobmond-history.socket';`),
      ),
    ),
  );
}

export const withSource = (data, run) => ({...run, source: data.sourceOf(run.backend)});

export function verdictMenu() {
  const options = new Map([['', 'Verdict or not'], ['any', 'Any verdict']]);
  for (const name of [...schema.verdicts, chosen('verdict')]) if (!options.has(name)) options.set(name, name);
  const option = ([value, label]) => h('option', {value}, label);
  return h('select', {name: 'verdict', 'aria-label': 'verdict'}, [...options].map(option));
}

export function endedJobs(data) {
  const isFresh = (answer, refreshes) => refreshes < REFRESHES_PER_SEARCH || document.hidden;
  const answer = answerTo(question('search', SEARCHED_BY, {fold: chosen('tasks') ? null : '1'}), isFresh);
  const runs = answer?.runs?.map((run) => withSource(data, run)) ?? [];
  const total = answer?.total && [!answer.total.is_exact && 'at least ', show.plural(answer.total.runs, 'run')];
  const hidden = chosen('q') && cannotSearch(answer?.hides_names, false);
  const field = (name, placeholder) =>
    h('input.short', {
      name,
      placeholder,
      'aria-label': placeholder,
      hidden: answer?.hides_owners && /user|account/.test(name) && '',
    });
  return h(
    'section.jobs',
    {'aria-label': 'Ended jobs', 'aria-busy': !answer && 'true'},
    searchBar(
      'Id or name',
      [field('user', 'User'), field('account', 'Account'), field('queue', 'Queue'), field('node', 'Node')],
      menu('state', [...schema.outcomes, 'unknown']),
      verdictMenu(),
      [day('since', 'Ended from'), day('until', 'before')],
      chips(['backend', 'blamed', 'month', 'year', 'tasks', ...['since', 'until'].filter((name) => !/^\d{4}-\d\d-\d\d$/.test(chosen(name)))]),
      h('span.count', {role: 'status'}, total),
      answer?.runs && pager(pageNumber(), answer.has_more, pageNumber()),
    ),
    rows(runs, OF_RUNS),
    !runs.length && h('p.empty', !answer ? 'Searching…' : answer.error ? `${answer.error}.` : `No ended job matches.${hidden}`),
  );
}
