"""What the real frontend draws of a real gmetad's files, in an outage and with two senders."""

import csv
import html
import json
import re
import subprocess
import time

import pytest

from jobmond.toolkit.measures import CORES_TOTAL, measure_for
from tests.standins import FakeTorque
from tests.support import JOBMOND, environment, eventually, need
from tests.web import sites
from tests.web.browser import chromium
from tests.web.pictures import axis, column_edges, legend

pytestmark = [pytest.mark.live, pytest.mark.slow]

RED = 0xFF005ED5  # as a canvas holds it
PIXELS = """{
    const canvas = new OffscreenCanvas(e.naturalWidth, e.naturalHeight).getContext('2d');
    canvas.drawImage(e, 0, 0);
    const half = canvas.getImageData(0, 0, e.naturalWidth, e.naturalHeight / 2);
    return [...new Set(new Uint32Array(half.data.buffer))];
}"""


@pytest.fixture
def site():
    with sites.site(STEP="2") as running:
        with (running.folder / "etc/conf.php").open("a") as conf:
            conf.write("$conf['jobmond_wait_seconds'] = 0;\n")  # most tests send no whole poll
        yield running
        assert not running.our_warnings()


def column(site, report, label, since, until=None, cluster="lab"):
    """Of the graph's CSV. Each number is rounded, since gmetad's files hold averages."""
    period = f"cs={int(since)}" + (f"&ce={int(until)}" if until else "")
    graph = f"c={cluster}&g=jobmond_{report}_report"
    text = sites.get(f"{site.url}/graph.php?{graph}&{period}&csv=1")[1]
    rows = csv.DictReader(re.sub(" *([,\n])", r"\1", text.decode()).splitlines())
    cells = [row.get(label, "NaN") for row in rows]
    return [cell if cell == "NaN" else round(float(cell), 3) for cell in cells]


def colours(site, report, since):
    """Of the upper half of the picture, where there is no legend."""
    url = f"{site.url}/graph.php?c=lab&g=jobmond_{report}_report&cs={int(since)}&z=large"
    with chromium() as browser:
        browser.open(url, "img")
        return set(browser.each("img", PIXELS)[0])


def known(cells):
    return {cell for cell in cells if cell != "NaN"}


def test_an_outage_is_a_gap_and_a_queue_keeps_its_past(site, tmp_path):
    torque, began = FakeTorque(tmp_path), time.time()
    path = tmp_path / "jobmond.conf"
    path.write_text(f"BATCH_API: pbs\nBATCH_PATH: {torque.folder}\nBATCH_POLL_INTERVAL: 8\n")
    command = [*JOBMOND, "-c", path, "--target", site.gmond]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.DEVNULL) as daemon:
        try:
            site.enable()
            page = html.unescape(sites.get(f"{site.url}/?c=lab")[1].decode())
            assert "g=jobmond_torque_cores_report" in page
            [total] = eventually(lambda: known(column(site, "torque_cores", "Total", began)))
            [used] = eventually(lambda: known(column(site, "torque_queue_use", "batch", began)))
            torque.reply("qstat -x -t", exit=111)
            eventually(lambda: site.data()["backends"][0]["state"] == "failed")
            failed = time.time()
            time.sleep(14)  # gmond keeps the old figures for 8 s of these
        finally:
            daemon.terminate()
    eventually(lambda: site.data()["backends"][0]["state"] == "silent")
    silent = time.time()
    time.sleep(5)

    assert total > 0 and used > 0
    assert set(column(site, "torque_cores", "Total", failed + 3)) == {"NaN"}
    assert known(column(site, "torque_cores", "Total", began)) == {total}
    assert known(column(site, "torque_jobs", "Running", began)) == {7}
    assert known(column(site, "torque_queue_use", "batch", began)) == {used}
    assert known(column(site, "torque_health", "Good poll", failed + 3)) == {0}
    assert known(column(site, "torque_health", "Outage", failed + 3, failed + 12)) == {1}
    assert known(column(site, "torque_health", "Outage", silent)) == {1}
    assert 0 in column(site, "torque_health", "Outage", began, failed)
    assert RED in colours(site, "torque_health", failed + 3)
    picture = f"{site.url}/graph.php?c=lab&g=jobmond_torque_cores_report&cs={int(began)}&z=xlarge"
    assert sites.get(picture)[1].startswith(b"\x89PNG")
    assert legend(site, "torque_cores", began, "Avg")["Total"] == total


