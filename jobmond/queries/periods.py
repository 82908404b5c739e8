"""A period, as people type one."""

from __future__ import annotations

import contextlib
import datetime
import re
import time

from jobmond.errors import UsageError, excerpt

UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
DAYS_AGO = {"today": 0, "yesterday": 1}
DAYS_AHEAD = {"today": 0, "tomorrow": 1}
YEARS = range(1970, 2200)
DAY = datetime.timedelta(days=1)


def parse_period(since: str | None, until: str | None) -> tuple[int | None, int | None]:
    """A time of day is today's. But as a start it is yesterday's if it is still to come.

    Between two times of day lies at most a day, so that 22:00 to 06:00 is one night.
    """
    first, last = (None if text is None else parse_time(text) for text in (since, until))
    if (start := _today_at(since or "")) is None:
        return first, last
    if start.timestamp() > time.time():
        start -= DAY
    if end := _today_at(until or ""):
        end = datetime.datetime.combine(start.date(), end.time())
        last = int((end if end > start else end + DAY).timestamp())
    return int(start.timestamp()), last


def _today_at(text: str) -> datetime.datetime | None:
    """In local time, so that a day later is the same time on the clock."""
    parts = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?", text.strip())
    if not parts:
        return None
    hour, minute, second = map(int, parts.groups("0"))
    today = datetime.date.fromtimestamp(time.time())
    return datetime.datetime.combine(today, datetime.time(hour, minute, second))


def parse_time(text: str) -> int:
    word = text.strip().lower()
    if today := _today_at(word):
        return int(today.timestamp())
    if ago := re.fullmatch(r"([0-9]{1,4})([mhdw])", word):
        return max(int(time.time()) - int(ago[1]) * UNITS[ago[2]], 0)
    if word in DAYS_AGO:
        word = str(datetime.date.today() - datetime.timedelta(DAYS_AGO[word]))
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(word.upper().replace("Z", "+00:00"))
        if moment.year in YEARS:
            return max(int(moment.timestamp()), 0)
    raise UsageError(
        f"{excerpt(text)} is not like 2026-11-30, 2026-11-30T08:00, 08:00, yesterday, 12h or 7d"
    )


def parse_future(text: str) -> int:
    """A length of time counts from now, and a time of day is the next one."""
    word = " ".join(text.lower().split())
    if ahead := re.fullmatch(r"\+?([0-9]{1,4}) ?([mhdw])", word):
        return int(time.time()) + int(ahead[1]) * UNITS[ahead[2]]
    if today := _today_at(word):
        return int((today if today.timestamp() > time.time() else today + DAY).timestamp())
    day, _, clock = word.partition(" ")
    if day in DAYS_AHEAD:
        day = str(datetime.date.fromtimestamp(time.time()) + DAYS_AHEAD[day] * DAY)
    if at := _today_at(clock):  # which takes 8:00 too
        clock = str(at.time())
    try:
        return parse_time(f"{day} {clock}")
    except UsageError:
        examples = "'2027-01-05 08:00', 'tomorrow 08:00', 08:00, +12h or +2d"
        raise UsageError(f"{excerpt(text)} is not like {examples}") from None


def parse_month(text: str) -> tuple[int, int]:
    if text.lower() == "last":
        text = f"{datetime.date.today().replace(day=1) - datetime.timedelta(1):%Y-%m}"
    parts = re.fullmatch(r"([0-9]{4})-(0?[1-9]|1[0-2])", text.strip())
    if not parts or int(parts[1]) not in YEARS:
        raise UsageError(f"{excerpt(text)} is not like 2026-11, nor 'last'")
    year, month = int(parts[1]), int(parts[2])
    following = datetime.datetime(year + month // 12, month % 12 + 1, 1)
    return int(datetime.datetime(year, month, 1).timestamp()), int(following.timestamp())


def parse_year(text: str) -> tuple[int, int]:
    year = str(datetime.date.today().year - 1) if text.lower() == "last" else text.strip()
    if not re.fullmatch("[0-9]{4}", year) or int(year) not in YEARS:
        raise UsageError(f"{excerpt(text)} is not like 2026, nor 'last'")
    return parse_month(f"{year}-01")[0], parse_month(f"{year}-12")[1]
