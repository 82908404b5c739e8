// Numbers as text. Unknown is a dash, never 0.

import {onTheClock} from './zone.js';

export const UNKNOWN = '–';
const known = (format) => (value) => (value == null ? UNKNOWN : format(value));
const digits = new Intl.NumberFormat('en', {maximumFractionDigits: 1});

export const number = known(digits.format);
export const hours = known((value) => digits.format(value >= 100 ? Math.round(value) : value));
export const percent = known((value) => `${Math.round(value)}%`);
export const words = known((name) => name.replaceAll('_', ' '));
export const time = known((epoch) => (Math.abs(epoch) < 1e11 ? onTheClock(epoch).slice(0, -3) : UNKNOWN));
export const outOf = (part, whole) => `${number(part)} of ${number(whole)}`;
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

const ranks = new Intl.PluralRules('en', {type: 'ordinal'});
export const ordinal = known(
  (place) => number(place) + ({one: 'st', two: 'nd', few: 'rd'}[ranks.select(place)] ?? 'th'),
);

export const bytes = known((size) => {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 5);
  return `${number(size / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
});

export const duration = known((length) => {
  const seconds = Math.max(Math.floor(length), 0);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  const rest = (count, unit) => (count ? ` ${count}${unit}` : '');
  if (days) return `${days}d${rest(hours % 24, 'h')}`;
  if (hours) return `${hours}h${rest(minutes % 60, 'm')}`;
  return minutes ? `${minutes}m` : `${seconds}s`;
});
