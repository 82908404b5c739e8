"""Chromium on the real frontend, fed by jobmond through a real gmond and gmetad."""

import json
import os
import signal
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from jobmond.model import Job, Node
from tests.standins import plugin
from tests.support import eventually
from tests.web import sites
from tests.web.browser import ENTER, ESCAPE, RIGHT
from tests.web.reading import MARKUP, ROWS, column, facts, ids, query

pytestmark = [pytest.mark.live, pytest.mark.slow]

# Whether a graph, right of its legend's keys, has a pixel of our blues, orange, pink or grey.
FILLED = """{
    const canvas = new OffscreenCanvas(400, 300).getContext('2d');
    canvas.drawImage(e, 0, 0);
    const pixels = new Uint32Array(canvas.getImageData(80, 0, 320, 300).data.buffer);
    const colours = [0xffb27200, 0xffe9b456, 0xff009fe6, 0xffa779cc, 0xffd9d4d0];
    return colours.some(abgr => pixels.includes(abgr));
}"""


def series_with_data(url):
    """The last value of each series of a graph, as rrdtool exports it."""
    status, body = sites.get(f"{url}&json=1")
    return {
        graph["metric_name"].strip(): known[-1]
        for graph in (json.loads(body) if status == 200 else [])
        if (known := [value for value, _ in graph.get("datapoints", []) if value != "NaN"])
    }


def test_the_cluster_page_keeps_the_sites_template_and_leads_to_the_jobs(site, page):
    page.open(f"{site.url}/?c=lab", "#own-footer")
    assert page.texts("#own-extra") == ["lab"]
    graphs = page.each("#optional_graphs img[src*=jobmond_]", "e.naturalWidth")
    assert len(graphs) == 8 + 8 + 4 + 1 and all(graphs)
    page.click("#jobmond-jobs")
    assert page.wait(".who a") == ["Slurm", "Torque/PBS", "Work Queue"]
    page.click("header .button")
    page.wait("img[src*=queue_use]")


def test_each_graph_of_the_dashboard_draws_each_of_its_series(site, page, demo):
    for backend in ("slurm", "torque"):
        site.send("head", sites.rates(backend))
    for backend in ("slurm", "torque", "workqueue"):  # the demo's may be too short to be seen
        site.send("head", {f"jobmond_{backend}_poll_seconds": 0.5})
    since = int(time.time()) - 20
    last = f"{site.url}/graph.php?c=lab&g=jobmond_workqueue_poll_report&cs={since}"
    eventually(lambda: series_with_data(last), 60)
    page.open(f"{site.url}/?tab=v&vn=jobmond-lab&cs={since}", "img[src*=queue_use]")
    graphs = "img[src*='graph.php']"
    eventually(lambda: all(page.each(graphs, "e.complete")), 60)
    drawn = {}
    for url in page.each(graphs, "e.src"):
        asked = dict(parse_qsl(urlsplit(url).query))
        drawn[asked["g"]] = eventually(lambda url=url: series_with_data(url))
    for name, shown in drawn.items():
        report = json.loads((site.root / f"graph.d/{name}.json").read_text())
        labels = [series["label"] for series in report["series"]]
        each = report["jobmond"].get("each") or {}
        # Its PHP adds these.
        labels = list(filter(None, [each.get("whole"), *labels, each.get("rest")]))
        if name.endswith("_health_report"):
            labels.insert(1, "Outage")
        if name in ("jobmond_torque_jobs_report", "jobmond_torque_throughput_report"):
            labels.remove("Preempted")  # Torque does not tell, so nothing is sent
        assert list(shown) == labels != []
    assert len(drawn) == 25 + 18 + 6 + 1  # Slurm's, Torque's, Work Queue's and the nodes'
    assert drawn["jobmond_slurm_queue_use_report"] == {
        queue: demo["value"][f"jobmond_slurm_queue_{queue}_cores_used"]
        for queue in ("batch", "gpu", "long", "short")
    } | {"all others": 0}
    page.open(f"{site.url}/?tab=v&vn=jobmond-lab&cs={since}", "img[src*=queue_use]")
    eventually(lambda: all(page.each(graphs, "e.complete")), 60)
    assert [name for name, filled in zip(drawn, page.each(graphs, FILLED)) if not filled] == []


