// The page's one time zone: that of the frontend's graphs, whatever the browser's own is.

import {fetchJson} from './server.js';

function clockOf(timeZone) {
  try {
    return new Intl.DateTimeFormat('sv', {dateStyle: 'short', timeStyle: 'medium', timeZone}); // ISO's order
  } catch {
    return clockOf('UTC'); // the browser does not know that zone
  }
}

const clock = clockOf((await fetchJson('zone.php')).zone ?? 'UTC');
export const zone = clock.resolvedOptions().timeZone;

/** As `2026-11-30 08:00:00`. */
export const onTheClock = (epoch) => clock.format(epoch * 1000);

const asIfUtc = (text) => Date.parse(`${text.replace(' ', 'T')}Z`) / 1000;

/** A date field's `2026-11-30` or `2026-11-30T08:00`, with the zone's offset added. Other text stays as it is. */
export function withOffset(text) {
  const [, day, time = '00:00'] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?))?$/.exec(text) ?? [];
  const face = asIfUtc(`${day}T${time}`);
  if (!day || !(face >= 0)) return text;
  const offsetAt = (epoch) => asIfUtc(onTheClock(epoch)) - epoch;
  const offset = offsetAt(face - offsetAt(face)); // twice, since summer time may begin in between
  if (Number.isNaN(offset)) return text;
  return `${day}T${time}${offset < 0 ? '-' : '+'}${new Date(Math.abs(offset) * 1000).toISOString().slice(11, 16)}`;
}
