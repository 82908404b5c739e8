"""What programs read from jobmond, and what sites have stored with it."""

import csv
import io
import json

import pytest

from tests.released import frozen
from tests.released.conftest import INPUTS
from tests.released.golden import differences
from tests.standins import TORQUE
from tests.support import FIXTURES

SAVED = {
    "slurm": [FIXTURES / f"slurm/22.05/{name}-O-token.txt" for name in ("squeue", "sinfo-N")],
    "torque": [TORQUE / "busy.qstat-x-t.xml", TORQUE / "busy.pbsnodes-x.xml"],
    "pbspro": [FIXTURES / "pbspro/qstat-f.txt", FIXTURES / "pbspro/pbsnodes-a.txt"],
    "workqueue": [FIXTURES / "workqueue/ndcctools-7.16.4/catalog-query.json"],
    "node": [INPUTS / "node-survey.json"],
    "recording-1": [FIXTURES / "recording-1"],
}
LATER_DEMO_JOBS = {"dft-scan", "parse-logs", "finetune-model", "render-frames"}
WASTEFUL = ("jobs", "--demo", "--wasteful", "--format")


def inputs(case):
    return [word for path in SAVED[case] for word in ("--input", path)]


@pytest.mark.parametrize("case", SAVED)
def test_a_dry_runs_json(golden, conf, case):
    golden(f"dry-run-{case}", frozen.dry_run("-c", conf(), *inputs(case)))


@pytest.mark.parametrize("case", ["slurm", "torque", "workqueue", "node"])
def test_gmetric_lines(golden, conf, case):
    golden(f"gmetric-{case}", frozen.gmetric_lines("-c", conf(), *inputs(case)))


def test_verdicts_in_records_and_graphs(golden):
    sent = frozen.dry_run("--demo", "--backend", "slurm")
    figures = ("_measured", "_busy", "_idle_allocated", "_efficiency_percent", "_wasteful")
    kept = [name for name, one in sent.items() if name.endswith(figures) or "'verdict" in str(one)]
    golden("verdicts", {name: sent[name] for name in kept})


def test_the_json_of_jobs(golden):
    result = json.loads(frozen.output(*WASTEFUL, "json"))
    jobs = [job for job in result["jobs"] if job["name"] not in LATER_DEMO_JOBS]
    golden("jobs", {"problems": result["problems"], **dict(enumerate(jobs))})


def test_the_csv_keeps_each_column_in_its_place(golden):
    rows = csv.reader(io.StringIO(frozen.output(*WASTEFUL, "csv")))
    rows = [row for row in rows if row[2] not in LATER_DEMO_JOBS]
    golden("csv", {number: dict(enumerate(row)) for number, row in enumerate(rows)})


def test_the_json_of_a_request(golden):
    request = "2:ppn=4:gpus=1:shared:fast+node07:mics=2"
    golden("request", json.loads(frozen.output("request", request, "--format", "json")))


def test_a_topology_report_opens_whole():
    path = INPUTS / "topology-1.json"
    opened = json.loads(frozen.output("topology", path, "--format", "json"))
    stored = json.loads(path.read_text())
    assert len(stored["nodes"][0]["processes"]) > 2
    assert list(differences({**stored, "version": opened["version"]}, opened)) == []


def test_the_json_of_scaling(golden):
    paths = [INPUTS / name for name in ("topology-1.json", "topology-1-serial.json")]
    golden("scaling", json.loads(frozen.output("scaling", *paths, "--format", "json")))


def test_an_addition_passes_and_a_loss_or_a_change_does_not():
    released = {"job": {"cores": 4, "gpus": None, "hosts": ["a"]}}

    def kinds(**job):
        return [kind for kind, _ in differences(released, {"job": job, "more": 1})]

    assert kinds(cores=4, gpus=None, hosts=["a"], watts=3) == []
    assert kinds(cores=4, hosts=["a"]) == ["lost"]
    assert kinds(cores="4", gpus=0, hosts=[]) == ["changed"] * 3