def test_a_second_sender_doubles_nothing_and_nodes_still_add_up(site):
    began = time.time()
    for host in ("head1", "head2"):
        site.send(host, {"jobmond_slurm_up": 1, "jobmond_slurm_cores_total": 64})
        site.send(host, {"jobmond_node_cores_busy": 3})
    site.enable()
    eventually(lambda: 6 in column(site, "node_efficiency", "Busy", began))
    site.enable()
    assert eventually(lambda: known(column(site, "slurm_cores", "Total", began))) == {64}
    on_the_host = f"{site.url}/graph.php?c=lab&h=head1&g=jobmond_slurm_cores_report&csv=1"
    eventually(lambda: b",64\n" in sites.get(f"{on_the_host}&cs={int(began)}")[1])


def test_a_grids_graph_does_not_dip_where_gmetad_left_the_cluster_out_for_a_moment(site):
    """These are the sums that a real gmetad stored after its cleanup, and then for two clusters."""
    site.send("head", {"jobmond_slurm_up": 1})
    site.enable()
    began = int(time.time()) // 15 * 15 - 300
    path = site.folder / "rrds/__SummaryInfo__/jobmond_slurm_jobs_running.rrd"
    sources = "DS:sum:GAUGE:120:U:U", "DS:num:GAUGE:120:U:U", "RRA:AVERAGE:0.5:1:1000"
    subprocess.run(["rrdtool", "create", path, f"-b{began}", "-s15", *sources], check=True)
    sums = enumerate(("2000:1", "1600:0.8", "2000:1", "5000:2", "5000:2"), 1)
    updates = [f"{began + 15 * step}:{values}" for step, values in sums]
    subprocess.run(["rrdtool", "update", path, *updates], check=True)
    assert known(column(site, "slurm_jobs", "Running", began, cluster="")) == {2000, 5000}


def test_cancelled_jobs_are_not_drawn_as_failed(site):
    began = time.time()
    counts = {"up": 1, "jobs_failed": 503, "jobs_cancelled": 500, "jobs_timeout": 1}
    site.send("head", {f"jobmond_slurm_{name}": count for name, count in counts.items()})
    site.enable()
    assert eventually(lambda: known(column(site, "slurm_jobs", "Cancelled", began))) == {500}
    assert eventually(
        lambda: known(column(site, "slurm_jobs", "Just failed", time.time() - 6))
    ) == {2}


