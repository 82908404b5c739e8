"""What the real frontend draws of a real gmetad's files, in an outage and with two senders."""

import csv
import html
import re
import subprocess
import time

import pytest

from tests.standins import FakeTorque
from tests.support import JOBMOND, environment, eventually
from tests.web import sites


@pytest.fixture
def site():
    with sites.site(STEP="2") as running:
        yield running
        assert not running.our_warnings()


def column(site, report, label, since, until=None):
    """Of the graph's CSV. Each number is rounded, since gmetad's files hold averages."""
    period = f"cs={int(since)}" + (f"&ce={int(until)}" if until else "")
    text = sites.get(f"{site.url}/graph.php?c=lab&g=jobmond_{report}_report&{period}&csv=1")[1]
    rows = csv.DictReader(re.sub(" *([,\n])", r"\1", text.decode()).splitlines())
    cells = [row.get(label, "NaN") for row in rows]
    return [cell if cell == "NaN" else round(float(cell), 3) for cell in cells]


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
    time.sleep(5)

    assert total > 0 and used > 0
    assert set(column(site, "torque_cores", "Total", failed + 3)) == {"NaN"}
    assert known(column(site, "torque_cores", "Total", began)) == {total}
    assert known(column(site, "torque_jobs", "Running", began)) == {7}
    assert known(column(site, "torque_queue_use", "batch", began)) == {used}
    assert known(column(site, "torque_health", "Good poll", failed + 3)) == {0}
    picture = f"{site.url}/graph.php?c=lab&g=jobmond_torque_cores_report&cs={int(began)}&z=xlarge"
    assert sites.get(picture)[1].startswith(b"\x89PNG")
    legend = sites.get(f"{picture}&verbose=1")[1].decode(errors="replace")
    assert float(re.findall(r"Avg: *([\d.]+)", legend)[-1]) == total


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


def test_cancelled_jobs_are_not_drawn_as_failed(site):
    began = time.time()
    counts = {"up": 1, "jobs_failed": 503, "jobs_cancelled": 500, "jobs_timeout": 1}
    site.send("head", {f"jobmond_slurm_{name}": count for name, count in counts.items()})
    site.enable()
    assert eventually(lambda: known(column(site, "slurm_jobs", "Cancelled", began))) == {500}
    assert eventually(
        lambda: known(column(site, "slurm_jobs", "Just failed", time.time() - 6))
    ) == {2}
