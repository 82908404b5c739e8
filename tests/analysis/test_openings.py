"""Cores that are booked for later, and the jobs that could start now."""

import pytest

from jobmond.ganglia.records import overview
from jobmond.model import Node, QueueRules, Reservation, Snapshot
from jobmond.polling.policy import Policy
from jobmond.toolkit.screen import Screen
from jobmond.views import headline, status
from tests.slurm.test_listings import NODE, listing
from tests.standins import NOW, a_job, backend, read
from tests.support import as_json, jobmond

GIB, HOUR, WEEK = 1 << 30, 3600, 7 * 86400
BATCH = QueueRules("batch", is_open=True)


def node(name, used=0, rules=BATCH, **fields):
    plain = {"memory_bytes": 64 * GIB, "memory_used_bytes": used * GIB, "queue_rules": (rules,)}
    state = "mixed" if used else "idle"
    return Node(name, state, 16, used, queues=("batch",), **{**plain, **fields})


def waiting(**fields):
    return a_job(1, "queued", cores=32, reason_class="resources", **fields)


def openings(poll):
    return [(row.nodes, row.cores, row.seconds) for row in poll.overview.openings]


def test_planned_nodes_are_free_until_then(analyse):
    job = waiting(planned_hosts="n[1-2]", estimated_start=int(NOW) + 5 * HOUR)
    poll = analyse([job], [node("n1", booked_for="planned"), node("n2", 12), node("n3", 14)])
    assert [node.free_until for node in poll.nodes] == [job.estimated_start] * 2 + [None]
    assert openings(poll) == [(1, 16, 5 * HOUR - 300), (1, 2, WEEK)]
    assert "22 of its 48 cores are free, 20 of those only for jobs that end by" in (
        headline.sentences(poll)
    )
    lines = [" ".join(line.split()) for line in status.as_text([poll], Screen(80), 0).split("\n")]
    assert "batch 1 16 64 GiB 0 4:55:00" in lines


@pytest.mark.parametrize(("hours", "seconds"), [(2, 2 * HOUR - 300), (200, WEEK), (0.05, None)])
def test_a_reservation_ends_the_time(analyse, hours, seconds):
    later = Reservation("course", int(NOW + hours * HOUR), None, 1, 16, "n1")
    assert openings(analyse([], [node("n1")], facts=[later])) == [(1, 16, seconds)] * bool(seconds)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({}, None),
        ({"estimated_start": int(NOW) + HOUR}, 3300),
        ({"estimated_start": int(NOW) + HOUR, "planned_hosts": "n9"}, WEEK),
        ({"estimated_start": int(NOW) + HOUR, "planned_hosts": "n9", "count": 5}, 3300),
        ({"planned_hosts": "n9"}, None),
        ({"planned_hosts": ""}, WEEK),
    ],
)
def test_a_waiting_job_without_a_whole_plan_may_take_any_node(analyse, fields, seconds):
    poll = analyse([waiting(**fields)], [node("n1"), node("n9", 16)])
    assert openings(poll) == [(1, 16, seconds)] * bool(seconds)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, [(3, 12, WEEK), (2, 16, WEEK)]),
        ({"is_open": False}, []),
        ({"most_seconds": 90, "most_nodes": 1}, [(1, 16, 90)]),
        ({"least_nodes": 3}, [(3, 12, WEEK)]),
        ({"most_cores": 8}, [(2, 8, WEEK)]),
        ({"takes_whole_nodes": True}, [(2, 16, WEEK)]),
    ],
)
def test_a_queues_rules(analyse, rules, expected):
    rules = BATCH._replace(**rules)
    nodes = [node("n1", 0, rules), node("n2", 0, rules), node("n3", 4, rules)]
    assert openings(analyse([], nodes)) == expected


def test_nothing_is_promised_where_something_is_unknown(analyse):
    unsure = [{"booked_for": "planned"}, {"queue_rules": ()}, {"memory_used_bytes": None}]
    assert not openings(analyse([], [node(f"n{n}", **fields) for n, fields in enumerate(unsure)]))


def test_sinfos_rules_for_each_partition():
    usual = {"Available": "up", "Root": "no", "MaxCPUsPerNode": "UNLIMITED", "OverSubscribe": "NO"}
    wide = {"PartitionName": "wide", "Time": "infinite", "Size": "2-infinite"}
    small = {"PartitionName": "small", "Time": "30:00", "Size": "1", "MaxCPUsPerNode": "8"}
    fields = {**NODE, "Timestamp": "", **wide, "Features": "ib,avx", **usual}
    order = [*NODE, "Timestamp", "PartitionName", "Features", "Available", "Root", "Time", "Size"]
    row = {name: fields[name] for name in [*order, "MaxCPUsPerNode", "OverSubscribe"]}
    [found] = read(listing(row, {}, {**small, "Available": "down"})).nodes
    assert not read(listing(row, {"StateComplete": "idle+powering_up"})).nodes[0].queue_rules
    assert found.features == ("ib", "avx")
    assert found.queue_rules == (
        QueueRules("wide", True, least_nodes=2),
        QueueRules("small", False, 1800, 1, 1, 8),
    )


def test_memory_shows_in_status_and_nodes():
    rooms = as_json("status", "--demo", "--backend", "slurm")["rooms"]
    nodes = as_json("nodes", "--demo", "--backend", "slurm", "--queue", "gpu")["nodes"]
    [room] = [room for room in rooms if room["queue"] == "gpu"]
    assert (
        room["memory_free_bytes"] == sum(node["memory_free_bytes"] for node in nodes) == 256 * GIB
    )
    for command in ("status", "nodes"):
        assert "MEM-FREE" in jobmond(command, "--demo", "--backend", "slurm").stdout


def test_bookings_follow_the_nodes_to_their_translated_names(conf):
    path = conf(BATCH_HOST_TRANSLATE="/^cn/node/")
    nodes = as_json("nodes", "--demo", "--backend", "slurm", "-c", path)["nodes"]
    assert [node["name"] for node in nodes if node["booked_for"]] == ["node14"]
    snapshot = Snapshot([waiting(planned_hosts="n[1-2].example.org")])
    Policy(backend("slurm").config, "example.org").rename_hosts(snapshot)
    assert snapshot.jobs[0].planned_hosts == "n[1-2]"


def test_a_plan_that_is_overdue_gives_no_time(analyse):
    poll = analyse([waiting(planned_hosts="n1", estimated_start=NOW - 600)], [node("n1")])
    assert not openings(poll) and "are free, only for short jobs" in headline.sentences(poll)


def test_odd_rows_from_ganglia_do_not_stop_status(analyse):
    decoded = overview.decode({"rooms": [",1,2,3"], "openings": ["q,1,2,1.5,0,60", "q,,,,,"]})
    poll = analyse([])._replace(overview=decoded.overview)
    assert status.as_text([poll], Screen(80), False).endswith("0  0:01:00")
