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


def keyed(report, *figures):
    return [(*row["keys"].values(), *map(row.get, figures)) for row in report["rows"]]


def test_two_groupings(loaded):
    report = loaded.json("report", "--by", "account", "--by", "User")
    assert report == loaded.json("report", "--by", "account,user")
    assert keyed(report, "name", "core_hours") == [
        ("a", "user1", "a/user1", 47),
        ("b", "=cmd<b>", "b/=cmd<b>", 4),
        ("b", "user1", "b/user1", 4),
    ]
    assert keyed(loaded.json("report", "--by", "month,size"), "jobs", "core_hours") == [
        ("2025-10", "5-16", 1, 20),
        ("2025-11", "1", 1, 1),
        ("2025-11", "2-4", 1, 4),
        ("2025-11", "5-16", 1, 20),
        ("2025-11", None, 0, 0),
        ("2025-12", "1", 1, 3),
        ("2025-12", "5-16", 1, 7),
    ]
    weeks = loaded.json("report", "--by=week", "--account=b")
    assert keyed(weeks, "core_hours") == [("2025-W46", 4), ("2025-W48", 1), ("2025-W49", 3)]
    text = loaded.run("report", "--by=day,queue", "--format=csv").stdout
    first = next(csv.DictReader(text.splitlines()))
    assert (first["day"], first["queue"], first["core_hours"]) == ("2025-10-31", "p", "20.0")


@pytest.mark.parametrize("by", ["colour", "user,account,queue", "day,month", ""])
def test_a_bad_grouping(past, by):
    assert past.run("report", "--by", by, status=2).stderr.count("\n") == 1


def test_a_filter_takes_the_runs_that_jobs_lists():
    for flags in (["--host=cn03", "--state=failed"], ["--wasteful", "-u", "user03,user08"]):
        asked = ("--demo", "--month=last", "--format=json", *flags)
        jobs = json.loads(jobmond("jobs", *asked).stdout)["jobs"]
        assert json.loads(jobmond("report", *asked).stdout)["total"]["runs"] == len(jobs) > 0


def test_the_clusters_figures_are_not_a_filters():
    text = jobmond("report", "--demo", "--account=imaging").stdout
    assert "Only jobs of the account imaging." in text and "of the cores were in use" not in text


SOME = """\
JobID|User|State|Submit|Eligible|Start|End|AllocTRES|TotalCPU|TRESUsageInTot
1|kim|COMPLETED|2025-11-01T00:00:00|2025-11-04T00:00:00|2025-11-04T00:00:10|2025-11-04T02:00:10|billing=9,cpu=2,mem=8G|01:00:00|
1.batch||COMPLETED|||2025-11-04T00:00:10|2025-11-04T02:00:10|cpu=2,mem=8G|01:00:00|mem=2G
2|lee|NODE_FAIL|2025-11-05T00:00:00||2025-11-05T00:01:00|2025-11-05T01:01:00|cpu=4,gres/gpu=1|00:01:00|
3|lee|PREEMPTED|2025-11-05T00:00:00||2025-11-05T00:01:00|2025-11-05T01:01:00|billing=1,cpu=1|00:01:00|
4|max|TIMEOUT|2025-11-05T00:00:00||2025-11-05T00:01:00|2025-11-05T01:01:00|cpu=1||
""" + "".join(
    f"5_{day}|ann|COMPLETED|2025-11-01T00:00:00|2025-11-01T00:00:00|2025-11-0{day}T00:00:30|"
    f"2025-11-0{day}T01:00:30|billing=1,cpu=1||\n"
    for day in range(1, 10)
)


def test_a_wait_in_the_queue_counts_from_eligibility_and_an_array_once(past):
    past.load(SOME)
    report = past.json("report")
    waits = keyed(report, "wait_median_seconds", "queue_wait_median_seconds")
    assert waits[:3] == [("ann", 4 * 86400 + 30, 30), ("lee", 60, 60), ("kim", 3 * 86400 + 10, 10)]
    total = report["total"]
    assert (total["queue_wait_p90_seconds"], total["without_eligible_time"]) == (60, 3)


