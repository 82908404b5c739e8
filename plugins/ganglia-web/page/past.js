// Questions to history.php. Each costs a command, so its answer is kept for as long as the page shows it.

import {chosen} from './choice.js';
import {fetchJson} from './server.js';
import {withOffset} from './zone.js';

const asked = new Map();
let shown = new Set();

/** The URL of a question. It has these of the page's own parameters, unless `more` overrules them. */
export function question(ask, names, more = {}) {
  const all = {...Object.fromEntries(['c', ...names].map((name) => [name, chosen(name)])), ask, ...more};
  // A report is made of the history's own days, and names their zone.
  if (!['report', 'csv'].includes(ask)) for (const end of ['since', 'until']) all[end] &&= withOffset(all[end]);
  return `history.php?${new URLSearchParams(Object.entries(all).filter(([, value]) => value))}`;
}

/**
 * Null until it has come; then the event `answered` follows. `retry` asks again after an error, or
 * unless `isFinal(answer, refreshes)`, where that is the number of the page's refreshes since.
 */
export function answerTo(url, isFinal = () => true) {
  shown.add(url);
  if (!asked.has(url)) load(url, {answer: null, isFinal});
  return asked.get(url).answer;
}

async function load(url, entry) {
  asked.set(url, Object.assign(entry, {isLoading: true}));
  const answer = await fetchJson(url);
  const keepsEarlier = answer.isBusy && entry.answer && !entry.answer.error;
  Object.assign(entry, {isLoading: false}, keepsEarlier || {answer, refreshes: 0});
  dispatchEvent(new Event('answered'));
}

export function retry() {
  for (const [url, entry] of asked) {
    if (!entry.isLoading && (entry.answer.error || !entry.isFinal(entry.answer, ++entry.refreshes))) load(url, entry);
  }
}

/** Call it after each drawing. */
export function forgetUnshown() {
  for (const url of asked.keys()) if (!shown.has(url)) asked.delete(url);
  shown = new Set();
}
