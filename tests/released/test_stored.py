"""What sites have stored with a release opens whole.

The second release wrote its folder `state`: two polls of each backend's demo, ten minutes apart,
the demo's last three days, three imported files, and a digest for one user. The third release took
over that folder, and imported one more file.

The fourth began a folder of its own, with HISTORY_DAYS at 60: a sample of the demo's past with its
outages and alerts, two imports, ten minutes of polls whose alerts were mailed, and a digest.
Its older runs are left only as totals.
"""

import base64
import csv
import gzip
import io
import json
import re
import shutil
import zlib

import pytest

from jobmond.analysis.alert_tracker import Tracker
from jobmond.daemon.telling import STATE_NAME, Teller
from jobmond.state import StateFolder
from tests.history.test_import import HEADING
from tests.released import frozen
from tests.released.golden import differences
from tests.released.releases import FIRST, FOURTH, THIRD, WITH_HISTORY
from tests.standins import TORQUE, server
from tests.support import FIXTURES, free_port

since_format_3 = pytest.mark.parametrize("release", [FOURTH])


@pytest.fixture(params=WITH_HISTORY)
def release(request):
    return request.param


@pytest.fixture
def folder(release, tmp_path):
    copy = shutil.copytree(release.folder / "state", tmp_path / "state")
    packed = copy / "history.sqlite.gz"
    (copy / "history.sqlite").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    return copy


@pytest.fixture
def site(conf, folder):
    """The flags for a host with that state, and without a scheduler."""
    return lambda **settings: ("-c", conf(STATE_DIRECTORY=folder, **settings))


def ask(site, **question):
    return json.loads(frozen.output("web-query", *site(), stdin=json.dumps(question)))


def runs_by_name(jobs):
    return {f"{job['backend']} {job['id']} {job['start_time']}": job for job in jobs}


def test_every_run_of_the_history(golden, release, site):
    runs = frozen.as_json("jobs", "--since", "2000-01-01", *site())["jobs"]
    assert len(runs_by_name(runs)) == len(runs) > 700
    columns = list(runs[0])
    golden("history-columns", dict.fromkeys(columns, True))
    pinned = json.loads((release.folder / "golden/history-columns.json").read_text())
    # Without the keys, which would be most of the file.
    rows = {name: [run[key] for key in pinned] for name, run in runs_by_name(runs).items()}
    golden("history-runs", rows)


def test_why_its_jobs_ended(golden, site):
    runs = frozen.as_json("jobs", "--since", "2000-01-01", *site())["jobs"]
    ids = {(run["backend"], run["outcome"], run["name"]): run["id"] for run in runs}.values()
    shown = frozen.as_json("jobs", *ids, *site(), PATH="")["jobs"]
    golden(
        "history-advice", {name: run["post_mortem"] for name, run in runs_by_name(shown).items()}
    )


@pytest.mark.parametrize("by", ["user", "account", "queue"])
def test_its_reports(golden, site, by):
    golden(f"report-{by}", frozen.as_json("report", "--by", by, *site()))


def test_a_reports_csv_keeps_each_column_in_its_place(golden, site):
    rows = csv.reader(io.StringIO(frozen.output("report", "--format", "csv", *site())))
    golden("report-csv", {number: dict(enumerate(row)) for number, row in enumerate(rows)})


def test_what_the_released_page_asks_of_it(golden, site):
    found = ask(site, ask="search", user="user01", state="completed", backend="slurm")
    waiting = {"job": "slurm:7", "state": "queued", "reason_class": "limit"}
    answers = {
        "search": found,
        "job": ask(site, ask="job", job=f"slurm:{found['runs'][0]['id']}"),
        "waiting": ask(site, ask="waiting", **waiting),
        "csv": ask(site, ask="csv", by="queue")["text"].splitlines()[1].split(",")[:5],
        "report": ask(site, ask="report")["text"].partition("\n")[0],
    }
    golden("web-query", answers)


def test_an_import_finds_its_runs_there(golden, site):
    result = frozen.as_json("import", FIXTURES / "sge/8.1.9/accounting", *site())
    assert result["files"][0].pop("file") and result.pop("history")
    assert result["files"][0]["new"] == 0
    golden("import", result)


