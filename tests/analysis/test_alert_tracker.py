"""What opens, worsens and closes, over many polls."""

import json

import pytest

from jobmond.analysis.alert_tracker import SETTLE, TELL_IN_ALL, Tracker
from jobmond.analysis.alerts import Alert
from jobmond.analysis.poll import Poll
from jobmond.analysis.resumes import AWAIT_PING
from jobmond.config.alert_settings import RULE_NAMES
from jobmond.errors import ReadError
from jobmond.mail.alert_message import Message, merged
from jobmond.model import Node
from jobmond.toolkit import measures
from jobmond_slurm.nodes import to_node
from tests.standins import NOW

WELL = (Node("n1", "idle"),)
FAILED = Poll("slurm", 0, 0, error=ReadError("no controller"))


def a_poll(*alerts, nodes=WELL, **fields):
    return Poll("slurm", 0, 0, jobs=(), nodes=nodes, alerts=alerts, **fields)


class Watch:
    def __init__(self):
        self.tracker, self.time, self.kept, self.told = Tracker("slurm"), NOW, [], []

    def see(self, poll, times=1, rules=RULE_NAMES, is_telling=True):
        """The texts that are newly told."""
        before = len(self.told)
        for _ in range(times):
            self.time += 30
            changes = self.tracker.observe(poll._replace(time=self.time), rules, 30, is_telling)
            self.kept += changes.kept
            self.told += changes.told
        return [f"{event.event}: {event.headline}" for event in self.told[before:]]

    def restart(self, seconds):
        saved = json.dumps(self.tracker.save_state())
        self.tracker, self.time = Tracker("slurm"), self.time + seconds
        self.tracker.restore_state(json.loads(saved))


@pytest.fixture
def watch():
    return Watch()


@pytest.fixture
def down(analyse):
    def poll(*numbers, of=100, **fields):
        nodes = [Node(f"n{n}", "down", **fields) for n in numbers]
        return analyse([], nodes + [Node(f"n{n}", "idle") for n in {*range(of)} - {*numbers}])

    return poll


def test_an_alert_opens_and_closes_once_with_its_true_times(watch, down):
    assert watch.see(down(2, reason="PSU"), 50) == ["opened: 1 of 100 nodes is down: n2 (PSU)"]
    assert watch.see(down(), SETTLE - 1) == []
    assert watch.see(down(), 50) == ["closed: n2: back in service"]
    assert watch.kept == watch.told
    times = [(event.time, event.since, event.last_seen) for event in watch.kept]
    assert times == [(NOW + 30, NOW + 30, None), (NOW + 51 * 30, NOW + 30, None)]


