// All that the reader has chosen is in the URL, so that any view can be bookmarked.

export const FILTERS = ['q', 'user', 'queue', 'state', 'backend', 'node', 'reason', 'verdict'];
export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, null]));

export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? '';

/** This page's URL with some parameters changed. Another selection starts at its first page. */
export function link(changes) {
  const query = new URLSearchParams(location.search);
  if ([...FILTERS, 'sort'].some((name) => name in changes)) query.delete('page');
  if ('job' in changes) query.delete('graphs');
  for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
  return `?${query}`;
}

/** A page of the frontend, for this cluster. */
export const ganglia = (script, query = {}) => `../${script}?${new URLSearchParams({c: chosen('c'), ...query})}`;
