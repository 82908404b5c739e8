"""What programs read from jobmond."""

import csv
import functools
import io
import json

import pytest

from tests.released import frozen
from tests.released.golden import differences, without_additions
from tests.released.releases import FIRST, WITH_HISTORY, each, inputs

# The demo has had these only since the second release.
LATER_DEMO_JOBS = {"dft-scan", "parse-logs", "finetune-model", "render-frames"}
WASTEFUL = ("jobs", "--demo", "--wasteful", "--format")
later_releases = pytest.mark.parametrize("release", WITH_HISTORY)
# Every release is held against the same output, so each command runs once.
output, as_json, dry_run, gmetric_lines = map(
    functools.cache, (frozen.output, frozen.as_json, frozen.dry_run, frozen.gmetric_lines)
)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """The same flags for every test, which cannot lead to this machine's own Ganglia."""
    path = tmp_path_factory.mktemp("released") / "jobmond.conf"
    path.write_text(f"[DEFAULT]\nGMOND_CONF : {path.with_name('no-gmond.conf')}\n")
    return "-c", path


def cases_of(release):
    recordings = ["recording-1"] if release == FIRST else ["recording-1", "recording-2"]
    return [*release.backends, "pbspro", *recordings]


@pytest.mark.parametrize("release, case", each(cases_of))
def test_a_dry_runs_json(golden, settings, case):
    golden(f"dry-run-{case}", dry_run(*settings, *inputs(case)))


@pytest.mark.parametrize("release, case", each(lambda release: release.backends))
def test_gmetric_lines(golden, settings, case):
    golden(f"gmetric-{case}", gmetric_lines(*settings, *inputs(case)))


def test_verdicts_in_records_and_graphs(golden):
    sent = dry_run("--demo", "--backend", "slurm")
    figures = ("_measured", "_busy", "_idle_allocated", "_efficiency_percent", "_wasteful")
    kept = [
        name for name, metric in sent.items() if name.endswith(figures) or "'verdict" in str(metric)
    ]
    golden("verdicts", {name: sent[name] for name in kept})


def is_in_demo(name, release):
    return release != FIRST or name not in LATER_DEMO_JOBS


def test_the_json_of_jobs(golden, release):
    result = json.loads(output(*WASTEFUL, "json"))
    jobs = [job for job in result["jobs"] if is_in_demo(job["name"], release)]
    golden("jobs", {"problems": result["problems"], **dict(enumerate(jobs))})


def test_the_csv_keeps_each_column_in_its_place(golden, release):
    rows = csv.reader(io.StringIO(output(*WASTEFUL, "csv")))
    rows = [row for row in rows if is_in_demo(row[2], release)]
    golden("csv", {number: dict(enumerate(row)) for number, row in enumerate(rows)})


def test_the_json_of_a_request(golden):
    request = "2:ppn=4:gpus=1:shared:fast+node07:mics=2"
    golden("request", json.loads(output("request", request, "--format", "json")))


@later_releases
@pytest.mark.parametrize("command, status", [("status", 0), ("nodes", 0), ("alerts", 2)])
def test_the_json_of_the_cluster(golden, command, status):
    golden(command, as_json(command, "--demo", status=status))


@later_releases
def test_the_first_line_of_alerts_for_nagios(golden):
    line = output("alerts", "--demo", status=2).partition("\n")[0]
    words, data = line.split(" | ")
    golden(
        "nagios", {"level": words.split(":")[0], **dict(pair.split("=") for pair in data.split())}
    )


@later_releases
def test_the_json_of_waiting_jobs(golden):
    waiting = as_json("jobs", "--demo", "--state", "queued,held")["jobs"]
    ids = {(job["backend"], job["reason"]): job["id"] for job in waiting}.values()
    jobs = as_json("jobs", "--demo", *ids)["jobs"]
    assert len(jobs) > 5 and all(job["outlook"] for job in jobs)
    golden("outlooks", {job["id"]: job for job in jobs})


def test_the_json_of_scaling(golden):
    paths = [FIRST.folder / name for name in ("topology-1.json", "topology-1-serial.json")]
    golden("scaling", json.loads(output("scaling", *paths, "--format", "json")))


def test_an_addition_passes_and_a_loss_or_a_change_does_not():
    released = {"job": {"cores": 4, "gpus": None, "hosts": ["a"]}}

    def kinds(**job):
        return [kind for kind, _ in differences(released, {"job": job, "more": 1})]

    assert kinds(cores=4, gpus=None, hosts=["a"], watts=3) == []
    assert kinds(cores=4, hosts=["a"]) == ["lost"]
    assert kinds(cores="4", gpus=0, hosts=[]) == ["changed"] * 3


def test_a_refresh_corrects_values_and_adds_none():
    released, now = {"jobs": [{"cores": 4}]}, {"jobs": [{"cores": 8, "watts": 3}], "more": 1}
    assert without_additions(released, now) == {"jobs": [{"cores": 8}]}
