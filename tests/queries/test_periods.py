"""Times of day, as the bounds of a period."""

import datetime
import time

import pytest

from jobmond.queries.periods import parse_period
from tests.support import as_json, jobmond


def at(text):
    return text and int(datetime.datetime.fromisoformat(f"2026-03-{text}").timestamp())


@pytest.mark.parametrize(
    ("since", "until", "first", "last"),
    [
        ("03:00", None, "10 03:00", None),
        (" 3:00:30", None, "10 03:00:30", None),
        ("00:00", None, "10 00:00", None),
        ("08:00", None, "10 08:00", None),
        ("08:01", None, "09 08:01", None),
        (None, "06:00", None, "10 06:00"),
        (None, "23:00", None, "10 23:00"),
        ("03:00", "06:00", "10 03:00", "10 06:00"),
        ("03:00", "23:00", "10 03:00", "10 23:00"),
        ("22:00", "06:00", "09 22:00", "10 06:00"),
        ("09:00", "17:00", "09 09:00", "09 17:00"),
        ("09:00", "09:00", "09 09:00", "10 09:00"),
        ("2026-03-01", "06:00", "01 00:00", "10 06:00"),
        ("22:00", "1h", "09 22:00", "10 07:00"),
    ],
)
def test_at_eight_in_the_morning(since, until, first, last, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: at("10 08:00"))
    assert parse_period(since, until) == (at(first), at(last))


def test_the_night_in_which_the_clocks_go_forward_is_an_hour_shorter(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
            patch.setattr(time, "time", lambda: at("29 08:00"))
            since, until = parse_period("22:00", "06:00")
    finally:
        time.tzset()
    assert until - since == 7 * 3600


def test_the_commands_take_one():
    since = as_json("report", "--demo", "--backend=torque", "--since", "03:00")["since"]
    assert since % 86400 == 3 * 3600 and 0 <= time.time() - since < 86400 + 600


@pytest.mark.parametrize("text", ["24:00", "3:60", "3:0", "03:00pm", ""])
def test_what_is_no_time_is_refused_with_its_flag(text):
    done = jobmond("jobs", "--demo", "--since", text)
    assert done.returncode == 2 and f"--since: '{text}' is not like" in done.stderr
