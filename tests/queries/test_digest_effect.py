"""Did the mail work? Users' idle shares before and after a digest, beside everyone else's."""

import json
import time

import pytest

from jobmond.history import days, file, store, summed
from jobmond.model import Run
from tests.support import as_json

HOUR = 3600
TOLD = ("ann", "bob", "cy")


def noon(days_ago):
    return days.midnight(time.time(), -days_ago) + 12 * HOUR


def fill(past, idle_of, told, earlier=None, is_summed=False):
    """Each user has a run of 10 core-hours on each of the last 60 days."""
    runs = [
        Run(
            f"{user}{day}", "completed", "completed", owner=user, cores=10, start_time=noon(day),
            end_time=noon(day) + HOUR, cpu_seconds=(100 - idle(day)) * 360, measured_seconds=HOUR,
        )
        for user, idle in idle_of.items()
        for day in range(1, 61)
    ]  # fmt: skip
    with file.writing(str(past.path)) as history:
        with file.transaction(history):
            store.add_runs(history, "slurm", runs)
        if is_summed:
            summed.sum_missing(history, time.time())
    log = {"format": 1, "told": told} | ({"earlier": earlier} if earlier else {})
    past.path.with_name("notified.json").write_text(json.dumps(log))


def step(days_ago, before, after):
    """On that day, and over 14 days from it, it is 100: those days must not count."""
    return lambda day: (
        100 if not 0 < abs(day - days_ago) <= 14 else before if day > days_ago else after
    )


OTHERS = dict.fromkeys(("x", "y", "z"), step(20, 30, 25))


@pytest.mark.parametrize("is_summed", [False, True])
def test_each_user_counts_by_her_first_digest(past, conf, is_summed):
    idle_of = {"ann": step(20, 80, 20), "bob": step(20, 70, 30), "cy": step(20, 60, 70), **OTHERS}
    told = dict.fromkeys([*TOLD, "gone"], noon(20)) | {"cy": noon(13)}
    fill(past, idle_of, told, {"cy": [noon(20)]}, is_summed)
    assert past.json("report")["digests"] == {
        "users": 4,
        "compared_users": 3,
        "less_idle_users": 2,
        "more_idle_users": 1,
        "idle_percent_before": 70,
        "idle_percent_after": 40,
        "others_idle_percent_before": 30,
        "others_idle_percent_after": 25,
    }
    page = past.run("report", "--format=html", "-c", conf(HIDE_OWNERS=1)).stdout
    for text in past.run("report").stdout, page:
        assert "70% of the core-hours were idle" in text and "it was 30% and 25%" in text
        assert "some fall is to be expected" in text
    assert not any(f">{user}<" in page for user in TOLD)
    assert past.json("report", "--user=ann")["digests"] is None
    assert past.json("report", "--since=10d")["digests"] is None


@pytest.mark.parametrize("told", [dict.fromkeys(TOLD[:2], 20), dict.fromkeys(TOLD, 7)])
def test_too_few_users_or_days_give_no_share(past, told):
    idle_of = dict.fromkeys(TOLD, step(20, 80, 20)) | OTHERS
    fill(past, idle_of, {user: noon(day) for user, day in told.items()})
    effect = past.json("report")["digests"]
    assert effect["users"] == len(told) and list(effect.values())[2:] == [None] * 6
    assert "To tell what followed" in past.run("report").stdout


def test_everyone_else_is_never_one_user(past):
    idle_of = dict.fromkeys([*TOLD, "x"], step(20, 80, 20))
    fill(past, idle_of, dict.fromkeys(TOLD, noon(20)))
    effect = past.json("report")["digests"]
    assert (effect["idle_percent_before"], effect["others_idle_percent_before"]) == (80, None)


def test_the_demo_has_it():
    assert None not in as_json("report", "--demo")["digests"].values()