# What each graph has to draw: by label, the figure that is sent and its value.
DETAILS = {
    "throughput": {
        "Completed": ("jobs_completed_per_minute", 7.5),
        "Failed": ("jobs_failed_per_minute", 2),
        "Timed out": ("jobs_timeout_per_minute", 0.5),
        "No memory": ("jobs_out_of_memory_per_minute", 0.25),
        "Node failed": ("jobs_node_failure_per_minute", 0.12),
        "Preempted": ("jobs_preempted_per_minute", 0.06),
        "Cancelled": ("jobs_cancelled_per_minute", 1),
        "Submitted": ("jobs_submitted_per_minute", 12),
        "Started": ("jobs_started_per_minute", 9),
    },
    "queue_room": {"2": ("queue_2_cores_free", 0), "big-mem": ("queue_big-mem_cores_free", 24)},
    "queue_size": {
        name: (measure_for("queue", name, CORES_TOTAL).name, 128)
        for name in ("all.q", "big-mem", "big_mem.q")
    },
    "queue_wait": {"big-mem": ("queue_big-mem_wait_longest_seconds", 318)},
    "account_use": {"bio": ("account_bio_cores_used", 30), "geo": ("account_geo_cores_used", 5)},
    "account_demand": {
        name: (f"account_{name}_cores_waiting", 64)
        for name in ("bio", "institute_for_further_work")
    },
    "gpu_use": {"a100": ("gpu_a100_gpus_used", 6), "h100": ("gpu_h100_gpus_used", 1)},
    "gpu_demand": {"h100": ("gpu_h100_gpus_waiting", 8)},
    "gpu_power": {"Held GPUs": ("gpu_watts", 1700)},
    "licence_use": {"matlab": ("licence_matlab_used", 19)},
    "alerts": {"Critical": ("alerts_critical", 1), "Warning": ("alerts_warning", 3)},
    "scheduler": {"Scheduling": ("cycle_seconds", 0.25), "Backfill": ("backfill_seconds", 11)},
    "backlog": {
        "Requests": ("server_threads", 4),
        "For nodes": ("agent_queue", 17),
        "Accounting": ("accounting_queue", 6000),
    },
}


def test_each_batch_backend_gets_the_details_that_it_sends(site):
    need("pdftotext")
    bundled = [
        name for name, declared in sites.SCHEMA["backends"].items() if declared["kind"] == "batch"
    ]
    figures = dict(figure for graph in DETAILS.values() for figure in graph.values())
    figures["jobs_failed_per_minute"] += 1.93  # the other outcomes are parts of it
    for backend in [*bundled, "myq"]:
        all_of_them = {**figures, "jobs_running": 1, "up": 1, "poll_seconds": 0.02}
        site.send(
            "head", {f"jobmond_{backend}_{name}": value for name, value in all_of_them.items()}
        )
    site.send("head", {"jobmond_plain_jobs_running": 1, "jobmond_plain_up": 1})
    site.enable()
    eventually(lambda: len(site.data()["backends"]) == len(bundled) + 2)
    site.enable()
    since = time.time()
    eventually(lambda: known(column(site, "plain_health", "Good poll", since)))

    view = json.loads((site.folder / "web/conf/view_jobmond-lab.json").read_text())
    shown = {item["graph"] for item in view["items"]}
    for subject, graph in DETAILS.items():
        assert f"jobmond_plain_{subject}_report" not in shown
        scale = 60 if subject == "queue_wait" else 1
        for backend in [*bundled, "myq"]:
            assert f"jobmond_{backend}_{subject}_report" in shown
            assert legend(site, f"{backend}_{subject}", since) == {
                label: value / scale for label, (_, value) in graph.items()
            }
    for subject, highest in (("queue_wait", 5.3), ("backlog", 6000), ("poll", 1)):
        labels = list(map(float, axis(site, f"myq_{subject}", since)))
        assert len(set(labels)) == len(labels) > 2 and highest <= max(labels) <= 2 * highest
    for size, columns in (("medium", 3), ("mobile", 2)):  # despite its long name
        assert len(column_edges(site, "myq_account_demand", since, size)) == columns
    assert legend(site, "myq_health", since) == {"Good poll": 1, "Outage": 0}
    assert RED not in colours(site, "myq_health", since)


def test_a_queues_graph_from_before_an_upgrade_is_still_drawn(site):
    since = time.time()
    site.send("head", {"jobmond_slurm_queue_long_cores_used": 9, "jobmond_slurm_up": 1})
    site.enable()
    path = site.root / "graph.d/jobmond_slurm_queue_use_report.json"
    earlier = {"backend": "slurm", "adds_up": False, "per_queue": "cores_used"}
    path.write_text(json.dumps({**json.loads(path.read_text()), "jobmond": earlier, "series": []}))
    assert eventually(lambda: known(column(site, "slurm_queue_use", "long", since))) == {9}