@pytest.mark.parametrize("release", [THIRD, FOURTH])
def test_an_import_of_it_can_be_undone(golden, site):
    frozen.output("import", "--undo", "1", *site())
    golden("report-after-undo", frozen.as_json("report", *site()))


@since_format_3
@pytest.mark.parametrize("by", ["month", "qos,size"])
def test_its_sums_and_the_totals_of_removed_runs(golden, site, by):
    golden(f"report-{by.replace(',', '-')}", frozen.as_json("report", "--by", by, *site()))


@since_format_3
def test_a_removed_run_is_not_counted_again(site):
    start = frozen.NOW - 80 * 86400
    row = f"|user01|climate|batch|COMPLETED|{start}|{start}|{start + 3600}|01:00:00|4|cn01\n"
    removed, other = f"1{row}", f"9{row}"
    [told] = frozen.as_json("import", "-", *site(), stdin=HEADING + removed + other)["files"]
    assert (told["runs"], told["new"]) == (2, 1)


@since_format_3
@pytest.mark.parametrize("command, kept", [("nodes", "outages"), ("alerts", "alerts")])
def test_its_outages_and_alerts(golden, site, command, kept):
    result = frozen.as_json(command, "--since", "2000-01-01", *site())
    assert len(result[kept]) > 30
    golden(f"history-{kept}", result)


@since_format_3
def test_the_alerts_that_were_told_stay_open(golden, folder):
    teller, still_open = Teller(), {}
    assert StateFolder(str(folder)).restore(STATE_NAME, {"alerts": teller}) == []
    for backend, cases in teller.save_state()["backends"].items():
        tracker = Tracker(backend)
        tracker.restore_state(cases)
        still_open[backend] = [alert._asdict() for alert in tracker.still_open()]
    assert still_open["slurm"]
    golden("told-alerts", still_open)


def test_a_user_who_was_told_is_not_told_again(golden, site, folder):
    [told] = json.loads((folder / "notified.json").read_text())["told"]
    done = frozen.run("notify", "--format", "json", *site())
    digests = {digest["user"]: digest for digest in json.loads(done.stdout)["digests"]}
    assert f"{told} was told" in done.stderr and told not in digests
    golden("digests", digests)


def test_a_queue_keeps_its_graph_and_gmonds_names_stay_counted(site, folder, torque):
    def held():
        packed = json.loads((folder / "torque.json").read_text())["ganglia"]
        return json.loads(zlib.decompress(base64.b64decode(packed))).keys()

    before = held()
    torque.reply("qstat -x -t", TORQUE / "empty.qstat-x-t.xml")
    torque.reply("pbsnodes -x", "<Data></Data>")
    flags = site(BATCH_API="torque", BATCH_PATH=torque.folder, HISTORY=0)
    assert frozen.dry_run(*flags)["jobmond_torque_queue_gpu_jobs_queued"]["value"] == 0
    done = frozen.run("--once", *flags, "--target", f"127.0.0.1:{free_port()}")
    assert re.fullmatch(r"jobmond: nothing listens .*\n", done.stderr)
    assert len(before) > 20 and held() >= before


def test_a_nodes_totals_go_on(site, machine):
    """The release saw job 22 with a step that used 70 s, and one that had used 5 s."""
    machine.step(10, "22.batch")
    machine.process(11, parent=10, cpu=6)
    machine.wait(60)
    sent = frozen.dry_run(*site(BATCH_API="node", NODE_PROC_ROOT=machine.proc))
    assert (sent["job node 22"]["cpu_seconds"], sent["problems"]) == (76, [])


def test_work_queues_rates_go_on(site):
    """The release saw 10 workers that had joined, a minute earlier."""
    record = {"type": "wq_master", "port": 1, "lastheardfrom": frozen.NOW, "workers_joined": 14}
    with server(lambda _: b"HTTP/1.0 200 OK\n\n" + json.dumps([record]).encode()) as catalog:
        sent = frozen.dry_run(*site(BATCH_API="workqueue", WORKQUEUE_CATALOG=catalog))
    assert sent["jobmond_workqueue_workers_joined_per_minute"]["value"] == 4


def test_a_topology_report_opens_whole():
    path = FIRST.folder / "topology-1.json"
    opened = frozen.as_json("topology", path)
    stored = json.loads(path.read_text())
    assert len(stored["nodes"][0]["processes"]) > 2
    assert list(differences({**stored, "version": opened["version"]}, opened)) == []
