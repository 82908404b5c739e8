// Host lists such as `g1,n[08-10,12]`, as jobmond sends them and as people type them.

const MOST_HOSTS = 100_000; // anyone can send a host list

export const freshBudget = () => ({left: MOST_HOSTS});

/** The names in a list. Several lists may share a budget. */
export function expanded(hosts, budget = freshBudget()) {
  return (hosts.match(/(?:[^,[\]]|\[[\d,-]+\])+/g) ?? []).flatMap((item) => namesOf(item, budget));
}

/** An item may have several ranges, as `rack[1-2]n[01-08]` has. */
function namesOf(item, budget) {
  const [, prefix, ranges, rest] = /^([^[]*)\[([^\]]*)\](.*)/s.exec(item) ?? [];
  if (!ranges) return [item];
  const [names, endings] = [[], namesOf(rest, budget)];
  for (const [first, last = first] of ranges.split(',').map((range) => range.split('-'))) {
    for (let number = Number(first); number <= Number(last) && (budget.left -= endings.length || 1) >= 0; number++) {
      for (const ending of endings) names.push(prefix + String(number).padStart(first.length, '0') + ending);
    }
  }
  return names;
}

export const isCut = (hosts) => Boolean(hosts?.endsWith('...'));

/** An alert's long host list ends as `n[1,3,1...`, where only the whole items name nodes. */
export function withoutCut(hosts) {
  if (!isCut(hosts)) return hosts;
  const whole = hosts.replace(/,?[^,]*$/, '');
  return whole.lastIndexOf('[') > whole.lastIndexOf(']') ? `${whole}]` : whole;
}

/** A test of whether any of some hosts is in the list, in either case and with or without its domain. */
export function hasAnyOf(list) {
  const names = new Set(/[[,]/.test(list) ? expanded(list.toLowerCase()) : [list.toLowerCase()]);
  return (hosts) => hosts.some((host) => names.has(host.toLowerCase()) || names.has(host.toLowerCase().split('.')[0]));
}
