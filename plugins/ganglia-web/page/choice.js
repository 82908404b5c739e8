// All that the reader has chosen is in the URL, so that any view can be bookmarked.

export const FILTERS = [
  'q', 'user', 'account', 'queue', 'state', 'backend', 'node', 'gpu', 'reason', 'verdict', 'running_at', 'start', 'blamed',
];
export const PERIOD = ['since', 'until', 'month', 'year'];
export const without = (names) => Object.fromEntries(names.map((name) => [name, null]));

export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? '';

export const isChosenBackend = ({name}) => [name, ''].includes(chosen('backend'));

/** Waste is the list of jobs, under the filter `verdict`. */
export const view = () =>
  ['nodes', 'history', 'alerts', 'reports'].find((name) => name === chosen('view')) ?? (chosen('verdict') ? 'waste' : 'jobs');

/** This page's URL with some parameters changed. Another selection starts at its first page. */
export function link(changes) {
  const query = new URLSearchParams(location.search);
  if ([...FILTERS, ...PERIOD, 'sort', 'tasks'].some((name) => name in changes)) query.delete('page');
  if ('job' in changes) ['graphs', 'run'].forEach((name) => query.delete(name));
  for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
  return `?${query}`;
}

/** A link that keeps nothing of the present selection. Without `view`, it leads to the jobs. */
export const afresh = (choices) => link({...without([...FILTERS, ...PERIOD, 'view', 'sort', 'job', 'by', 'then', 'one_page', 'tasks', 'figures']), ...choices});

/** A page of the frontend, for this cluster. */
export const ganglia = (script, query = {}) => `../${script}?${new URLSearchParams({c: chosen('c'), ...query})}`;
