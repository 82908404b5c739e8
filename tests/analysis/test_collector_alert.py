"""A collector that has stopped answering is an alert, and a hiccup or an absent one is not."""

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.backend import Accounting, Collector
from jobmond.errors import NotOffered, ReadError
from jobmond.model import Snapshot
from jobmond.polling import collectors
from jobmond.polling.poller import Poller
from jobmond.polling.sources.source import Live, Ping
from tests.standins import backend

ERRORS = {"x": ReadError("kim is refused"), "n": NotOffered("there is none")}


class Scripted(Collector):
    name, replies = "sdiag", iter("")

    def fetch(self):
        if error := ERRORS.get(next(self.replies)):
            raise error
        return ()

    def read(self, answers, now):
        return Snapshot()


class Database(Scripted, Accounting):
    name, ping = "sacct", Scripted.fetch


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(collectors, "PING_PAUSE_SECONDS", 0)


def follow(replies, kind=Scripted, source=Live, part="alerts", **settings):
    """That part of each poll, with a restart before each. At a "!", the scheduler is down too."""
    slurm, saved, found = backend("slurm", **settings), {}, []
    slurm.read = lambda *_: Snapshot([])
    for reply in replies:
        scheduler, collector, polled = Scripted(slurm), kind(slurm), Live(slurm)
        scheduler.replies = iter("x" if reply == "!" else "-")
        collector.replies = iter(reply.replace("!", "x"))
        slurm.fetch, polled.of_collectors = scheduler.fetch, [source(slurm, collector)]
        poller = Poller(polled, "", "wait")
        poller.restore_state(saved)
        try:
            found.append(getattr(Analyst(slurm).analyse(poller.read()), part))
        except ReadError:
            found.append(())
        saved = poller.save_state()
    return found


@pytest.mark.parametrize(
    ("replies", "settings", "alerts"),
    [
        ("-x-x-", {}, "....."),
        ("-xxx-", {}, "..!!."),
        ("nnn", {}, "..."),
        ("xxn", {}, ".!."),
        ("xxx", {"ALERT_COLLECTOR_FAILURES": 3}, "..!"),
        ("xxx", {"ALERT_RULES_OFF": "collector"}, "..."),
    ],
)
def test_failures_in_a_row(replies, settings, alerts):
    assert "".join("!" if found else "." for found in follow(replies, **settings)) == alerts


def test_a_poll_tells_a_collector_that_fails_from_one_that_is_absent():
    assert follow("-xn", part="answering") == [{"sdiag": True}, {"sdiag": False}, {}]


def test_failures_while_the_scheduler_was_down_do_not_add_up():
    assert not any(follow("x!!-"))
    slurm = backend("slurm")
    polled = Live(slurm)
    polled.of_collectors = [Live(slurm, Scripted(slurm))]
    poller = Poller(polled, "", "background")
    poller.restore_state({"sdiag": [2, "no answer"]})
    poller._collections[0].start_if_due = lambda: None
    assert poller.save_state()
    with pytest.raises(ReadError):
        poller.read()  # there is no squeue
    assert poller.save_state() == {}


def test_the_text_has_the_switch_and_a_cause_unless_names_are_hidden():
    [alert] = follow("xx")[-1]
    assert "(kim is refused)" in alert.text and alert.text.endswith("set SLURM_SDIAG : 0")
    [alert] = follow("xx", HIDE_OWNERS=1)[-1]
    assert "kim" not in alert.text


@pytest.mark.parametrize(("replies", "fires"), [("-", 0), ("x-", 0), ("n", 0), ("xx", 1)])
def test_a_single_poll_asks_accounting_again(replies, fires):
    [found] = follow([replies], Database, Ping)
    assert [alert.subject for alert in found] == ["accounting"] * fires