def test_billing_is_slurms_or_by_the_sites_rates(past, conf):
    past.load(SOME)
    assert keyed(past.json("report"), "billing_hours", "billed_percent") == [
        ("ann", 9, 100),
        ("lee", 1, 20),
        ("kim", 18, 100),
        ("max", None, 0),
    ]
    assert "Billing is too low" in past.run("report").stdout
    rates = conf(BILLING_CORE=0.5, BILLING_GPU=10, BILLING_MEMORY_GIB=0.25)
    assert keyed(past.json("report", "-c", rates), "billing_hours", "billed_percent")[1:3] == [
        ("lee", 12.5, 0),
        ("kim", 6, 100),
    ]
    said = "rates: 0.5 for a core-hour, 10 for a GPU-hour, 0.25 for a GiB-hour."
    assert any(note.endswith(said) for note in past.json("report", "-c", rates)["notes"])


def test_one_unbilled_second_in_a_month_is_said(past):
    past.load(
        "JobID|State|Start|End|AllocTRES\n"
        "1|COMPLETED|2025-11-01T00:00:00|2025-12-01T00:00:00|billing=1,cpu=1\n"
        "2|COMPLETED|2025-11-01T00:00:00|2025-11-01T00:00:01|cpu=1\n"
    )
    assert "known for at most 99.9% of the core-hours" in past.run("report").stdout


def test_memory_held_and_used(past):
    past.load(SOME)
    memory = keyed(past.json("report"), "memory_gib_hours", "used_memory_gib_hours")
    assert memory[2:] == [("kim", 16, 4), ("max", None, None)]


def test_what_the_cluster_ended_is_failed_and_lost_but_not_idle(past):
    past.load(SOME)
    total = past.json("report")["total"]
    assert (total["node_failure_core_hours"], total["preempted_core_hours"]) == (4, 1)
    assert (total["failed_runs"], total["idle_core_hours"]) == (3, 3)
    text = past.run("report").stdout
    assert "3 failed (1 timed out, 1 on a node that failed, 1 preempted)" in text
    assert "Core-hours lost: 4.0 to failed nodes, and 1.0 to preemption." in text


def test_the_demo_bills_has_held_jobs_and_runs_out_of_cores():
    report = json.loads(jobmond("report", "--demo", "--backend=slurm", "--format=json").stdout)
    total = report["total"]
    assert total["billing_hours"] > total["core_hours"] and total["billed_percent"] == 100
    assert total["queue_wait_p90_seconds"] < total["wait_p90_seconds"]
    assert report["cluster"]["ran_out_first"] == "cores"


def test_a_filter_names_nobody_on_a_page_that_hides_owners(loaded, conf):
    hidden = "-c", conf(HIDE_OWNERS=1), "--format=html", "--by=account,user"
    assert "user1" not in loaded.run("report", *hidden, "--user=user1").stdout


@pytest.mark.parametrize(
    "text",
    [
        "JobId=1 UserId=kim(1) GroupId=g(1) Name=x JobState=COMPLETED Partition=p TimeLimit=60 "
        "StartTime=2025-11-04T00:00:10 EndTime=2025-11-04T01:00:10 NodeList=n1 NodeCnt=1 ProcCnt=2 "
        "WorkDir=/ ReservationName= Tres=cpu=2,billing=7 Account=a QOS=q WcKey= Cluster=c "
        "SubmitTime=2025-11-01T00:00:00 EligibleTime=2025-11-04T00:00:00\n",
        "11/04/2025 01:00:10;E;1.head;user=kim queue=p ctime=1761955200 qtime=1761955200 "
        "etime=1762214400 start=1762214410 exec_host=n1/0-1 end=1762218010 Exit_status=0\n",
    ],
    ids=["jobcomp", "torque"],
)
def test_other_accounting_tells_when_a_job_could_have_started(past, text):
    past.load(text)
    total = past.json("report")["total"]
    assert (total["wait_median_seconds"], total["queue_wait_median_seconds"]) == (259210, 10)
    assert total["billing_hours"] == (7 if "billing" in text else None)
