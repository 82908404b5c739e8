// The nodes, each filled as far as its cores are held. A state has a sign as well as a colour.

import {afresh, chosen, ganglia} from './choice.js';
import {fill, h} from './dom.js';
import * as show from './format.js';
import {schema} from './schema.js';

const MOST_WITH_NAMES = 120;
const MOST_AT_FULL_SIZE = 600;

const isSuspect = (node) => node.is_black_hole || node.has_strays;

function described(node) {
  const use = (part, whole, what) => whole > 0 && `${show.outOf(part, whole)} ${what}`;
  const facts = [
    show.words(node.state) + (node.scheduler_state ? ` (${node.scheduler_state})` : ''),
    use(node.cores_used, node.cores, 'cores'),
    node.cores_withheld && `${show.plural(node.cores_withheld, 'core')} ${node.withheld_for || 'withheld'}`,
    use(node.gpus_used, node.gpus, 'GPUs'),
    node.is_black_hole && 'black hole',
    node.has_strays && 'strays',
    node.reason,
  ];
  return `${node.name}: ${facts.filter(Boolean).join(', ')}`;
}

function legend(nodes) {
  const entry = (look, text) => h('span', h(`span.node.${look}`), text);
  const states = schema.node_states.filter((state) => nodes.some((node) => node.state === state));
  const entries = states.map((state) => entry(state, show.words(state)));
  return h('p.legend', entries, nodes.some(isSuspect) && entry('suspect', 'black hole or strays'));
}

/** The nodes of `names` stand out, unless that is all of them. */
export function map(data, names) {
  if (!data.nodes.length) return null;
  const [lit, picked] = [new Set(names.length < data.nodes.length || chosen('job') ? names : []), chosen('node')];
  const size = data.nodes.length <= MOST_WITH_NAMES ? 'named' : data.nodes.length <= MOST_AT_FULL_SIZE ? '' : 'tiny';
  const base = afresh({});
  const cell = (node, isTabStop) => {
    const isPartlyFilled = node.state === 'mixed' && node.cores > 0 && node.cores_used != null;
    return h(
      `a.node.${node.state}.${lit.has(node.name) ? 'lit' : ''}.${isSuspect(node) ? 'suspect' : ''}`,
      {
        href: node.name === picked ? base : `${base}&node=${encodeURIComponent(node.name)}`,
        title: described(node),
        'aria-current': node.name === picked && 'true',
        tabindex: isTabStop ? 0 : -1,
        style: isPartlyFilled && `--used:${fill(node.cores_used, node.cores)}`,
      },
      size === 'named' && h('span', node.name),
    );
  };
  const group = ({name, title}) => {
    const nodes = data.nodes.filter((node) => node.backend === name);
    const tabStop = nodes.find((node) => node.name === picked) ?? nodes[0];
    const heading = h('h3', title, ' ', h('span.note', show.plural(nodes.length, 'node')));
    const cells = nodes.map((node) => cell(node, node === tabStop));
    return nodes.length > 0 && [heading, h(`div.nodes.${size}.${lit.size ? 'dimmed' : ''}`, cells)];
  };
  const node = data.nodes.find(({name}) => name === picked);
  const host = node && data.hostOf(node.name);
  return h(
    'section.map',
    h('h2', 'Nodes'),
    data.backends.map(group),
    legend(data.nodes),
    node && h('p.picked', described(node), ' ', host && h('a', {href: ganglia('', {h: host})}, 'Host page')),
  );
}

/** The arrow keys move through a map, which is a single stop for Tab. */
export function moveInMap(event) {
  const cells = [...event.target.parentNode.children];
  const across = cells.filter((cell) => cell.offsetTop === cells[0].offsetTop).length;
  const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across}[event.key];
  if (!step) return;
  event.preventDefault();
  cells[cells.indexOf(event.target) + step]?.focus();
}
