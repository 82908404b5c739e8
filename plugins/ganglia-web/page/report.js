// The Reports tab. A report is jobmond's own page, in a frame that runs no script.

import {PERIOD, chosen, link, without} from './choice.js';
import {chips, day, menu, usualPeriod} from './controls.js';
import {h} from './dom.js';
import {verdictMenu} from './history.js';
import {question} from './past.js';
import {schema} from './schema.js';

const FILTERED_BY = ['user', 'account', 'queue', 'node', 'state', 'verdict', 'backend'];
const TIMES = ['day', 'week', 'month'];
const loadedFrames = new WeakSet();

function noteLoaded({target}) {
  if (target.nodeName !== 'IFRAME') return;
  loadedFrames.add(target);
  dispatchEvent(new Event('answered'));
}
document.addEventListener('load', noteLoaded, {capture: true}); // it does not bubble

/** Each is a label, and a parameter with its value. */
function presets() {
  const now = new Date();
  if (chosen('one_page')) {
    return [['Last 12 months', 'year', ''], ['This year', 'year', `${now.getFullYear()}`], ['Last year', 'year', 'last']];
  }
  return [
    ['7 days', 'since', '7d'],
    ['30 days', 'since', '30d'],
    ['This month', 'month', `${now.getFullYear()}-${String(now.getMonth() + 1).padStart(2, '0')}`],
    ['Last month', 'month', 'last'],
    ['365 days', 'since', '365d'],
    ['Last year', 'year', 'last'],
  ];
}

/** A report has at most two groupings, and one of time. So the second gives way to the first. */
function groupings() {
  const first = chosen('by') || 'user';
  const fits = (by) => by !== first && !first.includes(',') && !(TIMES.includes(by) && TIMES.includes(first));
  const options = (none, names) => [h('option', {value: ''}, none), names.map((value) => h('option', {value}, value))];
  const firsts = new Set([...schema.groupings.filter((by) => by !== 'user'), chosen('by')].filter(Boolean));
  const menus = [
    h('label', 'By ', h('select', {name: 'by'}, options('user', [...firsts]))),
    h('label', 'and ', h('select', {name: 'then'}, options('nothing else', schema.groupings.filter(fits)))),
  ];
  return [chosen('then') && fits(chosen('then')) ? `${first},${chosen('then')}` : first, menus];
}

export function report() {
  const isOnePage = Boolean(chosen('one_page'));
  const usual = usualPeriod();
  const [by, menus] = isOnePage ? [] : groupings();
  const url = (ask) => question(ask, [...PERIOD, ...FILTERED_BY, 'one_page'], {...usual, by});
  const button = (label, isOn, changes) => h(`a.button.${isOn ? 'on' : ''}`, {href: link(changes)}, label);
  const preset = ([label, name, value]) => {
    const isOn = PERIOD.every((other) => (usual[other] ?? chosen(other)) === (other === name ? value : ''));
    return button(label, isOn, {...without(PERIOD), [name]: value});
  };
  const frame = document.querySelector('.report iframe');
  const isLoaded = loadedFrames.has(frame) && frame.getAttribute('src') === url('report');
  const field = (name) => h('input.short', {name, placeholder: name[0].toUpperCase() + name.slice(1), 'aria-label': name});
  return h(
    'section.report',
    {'aria-label': 'Report'},
    h(
      'div.filters',
      presets().map(preset),
      [day('since', 'From'), day('until', 'before')],
      h('span.count', 'Show'),
      button('All figures', !isOnePage, {one_page: null}),
      button('The year on one page', isOnePage, {...without(PERIOD), one_page: '1'}),
      h('a.button', {href: url('report'), target: '_blank'}, 'Page to print'),
      !isOnePage && h('a.button.csv', {href: url('csv')}, 'CSV'),
    ),
    h(
      'div.filters',
      ['user', 'account', 'queue', 'node'].map(field),
      menu('state', schema.outcomes),
      verdictMenu(),
      menus,
      chips(['backend']),
    ),
    h('p.empty', {role: 'status', hidden: isLoaded && ''}, 'Making the report…'),
    h('iframe', {src: url('report'), sandbox: '', title: 'The report'}),
  );
}
