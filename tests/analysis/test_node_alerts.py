"""The rules that compare a poll's nodes with those of earlier polls."""

import json

import pytest

from jobmond.analysis import node_watch
from jobmond.analysis.analyst import Analyst
from jobmond.ganglia.records import overview, syntax
from jobmond.model import Node, Snapshot
from jobmond.polling.poller import Reading
from jobmond_slurm.nodes import to_node as slurm_node
from jobmond_torque.nodes import to_node as pbs_node
from tests.standins import NOW, backend, read
from tests.support import jobmond

HOUR, DAY = 3600, 86400
WELL = Node("n1", "idle", 8, 0)
DRAINED = WELL._replace(state="offline", drained=True, reason="ECC errors")
DOWN = WELL._replace(state="down")
KINDS = {
    "-": WELL,
    "d": DRAINED,
    "x": DOWN,
    "X": DRAINED._replace(state="down"),
    "k": DRAINED._replace(reason="Known: ECC errors"),
    "m": DRAINED._replace(is_out_by_plan=True),
    "z": WELL._replace(state="powered_down"),
    "?": WELL._replace(state="unknown"),
    " ": WELL._replace(name="another"),
}


class Daemon:
    """It is restarted before each poll, so all that it knows has been through the state's file."""

    def __init__(self, rule, **settings):
        self.backend, self.saved = backend("slurm", ALERT_RULES=rule, **settings), "null"

    def poll(self, nodes, now=NOW):
        analyst = Analyst(self.backend)
        if state := json.loads(self.saved):
            analyst.watch.restore_state(state)
        poll = analyst.analyse(Reading(Snapshot([], nodes), now, now))
        self.saved = json.dumps(analyst.watch.save_state())
        return poll

    def follow(self, letters, step):
        polls = (self.poll([KINDS[kind]], NOW + step * n) for n, kind in enumerate(letters))
        return "".join("!" if poll.alerts else "." for poll in polls)


@pytest.mark.parametrize(
    ("states", "alerts"),
    [
        ("-ddddd-d", ".!!!...!"),  # for a day
        ("ddd", "..."),  # nobody knows since when
        ("d d?dXd", "......."),  # nor is it new after a poll that did not show it so
        ("-dXd", ".!!!"),
        ("-X", ".!"),
        ("-xXd", "...."),  # who drains a node that is down knows of it
        ("-dk", ".!."),
        ("-mm-zz-", "......."),
        ("-md", "..!"),
    ],
)
def test_node_drained_where_the_scheduler_does_not_say_since_when(states, alerts):
    assert Daemon("node_drained").follow(states, 8 * HOUR) == alerts


def test_the_schedulers_own_time_serves_a_first_poll_and_a_new_reason_is_no_new_drain():
    [alert] = Daemon("node_drained").poll([DRAINED._replace(since=NOW - HOUR)]).alerts
    assert alert.text.startswith("n1 was drained or closed (ECC errors); ")
    brief = Daemon("node_drained", ALERT_DRAINED_MINUTES=59)
    assert not brief.poll([DRAINED._replace(since=NOW - HOUR)]).alerts
    daemon = Daemon("node_drained")
    assert not daemon.poll([DRAINED._replace(since=NOW - 90 * DAY)]).alerts
    assert not daemon.poll([DRAINED._replace(since=NOW, reason="again")], NOW + 60).alerts


def test_what_changed_in_a_long_pause_is_not_new():
    assert Daemon("node_drained").follow("-d", 30 * DAY) == ".."


@pytest.mark.parametrize(
    ("states", "hours", "alerts"),
    [
        ("-x-d-x-", 1, ".....!!"),
        ("-x-x-x--", 4, ".....!!."),
        ("-x-x-x-x", 7, "........"),
        ("x-x-x", 1, "....."),  # the first was not seen to go
        ("-xdXxd?x x", 1, ".........."),  # all one outage
        ("-z-z-z-m-m-m", 1, "............"),
        ("-x-x-xk", 1, ".....!."),
    ],
)
def test_node_flapping(states, hours, alerts):
    assert Daemon("node_flapping").follow(states, hours * HOUR) == alerts


def test_a_thousand_nodes_are_one_whole_alert_a_rule_and_a_bounded_memory(monkeypatch):
    daemon = Daemon("node_drained,node_flapping")
    well = [WELL._replace(name=f"rack{n % 7}-node{3 * n}") for n in range(1000)]
    out = [DRAINED._replace(name=node.name, reason=f"{node.name} is bad, " * 50) for node in well]
    sizes = []
    for minute in range(10):
        poll = daemon.poll(out if minute % 2 else well, NOW + 60 * minute)
        sizes.append(len(daemon.saved))
    assert [len(alert.members) for alert in poll.alerts] == [1000, 1000]
    assert sizes[5] == sizes[9] and poll.alerts[0].text.endswith(", and 998 more")
    items = [syntax.parse(chunk).get("alerts") for chunk in overview.chunks(poll)]
    sent = overview.decode({"alerts": ";".join(filter(None, items)).split(";")}).alerts
    assert [alert.text for alert in sent] == [alert.text for alert in poll.alerts]
    monkeypatch.setattr(node_watch, "MOST_NODES", 10)
    daemon.poll(well[:1], NOW + 600)
    assert len(daemon.saved) < sizes[9] / 50


@pytest.mark.parametrize(
    ("state", "reason", "is_out"),
    [
        ("idle+drain", "ECC", True),
        ("idle+drain+maintenance+reserved", "ECC", True),
        ("idle+drain+powered_down", "ECC", True),
        ("idle+drain+invalid_reg", "Low RealMemory", True),
        ("down+not_responding", "Not responding", True),
        ("idle+maintenance+reserved", "none", False),
        ("down+maintenance+not_responding", "Not responding", False),
        ("mixed+drain+reboot_requested", "Reboot ASAP", False),
        ("down+reboot_issued", "reboot issued", False),
        ("mixed+drain+power_down", "none", False),
        ("idle+drain+powering_down", "none", False),
    ],
)
def test_slurms_planned_states(state, reason, is_out):
    sizes = {"CPUsState": "0/8/0/8", "Gres": "(null)", "Memory": "1", "AllocMem": "0"}
    node = slurm_node({"NodeList": "n1", "StateComplete": state, "Reason": reason, **sizes})
    assert node_watch.is_out(node) == is_out


@pytest.mark.parametrize(
    ("state", "is_closed"), [("offline", True), ("maintenance", False), ("sleep", False)]
)
def test_the_planned_states_of_pbs(state, is_closed):
    assert node_watch.is_closed(pbs_node({"name": "n1", "state": state})) == is_closed


def qhost(letters):
    values = {"slots": 4, "slots_used": 0, "state_string": letters}
    queue = "".join(f"<queuevalue name='{key}'>{n}</queuevalue>" for key, n in values.items())
    return f"<qhost><host name='n1'><queue name='all.q'>{queue}</queue></host></qhost>"


@pytest.mark.parametrize(
    ("letters", "is_closed"), [("d", True), ("E", True), ("Dd", True), ("D", False), ("C", False)]
)
def test_grid_engines_calendar_is_a_plan(letters, is_closed):
    assert node_watch.is_closed(read(qhost(letters)).nodes[0]) == is_closed


@pytest.mark.parametrize(
    ("rule", "letters", "status"),
    [("node_drained", "", 0), ("node_drained", "d", 3), ("node_flapping", "", 3)],
)
def test_one_poll_says_when_it_cannot_tell(rule, letters, status):
    done = jobmond("alerts", "--rule", rule, "--input", "-", stdin=qhost(letters))
    assert done.returncode == status
