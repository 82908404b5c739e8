"""By when nodes are empty, which jobs are in the way, and nodes under maintenance."""

import datetime
import time

import pytest

from jobmond.analysis import emptying
from jobmond.ganglia.records import overview, syntax
from jobmond.history import sightings
from jobmond.model import Node
from jobmond.queries.nodes import Filters, matching
from jobmond.queries.periods import parse_future
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import moment
from jobmond.views import nodes as nodes_view
from tests.standins import NOW, a_job, read
from tests.support import as_json, jobmond

HOUR = 3600
BUSY = Node("n1", "mixed", 8, 2)
JOB = a_job(hosts=("n1",), start_time=NOW - HOUR, time_limit_seconds=3 * HOUR)
DEMO = "--demo", "--backend", "slurm"


@pytest.mark.parametrize(
    ("changes", "left"),
    [
        ({}, 2 * HOUR + 60),
        ({"start_time": NOW - HOUR + 1}, 2 * HOUR + 120),  # never too early
        ({"run_seconds": 0}, 3 * HOUR + 60),  # it has been suspended
        ({"is_ending": True, "time_limit_seconds": None}, 60),
        ({"time_limit_seconds": None}, None),
        ({"time_limit_seconds": 600}, None),
        ({"start_time": None}, None),
        ({"state": "suspended"}, None),
        ({"state": "unknown"}, None),
    ],
)
def test_a_node_is_empty_when_its_last_job_has_ended(analyse, changes, left):
    job, ended = JOB._replace(**changes), JOB._replace(id="3", state="completed", hosts=("n2",))
    short = JOB._replace(id="2", time_limit_seconds=HOUR)
    busy, idle = analyse([job, short, ended], [BUSY, Node("n2", "idle", 8, 0)]).nodes
    assert (busy.is_empty, busy.empty_by) == (False, left and NOW + left)
    assert (idle.is_empty, idle.empty_by) == (True, None)
    assert emptying.may_run_at(job, NOW + (left or 10**9) - 60, NOW)
    assert emptying.may_run_at(job, NOW + (left or 10**9), NOW) == (left is None)
    assert not emptying.may_run_at(ended, NOW, NOW)


def test_it_is_unknown_with_jobs_that_are_hidden_or_out_of_reach(analyse):
    for poll in (
        analyse([JOB], [BUSY], QUEUE="batch"),
        analyse([JOB], [BUSY._replace(state="down")]),
        analyse(None, [BUSY]),
        analyse([JOB._replace(state="suspended")], [Node("n1", "idle", 8, 0)]),
    ):
        assert [(node.is_empty, node.empty_by) for node in poll.nodes] == [(False, None)]


def table(poll):
    rows = list(matching([poll], Filters(set(), set(), ())))
    return nodes_view.as_text(rows, [poll], Screen(None), False).splitlines()[1:-2]


def test_like_nodes_still_fold_and_show_the_latest_time(analyse):
    nodes = [BUSY._replace(name=f"n{n}") for n in range(1000)]
    jobs = [
        JOB._replace(id=str(n), hosts=(f"n{n}",), time_limit_seconds=n and HOUR + 60 * n)
        for n in range(1000)
    ]
    endless, others = table(analyse(jobs, nodes))
    assert endless.startswith("n0 ") and endless.endswith("unknown")
    assert others.startswith("n[1-999] ") and others.endswith(moment(NOW + 60_000, "%b %d %H:%M"))


def test_under_the_cap_the_times_give_way_and_the_overview_stays_whole(analyse):
    nodes = [BUSY._replace(name=f"n{n}") for n in range(200)]
    jobs = [JOB._replace(id=str(n), hosts=(f"n{n}",), start_time=NOW - 60 * n) for n in range(150)]
    poll = analyse(jobs, nodes)
    [only] = overview.chunks(poll, most=2)
    assert len(overview.chunks(poll)) > 2 and "chunks=1 " in only and "node_times" not in only