def test_the_summary_is_jobmonds_own_figures(site, page, demo):
    page.open(f"{site.url}/jobmond/", ROWS)  # the only cluster needs no choosing
    figures = ("jobs_running", "jobs_queued", "cores_used", "gpus_used")
    expected = [f"{demo['value'][f'jobmond_slurm_{name}']:,}" for name in figures]
    assert page.texts("[data-backend=slurm] .tile b")[:4] == expected
    assert all(age.startswith("polled ") for age in page.texts(".age"))
    page.click("[data-backend=slurm] a[href*=verdict]")
    assert len(page.texts("td .verdict")) == demo["value"]["jobmond_slurm_jobs_wasteful"]
    page.click("[data-view=jobs]")
    page.click(".reasons a[href*=dependency]")
    assert (
        column(page, "note") == ["Dependency"] * demo["value"]["jobmond_slurm_waiting_dependency"]
    )


def test_filters_narrow_the_table_and_live_in_the_url(site, page, demo):
    page.open(site.page(), ROWS)
    first = ids(page)
    page.click(".pages a:last-child")
    assert sorted(first + ids(page)) == sorted(job["id"] for job in demo["jobs"])
    left = demo["jobs"]
    choices = {"backend": "slurm", "state": "running", "queue": "batch", "user": "user06"}
    for name, value in choices.items():
        page.click(f"select[name={name}] option[value={value}]")
        narrower = [job for job in left if job[name.replace("user", "owner")] == value]
        assert 0 < len(narrower) < len(left)
        left = narrower
        assert len(ids(page)) == min(len(left), 100)
    assert query(page) == {"c": "lab", **choices}
    page.open(site.page(**choices), ROWS)
    assert ids(page) == [job["id"] for job in left]
    assert page.each("select[name=user]", "e.value") == ["user06"]
    page.click(".chips a")
    assert len(ids(page)) == 100
    page.run("history.back()")
    eventually(lambda: len(ids(page)) == len(left))


def test_columns_sort_by_value_with_unknown_last(site, page):
    page.open(site.page(backend="torque"), ROWS)
    for descending in (True, False):
        page.click("th a[href$=cpu]")
        cells = column(page, "cpu")
        known = sorted((int(cell[:-1]) for cell in cells if cell.endswith("%")), reverse=descending)
        assert 0 < len(known) < len(cells)
        assert cells[: len(known)] == [f"{percent}%" for percent in known]


def test_a_job_lights_its_nodes_and_shows_their_graphs(site, page, demo):
    (job,) = [job for job in demo["jobs"] if job["name"] == "openfoam-mesh"]
    page.open(site.page(q="OPENFOAM cn12", refresh=3600), ROWS)
    page.click("td[data-column=name]")
    assert page.texts(".node.lit") == job["hosts"] == ["cn11", "cn12", "cn13"]
    assert page.texts(".detail .verdict") == ["unused node: 2 of 3 nodes idle"]
    shown = facts(page)
    assert (shown["Cores"], shown["Memory"], shown["CPU efficiency"]) == ("96", "48 GiB", "32%")
    assert shown["Ran"].endswith(" of 1d")
    assert page.texts("figcaption .note") == [" (not a Ganglia host)"]
    eventually(lambda: page.each("figure img", "e.naturalWidth > 300") == [True, True])
    graph = page.each("figure img", "e.src")[0]
    asked = dict(parse_qsl(urlsplit(graph).query))
    assert -int(asked["jr"]) == pytest.approx(time.time() - job["start_time"], abs=300)
    assert eventually(lambda: series_with_data(f"{graph}&jr=-60"))["1-min"] == 30
    page.click("figure a")
    page.wait(f"img[src*='h=cn11.example.org'][src*='jr={asked['jr']}']")


