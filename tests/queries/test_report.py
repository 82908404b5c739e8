import csv
import json
import re

import pytest

from tests.support import FIXTURES, jobmond

JOBS = """\
JobID|User|Account|Partition|State|Submit|Start|End|AllocTRES|TotalCPU
1|user1|a|p|COMPLETED|2025-10-31T21:00:00|2025-10-31T22:00:00|2025-11-01T02:00:00|cpu=10|10:00:00
2|user1|b|p|TIMEOUT|2025-11-10T00:00:00|2025-11-10T00:10:00|2025-11-10T01:10:00|cpu=4,gres/gpu=2|
3|=cmd<b>|b|q|FAILED|2025-11-30T22:00:00|2025-11-30T23:00:00|2025-12-01T03:00:00|cpu=1|04:00:00
4|user1|a|p|CANCELLED|2025-11-05T00:00:00|None|2025-11-06T00:00:00||
5|user1|a|p|COMPLETED|2025-12-01T00:00:00|2025-12-01T00:00:00|2025-12-01T01:00:00|cpu=7|
"""
KEYS = ("name", "jobs", "core_hours", "gpu_hours", "idle_core_hours")


@pytest.fixture
def loaded(past):
    past.load(JOBS)
    return past


def figures(line):
    return tuple(line[key] for key in KEYS)


def test_hours_are_the_part_inside_the_period(loaded):
    report = loaded.json("report", "--month", "2025-11", "--by", "account")
    assert list(map(figures, report["rows"])) == [("a", 1, 20, 0, 15), ("b", 2, 5, 2, 0)]
    total = report["total"]
    assert figures(total) == ("total", 3, 25, 2, 15)
    assert (total["measured_percent"], total["never_started"]) == (84, 1)
    assert (total["wait_median_seconds"], total["wait_p90_seconds"]) == (600, 3600)
    assert {key: n for key, n in total["outcomes"].items() if n} == {"completed": 1, "timeout": 1}
    same = loaded.json("report", "--since=2025-11-01", "--until=2025-12-01 00:00", "--by=account")
    assert same == report


def test_a_month_is_the_readers_own(loaded):
    total = loaded.json("report", "--month", "2025-11", TZ="UTC-1")["total"]  # an hour ahead
    assert (total["jobs"], total["core_hours"]) == (2, 34)


def test_what_is_unknown_is_said(loaded):
    report = loaded.json("report", "--since", "2025-11-10", "--until", "2025-11-11")
    assert (report["total"]["idle_core_hours"], report["cluster"]["utilisation_percent"]) == (
        None,
        None,
    )
    assert report["cluster"]["unknown_hours"] == 0
    text = loaded.run("report", "--month", "2025-09").stdout
    assert "No job is known" in text and "for 30 days of these 30 days" in text


def test_users_text_stays_text(loaded):
    rows = list(csv.DictReader(loaded.run("report", "--format", "csv").stdout.splitlines()))
    assert [(row["name"], row["core_hours"]) for row in rows] == [
        ("user1", "51.0"),
        ("'=cmd<b>", "4.0"),
    ]
    page = loaded.run("report", "--format", "html").stdout
    assert "=cmd&lt;b&gt;" in page and "cmd<b>" not in page


def test_the_page_follows_the_privacy_settings(loaded, conf, tmp_path):
    loaded.run("report", "-c", conf(HIDE_OWNERS=1), "-o", tmp_path / "month.html")
    page = (tmp_path / "month.html").read_text()
    assert "user1" not in page and "<th>a</th>" not in page and "<th>user 1</th>" in page


@pytest.mark.parametrize(
    "flags",
    [
        ["--month", "2025-13"],
        ["--since", "soon"],
        ["--since", "0001-01-01"],
        ["--since", "2025-02-01", "--until", "2025-01-01"],
        ["--month", "2025-01", "--since", "7d"],
    ],
)
def test_a_bad_period(past, flags):
    assert past.run("report", *flags, status=2).stderr.count("\n") == 1


def test_a_saved_listing_counts_up_to_its_own_time():
    path = FIXTURES / "torque/6.1.3/busy.qstat-x-t.xml"
    jobs = json.loads(jobmond("jobs", "--input", path, "--format=json").stdout)["jobs"]
    total = json.loads(jobmond("report", "--input", path, "--format=json").stdout)["total"]
    seconds = sum(job["cores"] * job["run_seconds"] for job in jobs if job["start_time"])
    assert round(total["core_hours"] * 3600) == seconds > 0


def test_the_demo_has_three_months():
    report = json.loads(jobmond("report", "--demo", "--format=json").stdout)
    assert report["until"] - report["since"] >= 89 * 86400
    assert 50 < report["cluster"]["utilisation_percent"] < 97
    assert 30 < report["cluster"]["unknown_hours"] < 40
    assert sum(row["jobs"] for row in report["rows"]) == report["total"]["jobs"]


def test_a_bar_says_how_much_of_its_time_is_unknown():
    page = jobmond("report", "--demo", "--format=html").stdout
    shares = list(map(float, re.findall(r"([\d.]+)% of the time is unknown</title>", page)))
    assert len(shares) == page.count('<rect class="unknown"') and 28 < 0.24 * sum(shares) < 40


def test_jobs_since_takes_the_usual_filters(loaded):
    def ids(*flags):
        return [job["id"] for job in loaded.json("jobs", *flags)["jobs"]]

    assert ids("--month", "2025-11") == ["1", "4", "2", "3"]
    assert ids("--since", "2025-11-02", "--user", "user1") == ["4", "2", "5"]
    assert ids("--since", "2025-01-01", "--state", "timeout,cancelled", "--queue=p") == ["4", "2"]
    assert ids("--until", "2025-11-01") == ids("--since", "2025-01-01", "1") == ["1"]
    assert "2025-11-01 02:00" in loaded.run("jobs", "--month", "2025-10").stdout