def test_flapping_is_kept_once_and_told_only_as_a_node_that_keeps_going_out(watch, down):
    for _ in range(TELL_IN_ALL // 2 - 1):
        watch.see(down(2), 2)
        watch.see(down(), 3)
    watch.see(down(), SETTLE)
    assert [(event.rule, event.event) for event in watch.told] == [("node_flapping", "opened")]
    kept = [event.event for event in watch.kept if event.rule == "nodes_down"]
    assert kept == ["opened", "closed"]


@pytest.mark.parametrize(("polls", "events"), [(1, 2), (5, 2), (20, 4), (60, 6)])
def test_flapping_for_long_costs_a_few_messages(watch, down, polls, events):
    out, back = down(2), down()
    for _ in range(40):
        watch.see(out, polls)
        watch.see(back, polls)
    watch.see(back, 300)
    assert [event.event for event in watch.told] == ["opened", "closed"] * (events // 2)


def test_further_nodes_and_a_higher_level_are_told_and_a_ticking_text_is_not(watch, down):
    watch.see(down(1), 500)
    assert watch.see(down(1, 7), 9) == ["worsened: 2 of 100 nodes are down: n[1,7]; new: n7"]
    assert watch.see(down(7), SETTLE) == ["closed: n1: back in service"]
    other = Watch()
    for free in range(99, 1, -1):
        other.see(a_poll(Alert("history", "warning", "history", f"its disk has {free} MiB free")))
    other.see(a_poll(Alert("history", "critical", "history", "its disk has 9 KiB free")), 30)
    levels = [(event.event, event.level) for event in other.told]
    assert levels == [("opened", "warning"), ("worsened", "critical")]


@pytest.fixture
def slurm(analyse):
    """A poll of ten nodes. Those that are not named are idle."""
    fields = {
        "idle": {"StateComplete": "idle"},
        "drained": {"StateComplete": "idle+drain", "Reason": "ECC", "Timestamp": str(NOW - 9**6)},
        "down": {"StateComplete": "down", "Reason": "power", "Timestamp": str(NOW - 60)},
        "silent": {"StateComplete": "idle+not_responding"},
    }
    sizes = {"CPUsState": "0/8/0/8", "Gres": "(null)", "Memory": "1", "AllocMem": "0"}

    def poll(**states):
        rows = [{"NodeList": f"n{n}", **fields[states.get(f"n{n}", "idle")]} for n in range(10)]
        return analyse([], [to_node({**row, **sizes}) for row in rows])

    return poll


def kept_of_down(watch):
    return [(it.event, it.level, *it.nodes) for it in watch.kept if it.rule == "nodes_down"]


def test_nodes_that_await_their_ping_after_a_resume_did_not_go_down(watch, slurm):
    watch.see(slurm(n1="drained", n2="drained", n3="down"), 5)
    watch.see(slurm(n1="silent", n2="silent", n3="silent"), AWAIT_PING)
    assert watch.see(slurm(), SETTLE) == ["closed: n3: back in service"]
    assert kept_of_down(watch) == [("opened", "warning", "n3"), ("closed", "warning", "n3")]
    assert watch.kept[-1].last_seen is None


@pytest.mark.parametrize(("before", "delay"), [("drained", AWAIT_PING), ("idle", 0)])
def test_a_node_that_stays_silent_is_down(watch, slurm, before, delay):
    watch.see(slurm(n1=before))
    watch.see(slurm(n1="silent"), delay)
    assert kept_of_down(watch) == []
    watch.see(slurm(n1="silent"))
    assert kept_of_down(watch) == [("opened", "warning", "n1")]


def test_resuming_one_node_after_another_hides_no_failure(watch, slurm):
    states = {f"n{n}": "drained" for n in range(1, 9)}
    watch.see(slurm(**states))
    for polls, name in enumerate(list(states), 1):
        del states[name]
        watch.see(slurm(**states, **{name: "silent"}, n9="silent"))
        assert [event[2:] for event in kept_of_down(watch)] == [("n9",)] * (polls > AWAIT_PING)


def test_a_failed_poll_is_an_alert_and_closes_nothing(watch, down):
    watch.see(down(2), 3)
    assert watch.see(FAILED, 2) + watch.see(down(2)) == []
    assert watch.see(FAILED, 99) == ["opened: slurm cannot be polled: no controller"]
    assert watch.see(down(2), 99) == ["closed: slurm can be polled again"]


GPU = Alert("gpu_missing", "critical", "n1", "lost", ("n1",))
DOWN = Alert("nodes_down", "warning", "n1", "down", ("n1",))
DRAIN = Alert("node_drained", "warning", "n1", "drained", ("n1",))
FLAPS = Alert("node_flapping", "warning", "n1", "goes out", ("n1",))
HOLE = Alert("black_hole", "critical", "n1", "fails")
ACCOUNTING = Alert("collector", "warning", "accounting", "dead")


def with_node(state, **fields):
    return a_poll(nodes=(Node("n1", state, **fields),))


@pytest.mark.parametrize(
    ("alert", "after", "ending"),
    [
        (DOWN, a_poll(nodes=None), None),
        (DOWN, a_poll(nodes=()), None),
        (DOWN, with_node("unknown"), None),
        (DOWN, with_node("down"), None),  # too few for ALERT_NODES_DOWN
        (DOWN, a_poll(nodes=(Node("n2", "idle"),), skipped=1), None),
        (DOWN, a_poll(nodes=(Node("n2", "idle"),)), "n1: no longer listed by the scheduler"),
        (DOWN, with_node("down", drained=True), "n1: still down, but drained now"),
        (DOWN, with_node("offline"), "n1: no longer down, but offline"),
        (DRAIN, with_node("offline", drained=True), None),  # it has only grown old
        (DRAIN, with_node("down"), "n1: no longer drained, but down"),
        (DRAIN, with_node("idle"), "n1: back in service"),
        (GPU, a_poll(reporting_nodes={"n2": True}), None),
        (GPU, a_poll(reporting_nodes={"n1": False}), None),  # it says nothing of its GPUs
        (GPU, a_poll(reporting_nodes={"n1": True}), "n1: its GPUs answer again"),
        (GPU, with_node("down"), "n1: down now, so it takes no jobs; the fault may remain"),
        (FLAPS, a_poll(), "n1: no longer keeps going out"),
        (FLAPS, with_node("offline"), "n1: offline now, so it takes no jobs; the fault may remain"),
        (HOLE, a_poll(), "n1: no recent run of failed jobs; the fault may remain"),
        (ACCOUNTING, a_poll(answering={"accounting": False}), None),
        (ACCOUNTING, a_poll(answering={}), "accounting is turned off, or no longer there"),
        (ACCOUNTING, a_poll(answering={"accounting": True}), "accounting answers again"),
    ],
)
def test_a_rule_that_falls_silent_is_told_for_what_is_known(watch, alert, after, ending):
    watch.see(a_poll(alert), 3)
    assert watch.see(after, 50) == ([f"closed: {ending}"] if ending else [])


def test_a_struggle_is_not_over_while_its_figures_are_missing(watch):
    alert = Alert("scheduler", "warning", "slurm", "it has 300 threads")
    watch.see(a_poll(alert, figures={measures.THREADS: 300}), 3)
    assert watch.see(a_poll(), 50) == []
    assert len(watch.see(a_poll(figures={measures.THREADS: 3}), 50)) == 1


def test_a_restart_repeats_nothing_and_does_not_claim_to_have_seen_an_end(watch, down):
    watch.see(down(1, 2), 5)
    watch.restart(7200)
    assert watch.see(down(2), 50) == ["closed: n1: back in service"]
    assert watch.told[-1].sentence.endswith(
        "between 2027-01-15 08:02 and 2027-01-15 10:03, which jobmond could not watch)"
    )


def test_a_new_address_hears_what_is_open_and_of_a_rule_that_is_turned_off(watch, down):
    assert watch.see(down(2), 50, is_telling=False) == []
    assert watch.see(down(2)) == ["opened: 1 of 100 nodes is down: n2"]
    assert watch.see(down(2), 50, rules=()) == ["closed: n2: the rule nodes_down was turned off"]


def test_what_is_found_at_the_first_start_does_not_read_as_new(watch, analyse):
    weeks_ago = NOW - 21 * 86400
    nodes = [
        Node("n1", "down", reason="PSU", since=weeks_ago),
        Node("n2", "offline", drained=True, reason="ECC", since=weeks_ago),
        Node("n3", "offline", drained=True),
    ]
    told = watch.see(analyse([], nodes), 50)
    assert told == ["opened: 1 of 3 nodes is down: n1 (PSU; out for 21 days already)"]


def test_a_burst_reads_as_one_event_each_way(watch, down):
    for number in (1, 5, 50, 300, 301, 700, 999, 1000, 1000, 1000, 1000):
        watch.see(down(*range(number), of=3000, reason="Not responding"))
    [opening] = merged(watch.told)
    assert (opening.event, opening.time, len(opening.nodes)) == ("opened", NOW + 30, 1000)
    assert Message("lab", [opening]).subject == (
        "[lab] CRITICAL: 1000 of 3000 nodes are down: n[0-999] (Not responding)"
    )
    for number in (900, 100):
        watch.see(down(*range(number), of=3000))
    watch.see(down(of=3000), SETTLE)
    both = Message("lab", merged(watch.told))  # as after a mail server's outage
    assert both.subject == "[lab] Cleared: 1,000 nodes, n[0-999]: back in service (+1 more)"
