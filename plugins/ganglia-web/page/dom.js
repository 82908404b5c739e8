// The only place that makes elements. Text goes in as text nodes, so it never becomes markup.

import {UNKNOWN} from './format.js';

/** `h('td.number', {title}, 'text', child, [children])`; null and false are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.filter(Boolean).join(' ');
  for (const part of parts.flat(Infinity).filter(given)) {
    if (part.constructor === Object) {
      for (const [name, value] of Object.entries(part)) if (given(value)) element.setAttribute(name, value);
    } else {
      element.append(part);
    }
  }
  return element;
}

const given = (value) => value != null && value !== false;

/** A frame whose address changes would add a step to the browser's Back button. */
const isOtherFrame = (shown, wanted) => shown.nodeName === 'IFRAME' && shown.src !== wanted.src;

/** Makes `shown` equal to `wanted` in place, which keeps focus, scrolling and loaded images. */
export function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName || shown.nodeType === Node.TEXT_NODE || isOtherFrame(shown, wanted)) {
    shown.replaceWith(wanted);
    return;
  }
  for (const {name} of [...shown.attributes]) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const {name, value} of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const [have, want] = [[...shown.childNodes], [...wanted.childNodes]];
  want.forEach((child, index) => (have[index] ? patch(have[index], child) : shown.append(child)));
  have.slice(want.length).forEach((child) => child.remove());
}

/** A table of `tr` elements, under one row of `th` elements. */
export const headedTable = (selector, headings, rows) => h(selector, h('thead', h('tr', headings)), h('tbody', rows));

/** Somebody's text, with a tooltip in case it is cut. */
export const plain = (text) => h('bdi', {title: text}, text ?? UNKNOWN);

/** The parts that are there, a blank apart. */
export const spaced = (...parts) => parts.filter(Boolean).flatMap((part, place) => (place ? [' ', part] : part));

/** `part` of `whole` as a bar; nothing if either is unknown. */
export function bar(part, whole, kind = '') {
  return part != null && whole > 0 && h(`span.bar.${kind}`, h('span', {style: `width:${fill(part, whole)}`}));
}

/** In a column, a bar that is missing keeps its room. */
export const barOrGap = (part, whole) => bar(part, whole) || h('span.bar.none');

export const fill = (part, whole) => `${Math.min(Math.max((100 * part) / whole, 0), 100).toFixed(1)}%`;