def test_a_node_under_maintenance_has_its_reason_and_its_times(analyse):
    facts = read(
        f"ReservationName=new firmware StartTime={NOW - 60} EndTime={NOW + HOUR} Nodes=n[1-3] "
        "Flags=MAINT,SPEC_NODES\n"
        f"ReservationName=course StartTime={NOW - 90} EndTime={NOW + 9 * HOUR} Nodes=n1 Flags=\n"
        f"ReservationName=later StartTime={NOW + 60} EndTime={NOW + 9 * HOUR} Nodes=n1 Flags=MAINT"
    ).facts
    own_reason = "maintenance: bad DIMM"
    closed = Node("n1", "offline", 8, 0, drained=True, reason="maintenance", is_out_by_plan=True)
    broken = closed._replace(name="n2", reason=own_reason, since=NOW - HOUR, is_out_by_plan=False)
    nodes = [closed, broken, Node("n3", "idle", 8, 0)]
    poll = analyse([], nodes, facts=facts)
    assert [(node.reason, node.since, node.maintenance_until) for node in poll.nodes] == [
        ("maintenance: new firmware", NOW - 60, NOW + HOUR),
        (own_reason, NOW - HOUR, NOW + HOUR),
        (None, None, None),
    ]
    assert sightings.of(poll.nodes, []) == sightings.of(nodes, [])  # it is still the same outage
    until = moment(NOW + HOUR, "%b %d %H:%M")
    assert table(poll)[0].endswith(f"maintenance: new firmware; reserved until {until}")
    sent = syntax.parse(overview.chunks(poll)[0])["node_times"]
    assert overview.decode({"node_times": [sent]}).node_times == [("n[1-2]", 0, None, NOW + HOUR)]
    nameless = analyse([], nodes, facts=facts, HIDE_OWNERS=1).nodes
    assert nameless[0].reason == "maintenance"
    assert sightings.of(nameless, []) == sightings.of(nodes, [])


def test_running_at_lists_the_jobs_of_the_nodes_that_are_not_empty_by_then():
    answer = as_json("jobs", *DEMO, "--running-at", "+20h")
    jobs, then = answer["jobs"], answer["running_at"]
    nodes = as_json("nodes", *DEMO)["nodes"]
    late = {node["name"] for node in nodes if (node["empty_by"] or 0) > then}
    assert {host for job in jobs for host in job["hosts"]} == late and 1 < len(late) < 50
    assert answer["owners"] == sorted({job["owner"] for job in jobs})
    footer = f"{len(jobs)} jobs of {len(answer['owners'])} owners may still run at "
    assert footer in jobmond("jobs", *DEMO, "--running-at", "+20h").stdout
    listed = jobmond("jobs", *DEMO, "--running-at=20h", "--host=cn07", "--format=csv").stdout
    ids = [line.split(",")[1] for line in listed.splitlines()[1:]]
    assert ids == [job["id"] for job in jobs if "cn07" in job["hosts"]] != []
    assert jobmond("jobs", *DEMO, "--running-at=+9w").stdout.startswith("0 jobs may still run")


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["2001-01-01"], "is past"), (["soon"], "is not like"), (["1d", "--since=1d"], "looks ahead")],
)
def test_a_time_that_is_not_ahead_is_refused(words, cause):
    done = jobmond("jobs", *DEMO, "--running-at", *words)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2027-01-05 8:00", (5, 8)),
        ("2027-01-05T08:00", (5, 8)),
        ("2027-01-05", (5, 0)),
        (" Tomorrow  08:00", (3, 8)),
        ("tomorrow", (3, 0)),
        ("today 18:00", (2, 18)),
        ("18:00", (2, 18)),
        ("08:00", (3, 8)),
        ("+2d", (4, 12)),
        ("3h", (2, 15)),
    ],
)
def test_times_as_people_type_them(monkeypatch, text, meant):
    monkeypatch.setattr(time, "time", lambda: datetime.datetime(2027, 1, 2, 12).timestamp())
    assert parse_future(text) == datetime.datetime(2027, 1, *meant).timestamp()
