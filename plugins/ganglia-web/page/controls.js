// The fields and buttons above a list. main.js fills each from the URL parameter of its name.

import {FILTERS, PERIOD, chosen, link, view, without} from './choice.js';
import {h} from './dom.js';
import * as show from './format.js';
import {naturally} from './jobs.js';

export const PAGE_ROWS = 100;

/** The row above a list: a field to search in, and then the other controls. */
export function searchBar(hint, ...controls) {
  const field = h('input', {type: 'search', name: 'q', placeholder: `${hint} (press /)`, 'aria-label': 'Search'});
  return h('div.filters', {role: 'search'}, field, controls);
}

/** `forAll` is the value that lets every row through. */
export function menu(name, values, forAll = '') {
  const choices = [...new Set([...values, chosen(name)])].filter((value) => value && value !== forAll).sort(naturally);
  const options = choices.map((value) => h('option', {value}, value));
  return h('select', {name, 'aria-label': name}, h('option', {value: forAll}, `Any ${name}`), options);
}

export const day = (name, label) => h('label', label, ' ', h('input', {type: 'date', name, min: '1970-01-01'}));

/** Each preset is a label, a parameter and its value. `usual` is the period while none is chosen. */
export const periodButtons = (presets, usual) =>
  presets.map(([label, name, value]) => {
    const isOn = (usual[name] ?? chosen(name)) === value && !chosen('until');
    return h(`a.button.${isOn ? 'on' : ''}`, {href: link({...without(PERIOD), [name]: value})}, label);
  });

const IN_WORDS = new Map([
  ['start: never', 'can never start'],
  ['start: possible', 'without those that can never start'],
  ['start: eligible', 'without those that can never start, or wait for a job or a time'],
  ['gpu: all', 'with GPUs'],
  ['blamed: 1', 'failures that count against a node'],
]);

const DAY_MS = 86_400_000;

/** That of a report for which none is chosen. */
export const usualPeriod = () => (view() !== 'reports' || PERIOD.some(chosen) || chosen('one_page') ? {} : {since: '30d'});

/** What a chosen day changes in the URL. It ends a preset, but "30 days" become those before a new end. */
export function withDay(name, day) {
  const [, days] = /^(\d{1,4})d$/.exec(chosen('since') || usualPeriod().since) ?? [];
  const since = name === 'until' && day && days && new Date(Date.parse(day) - days * DAY_MS).toISOString().slice(0, 10);
  return {month: null, year: null, ...(since && {since}), [name]: day};
}

/** The filters in force that have no field of their own. */
export function chips(names) {
  const chip = (name) => {
    const text = `${name}: ${chosen(name)}`;
    return h('a.button.on', {href: link({[name]: null}), title: 'Remove this filter'}, `${IN_WORDS.get(text) ?? text} ×`);
  };
  const cleared = [...FILTERS, ...PERIOD].filter((name) => name !== 'verdict' || view() !== 'waste'); // which it makes
  const clear = cleared.some(chosen) && h('a.button', {href: link(without(cleared))}, 'Clear');
  return h('span.chips', names.filter(chosen).map(chip), clear);
}

export const pageNumber = () => Math.max(parseInt(chosen('page'), 10) || 1, 1);

export function pager(page, hasMore, label) {
  const turn = (isThere, to, text) => h('a.button', {href: isThere && link({page: to})}, text);
  const buttons = [turn(page > 1, page - 1, 'Previous'), ` ${label} `, turn(hasMore, page + 1, 'Next')];
  return (page > 1 || hasMore) && h('span.pages', buttons);
}

/** The chosen page of `matching`, its count, and the buttons to turn it. */
export function paged(matching, total, noun) {
  const pages = Math.max(Math.ceil(matching.length / PAGE_ROWS), 1);
  const page = Math.min(pageNumber(), pages);
  const count = [matching.length < total && `${show.number(matching.length)} of `, show.plural(total, noun)];
  return [
    matching.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS),
    h('span.count', {role: 'status'}, count, pages > 1 && `, page ${page} of ${pages}`),
    pager(page, page < pages, `${page} of ${pages}`),
  ];
}
