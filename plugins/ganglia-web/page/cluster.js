// Joins the parts of data.php's answer, once for each update.

import {expanded, freshBudget, withoutCut} from './hostlist.js';
import {naturally} from './jobs.js';

const MARKS = new Map(Object.entries({node_flapping: 'is_flapping', gpu_missing: 'lacks_gpu'}));

export function prepared(data, before) {
  // gmetad's order changes from poll to poll.
  data.jobs.sort((a, b) => naturally(a.backend, b.backend) || naturally(a.id, b.id));
  const backends = new Map(data.backends.map((backend) => [backend.name, backend]));
  for (const job of data.jobs) job.source = backends.get(job.backend);
  for (const backend of data.backends) {
    // After two intervals of an outage, the heartbeat is gone too.
    backend.polled ??= before?.backends?.find(({name}) => name === backend.name)?.polled ?? backend.last_stored;
    const nodes = data.nodes.filter((node) => node.backend === backend.name);
    backend.nodes = completed(nodes, backend.overview);
  }
  data.sourceOf = (name) => backends.get(name) ?? {name, title: name, kind: 'batch'};
  // Ganglia may know a node with or without its domain.
  const short = (name) => (/^[\d.]+$/.test(name) ? name : name.split('.')[0]);
  const hosts = new Map([short, String].flatMap((form) => data.hosts.map((host) => [form(host.toLowerCase()), host])));
  data.hostOf = (node, domain) =>
    [`${node}.${domain}`, node, short(node)].map((name) => hosts.get(name.toLowerCase())).find(Boolean);
  return data;
}

/** The nodes by name, with what the overview says of each. */
function completed(nodes, overview) {
  const byName = new Map(nodes.map((node) => [node.name, Object.assign(node, {gpu_types: [], pieces: []})]));
  const budget = freshBudget();
  const among = (hosts) => expanded(hosts ?? '', budget).flatMap((name) => byName.get(name) ?? []);
  for (const {hosts, ...facts} of [...overview.like_nodes, ...overview.free_nodes, ...overview.node_times]) {
    among(hosts).forEach((node) => Object.assign(node, facts));
  }
  for (const {hosts, name} of overview.gpu_nodes) among(hosts).forEach((node) => node.gpu_types.push(name));
  for (const {hosts, text} of overview.long_reasons.sort((a, b) => a.place - b.place)) {
    among(hosts).forEach((node) => node.pieces.push(text));
  }
  const holes = new Set(overview.alerts.filter(({rule}) => rule === 'black_hole').map(({subject}) => subject));
  for (const {rule, subject} of overview.alerts.filter(({rule}) => MARKS.has(rule))) {
    among(withoutCut(subject)).forEach((node) => (node[MARKS.get(rule)] = true));
  }
  const withStrays = new Set(overview.strays.filter((stray) => !stray.is_login).map(({node}) => node));
  for (const node of nodes) {
    if (node.reason && node.pieces.length) node.reason = node.pieces.join('');
    [node.is_black_hole, node.has_strays] = [holes.has(node.name), withStrays.has(node.name)];
  }
  return byName;
}
