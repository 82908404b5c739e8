"""What ran out first, and files of earlier releases."""

import contextlib
import sqlite3

import pytest

from jobmond.analysis.cluster import Capacity
from jobmond.history import capacity, coverage, file, migrations
from jobmond.history.store import HOUR
from jobmond.views.report_words import shortage
from tests.history.polled import Site, T
from tests.standins import a_job


def test_a_poll_notes_what_its_waiting_jobs_are_short_of(tmp_path):
    site = Site(tmp_path / "history")
    for second, missing in enumerate([None, "GPUs:a100,memory", "memory", "licence:x", None]):
        site.poll(10 * second, a_job(1, state="queued", short_of=missing))
    cluster = site.report(0, 40)[1]
    assert cluster.short_of_percent == {"cores": 0, "memory": 50, "gpus": 25}
    assert shortage(cluster) == [
        "Waiting jobs were short of memory for 50% of the 40 s watched, and of GPUs for 25%."
    ]


def test_a_poll_that_skipped_a_record_tells_nothing_of_shortages(tmp_path):
    site = Site(tmp_path / "history")
    for second in (0, 10):
        site.poll(second, a_job(1, state="queued"), skipped=1)
    cluster = site.report(0, 10)[1]
    assert (cluster.utilisation_percent, cluster.short_of_percent) == (12.5, None)


@pytest.mark.parametrize(
    "watched, period, of_cores, of_memory, first",
    [
        (100, 100, 10, 40, "memory"),
        (100, 100, 30, 40, None),  # too close
        (100, 100, 0, 1, None),  # too seldom
        (10, 10, 0, 10, None),  # too briefly
        (40, 100, 0, 40, None),  # too little of the period
    ],
)
def test_one_ran_out_first_only_if_the_evidence_is_clear(
    watched, period, of_cores, of_memory, first
):
    with file.in_memory() as history:
        for hour in range(watched + 1):
            seen = Capacity(8, 8, 0, 0, 0, True, hour <= of_cores, hour <= of_memory)
            coverage.add_poll(history, "q", T + hour * HOUR, seen, HOUR)
        cluster = capacity.of_period(history, T, T + period * HOUR, "1")
    assert cluster.ran_out_first == first
    assert ("ran out first" in shortage(cluster)[0]) == bool(first)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_an_earlier_release_knows_no_billing_and_no_shortage(past, tmp_path, version):
    with contextlib.closing(sqlite3.connect(past.path, isolation_level=None)) as history:
        migrations.apply(history, 0, version)
        history.execute("INSERT INTO watched VALUES ('q', ?1, ?1 + 3600, 8, 2, 0, 0, 0)", [T])
        history.execute(
            "INSERT INTO runs (backend, id, state, owner, qos, cores, count, submit_time,"
            " start_time, end_time) VALUES ('q', '1', 'completed', 'kim', 'x', 2, 1, ?1 - 9, ?1,"
            " ?1 + 3600)",
            [T],
        )
    report = past.json("report", "--by=qos,size", "--user=kim")
    [row], cluster = report["rows"], report["cluster"]
    assert (row["name"], row["core_hours"], row["billing_hours"]) == ("x/2-4", 2, None)
    assert (row["queue_wait_median_seconds"], row["without_eligible_time"]) == (9, 1)
    assert (cluster["utilisation_percent"], cluster["short_of_percent"]) == (25, None)
    merged = type(past)(tmp_path / "merged")
    merged.run("import", past.path)
    assert merged.json("report", "--by=qos,size", "--user=kim") == report
