"""Real Slurm, through the daemon, to a real gmond and to a real node_exporter and Prometheus."""

import contextlib
import json
import re
import subprocess
import time
from urllib.parse import urlencode

import pytest

from tests import labs
from tests.prometheus.test_rules import RULES
from tests.support import ROOT, eventually, need

pytestmark = [pytest.mark.live, pytest.mark.slow]
ACCOUNT = 'b"i\\o'
SAME = {  # Ganglia's name, the query, and the value that the jobs below give
    "jobs_running": ('jobmond_jobs{state="running"}', 2),
    "jobs_queued": ("sum(jobmond_jobs_queued)", 1),
    "jobs_held": ('jobmond_jobs{state="held"}', 1),
    "cores_used": ("sum(jobmond_queue_cores_used)", 3),
    "queue_gpu_cores_used": ('jobmond_queue_cores_used{queue="gpu"}', 1),
    "gpus_used": ("sum(jobmond_gpu_type_gpus_used)", 1),
    "nodes_total": ("sum(jobmond_nodes)", 6),
}


@contextlib.contextmanager
def prometheus(folder, textfiles):
    """It scrapes a node_exporter of its own each second. Yields a function that asks it."""
    need("prometheus", "prometheus-node-exporter")
    port = labs.free_ports(2)
    exporter = f"127.0.0.1:{port + 1}"
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    commands = [
        [
            *("prometheus-node-exporter", f"--web.listen-address={exporter}"),
            *("--collector.disable-defaults", "--collector.textfile"),
            f"--collector.textfile.directory={textfiles}",
        ],
        [
            *("prometheus", f"--web.listen-address=127.0.0.1:{port}"),
            *(f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"),
        ],
    ]

    def ask(query, **more):
        words = urlencode({"query": query, **more})
        reply = labs.fetch(port, f"GET /api/v1/query?{words} HTTP/1.0\r\n\r\n".encode()) or b""
        head, _, body = reply.partition(b"\r\n\r\n")
        if not head or b" 503 " in head[:20]:  # it is still starting
            return []
        return json.loads(body)["data"]["result"]

    with contextlib.ExitStack() as running:
        for command in commands:
            process = running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            running.callback(process.kill)
        yield ask


def test_the_figures_are_ganglias_an_outage_is_a_gap_and_a_rule_fires(
    gmond, conf, daemon, tmp_path
):
    textfiles = tmp_path / "textfiles"
    textfiles.mkdir()
    path = conf(
        GMOND_CONF=gmond.conf,
        PROMETHEUS_FILE=textfiles / "jobmond.prom",
        BATCH_API="slurm",
        BATCH_POLL_INTERVAL=2,
        BATCH_TIMEOUT=3,
        ALERT_WAIT_MINUTES=0,
    )
    with prometheus(tmp_path, textfiles) as ask, labs.slurm(SLURM_LAB_GHOSTS="2") as slurm:

        def value(query, **more):
            return next((float(row["value"][1]) for row in ask(query, **more)), None)

        def agree():
            sent = gmond.values()
            return all(
                value(query) == float(sent.get(f"jobmond_slurm_{name}", -1)) == expected
                for name, (query, expected) in SAME.items()
            )

        running = daemon("-c", path, **slurm.env)
        eventually(lambda: value("jobmond_jobs_submitted_total") == 0, 60)
        slurm.submit("-c2", "-w", "n1", "-A", ACCOUNT)
        slurm.submit("-c1", "-p", "gpu", "--gpus=1")
        slurm.submit("--exclusive", "-w", "n1")
        slurm.submit("--hold")
        eventually(agree, 60)
        eventually(lambda: value("jobmond_jobs_started_total") == 2)
        assert value("jobmond_jobs_submitted_total") == 4
        assert value(f"jobmond_account_cores_used{{account={json.dumps(ACCOUNT)}}}") == 2
        firing = 'ALERTS{alertname="JobmondClusterAlert",alertstate="firing",rule="long_wait"}'
        assert eventually(lambda: ask(firing))[0]["metric"]["severity"] == "warning"

        table = (ROOT / "docs/reference/prometheus.md").read_text()
        queries = re.findall(r"(?m)^\| .* \| `(.*)` \|$", table)
        assert len(queries) > 5 and all(ask(query.replace("\\|", "|")) for query in queries)

        with slurm.frozen():
            eventually(lambda: value("jobmond_up") == 0)
            outage = time.time()
            eventually(lambda: ask('ALERTS{alertname="JobmondPollsFail",alertstate="pending"}'))
        eventually(agree, 60)
        assert value("jobmond_cores_used", time=outage) is None
        assert value("jobmond_last_success_timestamp_seconds", time=outage) < outage

        running.process.terminate()
        eventually(lambda: value("jobmond_up") == 0 and not ask("jobmond_jobs"))
        assert value("max_over_time(node_textfile_scrape_error[10m])") == 0
        assert value("min_over_time(up[10m])") == 1
