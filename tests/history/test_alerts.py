"""Past alerts in the history: listed, merged, salvaged and removed."""

import gzip
import json
import time

from jobmond.analysis.alert_events import Event
from jobmond.analysis.cluster import Capacity
from jobmond.history import alerts, coverage, file, retention, store
from jobmond.model import Run
from tests.released.releases import SECOND
from tests.running import Past
from tests.support import as_json, jobmond

DAY = 86400
THEN = 1_790_000_000
OPENED = Event(THEN, "slurm", "opened", "nodes_down", "warning", "n2", "n2 is down", ("n2",), THEN)
CLOSED = OPENED._replace(time=THEN + 600, event="closed", text="n2: back in service")
SILENT = Event(
    THEN + 900, "sge", "opened", "scheduler", "critical", "sge", "sge cannot be polled: kim"
)


def keep(past, *events, polls=(THEN, THEN + 900)):
    with file.writing(str(past.path)) as history, file.transaction(history):
        alerts.add(history, events)
        store.add_runs(
            history, "slurm", [Run("1", "completed", start_time=THEN, end_time=THEN + 1)]
        )
        for moment in polls:
            coverage.add_poll(history, "slurm", moment, Capacity(1, 1, 0, 0, 0), 3600)
    return past


def texts(past, *words):
    return [alert["text"] for alert in past.json("alerts", "--since=1990-01-01", *words)["alerts"]]


def test_they_are_listed_by_period_rule_and_backend(past):
    keep(past, OPENED, CLOSED, SILENT, OPENED)
    assert texts(past) == [OPENED.text, CLOSED.text, SILENT.text]
    assert texts(past, "--until", "2026-09-21T14:20") == [OPENED.text]
    assert texts(past, "--skip=nodes_down") == texts(past, "--backend=sge") == [SILENT.text]
    day = "--since", "2026-09-21", "--until", "2026-09-21T16:28:21", "--rule", "nodes_down"
    assert past.run("alerts", *day).stdout.splitlines() == [
        "TIME              EVENT   LEVEL    RULE        WHAT",
        "2026-09-21 14:13  opened  warning  nodes_down  n2 is down",
        "2026-09-21 14:23  closed  warning  nodes_down  n2: back in service (after 10 min)",
        "The history's first alert is of 2026-09-21 14:13.",
        "No poll succeeded for 2 h of that time.",
    ]


def test_an_earlier_releases_file_says_that_it_has_none(past):
    packed = SECOND.folder / "state" / "history.sqlite.gz"
    past.path.write_bytes(before := gzip.decompress(packed.read_bytes()))
    assert "It has none at all" in past.run("alerts", "--since", "1990-01-01").stdout
    assert past.path.read_bytes() == before


def test_an_undo_takes_back_only_what_its_import_alone_brought(past, tmp_path):
    keep(past, OPENED)
    past.run("import", keep(Past(tmp_path / "a"), OPENED, CLOSED, SILENT).path)
    past.run("import", keep(Past(tmp_path / "b"), CLOSED).path)
    assert texts(past) == [OPENED.text, CLOSED.text, SILENT.text]
    past.run("import", "--undo", 1)
    assert texts(past) == [OPENED.text, CLOSED.text]


def test_they_are_saved_from_a_damaged_file(past, tmp_path):
    damaged = keep(Past(tmp_path / "damaged"), OPENED, SILENT).path
    with damaged.open("r+b") as data:
        data.seek(100)
        data.write(b"\xff" * 3000)
    jobmond("import", damaged, "--history", past.path)
    assert texts(past) == [OPENED.text, SILENT.text]


def test_they_expire_and_obey_the_size(past):
    now = int(time.time())
    keep(past, OPENED._replace(time=now - 40 * DAY), CLOSED._replace(time=now), polls=())
    with file.writing(str(past.path)) as history:
        for moment in range(now - 4 * DAY, now, 3600):
            coverage.add_poll(history, "slurm", moment, Capacity(1, 1, 0, 0, 0), 3600)
        retention.expire(history, "slurm", 30, 0)
        retention.expire(history, "slurm", 30, 0)
        assert history.execute("SELECT event FROM alerts").fetchall() == [("closed",)]
        with file.transaction(history):
            alerts.add(
                history, [OPENED._replace(time=now - n, text="x" * 500) for n in range(5000)]
            )
        retention.tidy(history, now, 1 << 20)
        [(left, last)] = history.execute("SELECT count(*), max(time) FROM alerts")
    assert 0 < left < 2000 and last == now


def test_the_page_gets_no_commands_error(past):
    question = json.dumps({"ask": "alerts", "since": "1990-01-01"})
    done = keep(past, OPENED, SILENT).run("web-query", stdin=question)
    shown = [alert["text"] for alert in json.loads(done.stdout)["alerts"]]
    assert shown == ["sge cannot be polled", OPENED.text]


def test_what_is_open_in_the_demos_past_is_raised_now():
    demo = "alerts", "--demo", "--backend=slurm"
    kept, present = as_json(*demo, "--since=60d")["alerts"], as_json(*demo, status=2)["alerts"]
    closed = {(alert["rule"], alert["since"]) for alert in kept if alert["event"] == "closed"}
    still_open = {alert["rule"] for alert in kept if (alert["rule"], alert["since"]) not in closed}
    assert len(closed) > 2
    assert {"nodes_down", "black_hole"} <= still_open <= {alert["rule"] for alert in present}
