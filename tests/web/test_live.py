"""A day at a site: real Slurm, the node backend, gmond, gmetad, Apache, sudo and Chromium."""

import csv
import subprocess

import pytest

from tests import labs
from tests.support import as_json, eventually
from tests.web import apache, figures, sites
from tests.web.browser import ENTER
from tests.web.reading import MARKUP, ROWS, cells, column, facts, ids

pytestmark = [pytest.mark.live, pytest.mark.slow]


def test_each_view_shows_a_real_slurm_to_the_web_servers_account(page, daemon, conf):
    # The ids must not be those of another lab's jobs, since all are on this one machine.
    extra = {"SLURM_LAB_EXTRA": f"FirstJobId={labs.free_ports(1) * 100}"}
    with sites.site(STEP="2") as site, apache.serving(site) as past, labs.slurm(**extra) as slurm:

        def poll(**settings):
            settings.update(HISTORY_FILE=past, VERDICTS=1, VERDICT_MIN_SECONDS=1)
            for backend in ("node", "slurm"):
                site.send_once("--backend", backend, env=slurm.env, **settings)

        def go(selector, until):
            page.click(selector)
            found = page.wait(until)
            assert not page.texts("img:not(figure img)")
            return found

        site.send("n1", {"load_one": 1, "cpu_num": 16, "proc_run": 1})
        idle = slurm.submit("-J", MARKUP, "-A", "stars", "-c16", "-wn1", "-t60")
        slurm.await_state(idle, "RUNNING")
        on_gpus = slurm.submit("-pgpu", "--gres=gpu:v100:2", "-t60")
        first, array = (slurm.submit("-c16", "-wn1", "-t9", *more) for more in ([], ["-a1-5"]))
        reason = f"{MARKUP} " + "the fan rattles; " * 12 + "ticket 4711"
        slurm.run("scontrol", "update", "NodeName=n2", "State=DRAIN", f"Reason={reason}")
        slurm.await_state(on_gpus, "RUNNING")
        poll()
        site.enable()
        eventually(lambda: any("verdict" in job for job in site.data()["jobs"]) or poll(), 90)

        page.open(f"{site.url}/?c=lab", "#jobmond-jobs")
        go("#jobmond-jobs", ROWS)
        page.open(site.page(refresh=1), ROWS)
        assert cells(page, ".queues")[0][:2] == ["batch", "16"]
        assert cells(page, ".users") == [["root", "17", "6"]]
        assert cells(page, ".accounts")[0] == ["stars", "16", "0"]
        assert go(".gpus a[href*='v100'][href*=running]", "a.job") == [on_gpus]
        go(".users a[href*=queued]", ROWS)
        assert (ids(page), column(page, "place")) == ([first, f"{array}_[1-5]"], ["1st", "2nd"])
        assert go("a[href*='state=out']", "td[data-column=note]") == [reason]
        assert column(page, "since") != [""]
        assert go("[data-view=waste]", "td .verdict")[0].startswith("idle job")
        assert column(page, "name")[0] == MARKUP
        go(f"a.job[href$='{idle}']", ".detail dt")

        slurm.run("scancel", first, array, idle)
        slurm.await_state(idle, "CANCELLED")
        poll()
        assert "cancelled" in page.wait(".post-mortem b")[0]
        poll(QUEUE="gpu")  # sooner than Slurm would forget the job
        eventually(lambda: site.job_count() == 1)
        page.call("/refresh")
        page.wait(".post-mortem")
        assert (page.texts(".detail h2 bdi"), facts(page)["Account"]) == ([MARKUP], "stars")
        eventually(lambda: page.each("figure img", "e.naturalWidth > 300") == [True])

        go("[data-view=history]", ROWS)
        page.press("/onerror" + ENTER)
        eventually(lambda: ids(page) == [idle])
        assert column(page, "name") == [MARKUP]
        go("[data-view=reports]", "iframe")
        with page.in_frame():
            assert page.wait(".tiles b")[0] == "2" and page.texts("svg rect")
        page.click("select[name=by] [value=account]")
        table = sites.get(page.each("a.csv", "e.href")[0])[1].decode()
        assert next(csv.DictReader(table.splitlines()))["name"] == "stars"

        page.click("select[name=then] [value=queue]")
        with page.in_frame():
            eventually(lambda: "By account and queue" in page.texts("h2"))
            assert ["stars", "batch"] in [row[:2] for row in cells(page, "table")]

        # On the node with two types of GPU, each figure still leads to its own jobs.
        on_a100 = slurm.submit("-pgpu", "-wg2", "--gres=gpu:a100:1", "-t60")
        slurm.submit("-pgpu", "--gres=gpu:a100:2", "-N2", "-t60")
        too_long = slurm.submit("-pgpu", "-c8", "-t3-0")
        slurm.await_state(on_a100, "RUNNING")
        eventually(lambda: "TimeLimit" in slurm.run("squeue", "-j", too_long, "-o%r"), 90)
        poll()
        eventually(lambda: site.data()["backends"][0]["figures"].get("jobs_unstartable"), 60)
        wrong, kinds = figures.wrong_figures(page, [site.page(), site.page(queue="gpu")])
        assert wrong == [] and {"GPU/Used", "Queue/Cores wanted"} <= kinds

        page.open(site.page(view="nodes", q="drained"), ".of-nodes td")
        assert go(".of-nodes td a", ".outages li bdi")[0].startswith(MARKUP)
        assert page.texts(".outages h3 bdi, .outages li b") == ["n2", "offline"]

        # Only the daemon keeps alerts.
        alone = {"BATCH_API": "slurm", "GANGLIA": 0, "STATE_DIRECTORY": site.folder}
        running = daemon("-c", conf(**alone, HISTORY_FILE=past), **slurm.env)
        eventually(lambda: as_json("alerts", "--since=1h", "--history", past)["alerts"], 90)
        running.process.terminate()
        running.process.wait(30)
        told = go("[data-view=alerts]", ".past-alerts bdi")
        assert any(text.startswith(f"n2 was drained or closed ({MARKUP}") for text in told)

        reading = subprocess.run(["cat", past], user=apache.WEB_ACCOUNT, capture_output=True)
        assert b"Permission denied" in reading.stderr and not site.our_warnings()
