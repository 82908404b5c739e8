"""A real gmetad passes its first cleanup, after 180 s, while hundreds of records expire."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import labs
from tests.standins import plugin, server
from tests.support import as_process, eventually
from tests.web import sites

pytestmark = [pytest.mark.live, pytest.mark.slow]

CLEANUP_SECONDS = 180
LONG, SHORT = 200, 100  # jobs; the short ones are others at each poll
CHURN = f"""
    class Churn(Backend):
        def fetch(self): return []
        def read(self, answers, now):
            ids = [f"short{{int(now)}}.{{number}}" for number in range({SHORT})]
            ids += [f"long{{number}}" for number in range({LONG})]
            jobs = [Job(name, "running", cores=1, start_time=1_700_000_000) for name in ids]
            return Snapshot(jobs, [Node("n1", "mixed", 400, len(jobs))])
"""
# Notes all that the page shows, however briefly.
WATCH = """
    window.shown = new Set();
    const texts = () => [...document.querySelectorAll('.status, .count, .remark, .notice')];
    const note = () => shown.add(texts().map((e) => e.textContent).filter(Boolean).join('; '));
    const changes = {subtree: true, childList: true, characterData: true};
    new MutationObserver(note).observe(document, changes);
    note();
"""


def test_no_reader_loses_a_job_or_alarms(page, daemon, past, tmp_path):
    may_read, gmond_port = threading.Event(), []

    def from_gmond(_):
        """Puts off one reading, as if the cleanup had fallen at the start of gmetad's interval."""
        may_read.wait(30)
        return labs.fetch(gmond_port[0])

    with (
        server(from_gmond, asks=False) as source,
        sites.site(STEP="5", SOURCE=source) as site,
        ThreadPoolExecutor(8) as pool,
    ):
        started = (site.folder / "gmetad.pid").stat().st_mtime
        gmond_port.append(int(site.gmond.split(":")[1]))
        may_read.set()

        def settings(name, **more):
            lines = {"GMOND_CONF": site.folder / "gmond.conf", "PLUGIN_PATH": tmp_path, **more}
            (tmp_path / name).write_text("".join(f"{k}: {v}\n" for k, v in lines.items()))
            return "-c", tmp_path / name

        def in_gmetad():
            return labs.fetch(int(site.gmetad.split(":")[1]), b"/lab\n").count(b"_job_0_long")

        def command(*words):
            done = as_process(*words, "--from-ganglia", *user, XDG_RUNTIME_DIR=str(tmp_path))
            assert (done.returncode, done.stderr) == (0, ""), done.stdout
            return done.stdout

        plugin(tmp_path, "churn", CHURN)
        head = settings("head", BATCH_API="churn", BATCH_POLL_INTERVAL=20, SEND_RATE=2000)
        daemon(*head, "--target", site.gmond)
        user = settings("user", GMETAD=site.gmetad, GANGLIA_COPY=tmp_path / "none")
        eventually(lambda: in_gmetad() == LONG, 60)
        site.enable()
        enabled = sites.jobmond_web("enable", "--root", site.root).stdout

        time.sleep(max(started + CLEANUP_SECONDS - 25 - time.time(), 0))
        copy = {"GANGLIA_COPY": tmp_path / "copy", "HISTORY_FILE": past.path}
        login = settings("login", GMETAD=site.gmetad, BATCH_POLL_INTERVAL=2, **copy)
        relay = daemon("--from-ganglia", *login)
        page.open(site.page(refresh=1), ".count")
        page.run(WATCH)
        eventually(past.runs)

        time.sleep(max(started + CLEANUP_SECONDS - 2 - time.time(), 0))
        may_read.clear()
        eventually(lambda: in_gmetad() < LONG, 15)  # the fault is real
        jobs = pool.submit(command, "jobs", "--format=json")
        alerts = pool.submit(command, "alerts")
        loaded = pool.submit(site.data)
        enabling = pool.submit(sites.jobmond_web, "enable", "--root", site.root)
        time.sleep(5)
        assert in_gmetad() < LONG
        may_read.set()

        for listed in json.loads(jobs.result()), loaded.result():
            assert [job["state"] for job in listed["jobs"]].count("running") >= LONG + SHORT
        assert alerts.result().startswith("jobmond OK")
        assert [feed["is_whole"] for feed in loaded.result()["backends"]] == [True]
        assert enabling.result().stdout == enabled
        time.sleep(5)
        for shown in page.run("return [...shown]"):
            status, rows = shown.split("; ")
            assert status == "live" and int(rows.split()[0]) >= LONG + SHORT, shown
        long = [run for run in past.runs() if run["id"].startswith("long")]
        assert [run["state"] for run in long] == ["running"] * LONG
        assert "Ganglia has" not in relay.log and "fail" not in relay.log, relay.log
        assert not site.our_warnings()