def test_an_ended_jobs_graphs_end_with_it(site, page):
    page.open(site.page(backend="slurm", state="completed"), ROWS)
    page.click("a.job")
    shown = site.data()["jobs"]
    (job,) = [job for job in shown if f"slurm:{job['key']}" == query(page)["job"]]
    page.click("a[href$='report=mem']")
    (graph,) = page.each("figure img", "e.src")
    asked = dict(parse_qsl(urlsplit(graph).query))
    assert (asked["h"], asked["g"]) == ("cn01.example.org", "mem_report")
    assert (int(asked["cs"]), int(asked["ce"])) == (job["start_timestamp"], job["end_timestamp"])
    eventually(lambda: page.each("figure img", "e.naturalWidth")[0])
    page.click("figure a")
    page.wait(f"img[src*='h=cn01.example.org'][src*='cs={asked['cs']}']")


def test_a_manager_shows_its_tasks_and_categories(site, page):
    page.open(site.page(backend="workqueue"), ROWS)
    page.click("a.job")
    assert page.texts(".categories td:first-child") == ["process", "merge"]
    assert facts(page)["Busy"] == "37 of 40"


def test_the_keyboard_searches_and_chooses_a_job_and_a_node(site, page, demo):
    page.open(site.page(), ROWS)
    page.press("/lammps")
    assert column(page, "name") == ["lammps-melt"]
    page.run("document.querySelector('a.job').focus()")
    page.press(ENTER)
    assert page.texts(".detail:focus bdi") == ["lammps-melt"]
    page.press(ESCAPE)
    assert page.texts("a.job:focus") and "job" not in query(page)
    page.run("document.querySelector('a.node[tabindex=\"0\"]').focus()")
    page.press(RIGHT * 7 + ENTER)
    assert query(page) == {"c": "lab", "node": "cn08"}
    assert ids(page) == [job["id"] for job in demo["jobs"] if "cn08" in job["hosts"]] != []


def test_markup_in_the_url_is_text(site, page):
    names = ("q", "user", "queue", "state", "backend", "node", "reason", "job", "page", "refresh")
    more = ("account", "gpu", "all", "run", "since", "until", "month", "by")
    choices = {**dict.fromkeys([*names, *more], MARKUP), "sort": "constructor"}
    for view in ("nodes", "history"):
        page.open(site.page(**choices, view=view), ".empty")
        eventually(lambda: not page.texts("[aria-busy]"))
        assert MARKUP in page.texts(".chips")[0] and not page.texts("img")
    page.open(site.page(**choices, view="reports"), "iframe")
    with page.in_frame():
        assert "<img src=x" in page.wait("p")[0] and not page.texts("img")
    page.open(site.page(**choices, view=MARKUP, verdict=MARKUP), ".empty")
    assert MARKUP in page.texts(".detail h2")[0] and MARKUP in page.texts(".chips")[0]
    assert not page.texts("img")
    page.open(site.page(c=MARKUP), "[role=alert]:not([hidden])")
    assert MARKUP in page.texts("[role=alert]")[0] and not page.texts("img")


def test_a_slow_poll_takes_no_row_away_and_no_focus(site, page, demo):
    page.open(site.page(refresh=1, backend="slurm", state="running"), ROWS)
    page.run(
        """document.querySelector('a.job').focus();
        window.removed = 0;
        const rows = document.querySelector('.jobs tbody');
        window.intact = () => rows.isConnected && !removed;
        new MutationObserver(() => removed++).observe(rows, {childList: true});"""
    )
    before = {job["reported"] for job in site.data()["jobs"]}
    site.send_once("--demo", SEND_RATE=100)  # takes several of gmetad's polls
    eventually(lambda: not before & {job["reported"] for job in site.data()["jobs"]}, 60)
    read = page.texts("header .note")
    eventually(lambda: page.texts("header .note") != read)
    assert page.run("return intact()") and page.texts("a.job:focus")


def test_markup_and_each_kind_of_trouble_look_different(page, tmp_path):
    def status():
        return page.texts(".status")

    now = int(time.time())
    running = Job("1", "running", MARKUP, "me", "q", 1, 1, 4, start_time=now, hosts=("n1",))
    nodes = [Node("n1", "idle", 4, 0)]
    with sites.site(STEP="2") as site:
        site.send_slurm([running], nodes)
        site.enable()
        # No jobmond sends this, and it breaks the frontend's own pages.
        raw = f"status=R reported={now + 9} name=<img/src=x>& nodes=<img> verdict=<img>"
        gmetric = ["gmetric", "-c", site.folder / "gmond.conf", "-t", "string"]
        subprocess.run([*gmetric, "-n", "jobmond_slurm_job_0_2", "-v", raw], check=True)
        page.open(site.page(refresh=1, job="slurm:2"), ".detail bdi")
        eventually(lambda: column(page, "name") == [MARKUP, "<img/src=x>&"])
        assert status() == ["live"] and not page.texts("img")

        subprocess.run([*gmetric, "-n", "jobmond_slurm_job_0_2", "-v", "junk"], check=True)
        site.send_slurm([running._replace(state="completed", end_time=now)], nodes)
        eventually(lambda: status() == ["idle"] and column(page, "state") == ["completed"])
        eventually(lambda: "1 broken record left out." in page.texts(".remark"))

        for command in ("squeue", "sinfo", "scontrol"):
            (tmp_path / command).symlink_to("/bin/false")
        site.send_once("--backend", "slurm", status=1, BATCH_PATH=tmp_path)
        eventually(lambda: status() == ["poll failed"])
        assert not page.texts(".tile")

        site.send_slurm([running], nodes, BATCH_POLL_INTERVAL=2)
        eventually(lambda: status() == ["silent"] and not page.texts(ROWS))
        gone = time.time()
        time.sleep(5)  # two more readings of gmetad's, which must not move the time on
        [slurm] = site.data()["backends"]
        assert slurm["polled"] is None and now <= slurm["last_stored"] <= gone + 2
        page.open(site.page(refresh=1), ".trouble")  # by someone who has not seen the last poll
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(slurm["last_stored"]))
        assert f"unknown since {since}" in page.texts(".trouble")[0]

        os.kill(int((site.folder / "gmetad.pid").read_text()), signal.SIGKILL)
        eventually(lambda: "gmetad does not answer" in page.texts("[role=alert]")[0])
        assert page.texts("main.stale") and not site.our_warnings()


def test_a_sites_own_backend_has_its_title_its_graphs_and_its_details(page, tmp_path):
    plugin(
        tmp_path,
        "myq",
        """
        class MyQueue(Backend):
            title = "My Queue's"
            def fetch(self):
                return []
            def read(self, answers, now):
                details = (("gpu_model", "a100"), ("note", "<b>é</b> 007"))
                job = Job("1", "running", queue="main", cores=4, details=details)
                return Snapshot([job], figures={Measure("licence_server_up", "", "Licences"): 0})
        """,
    )
    with sites.site(STEP="2") as site:
        since = int(time.time())
        site.send_once("--backend", "myq", PLUGIN_PATH=tmp_path)
        site.enable()
        page.open(site.page(job="myq:1"), ".detail dt")
        assert (page.texts(".who a"), page.texts(".status")) == (["My Queue_s"], ["live"])
        assert (facts(page)["gpu model"], facts(page)["note"]) == ("a100", "<b>é</b> 007")
        page.open(f"{site.url}/?c=lab", "#jobmond-jobs")
        shown = page.each("#optional_graphs img[src*=jobmond_]", "e.src")
        graphs = [dict(parse_qsl(urlsplit(url).query))["g"] for url in shown]
        assert graphs == [
            f"jobmond_myq_{name}_report" for name in ("jobs", "cores", "reasons", "wait")
        ]
        cores = f"{site.url}/graph.php?c=lab&g=jobmond_myq_cores_report&cs={since - 20}"
        assert eventually(lambda: series_with_data(cores), 60)["Used"] == 4
        assert not site.our_warnings()
