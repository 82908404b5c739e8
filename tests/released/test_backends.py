"""Each release's own backends, copied under other names, as a site's plugins."""

import json
import re

import pytest

from jobmond_slurm.demo import listings
from tests.released import frozen
from tests.released.releases import FIRST, SECOND, WITH_HISTORY, each, inputs
from tests.standins import a_job, backend, plugin
from tests.support import FIXTURES

ACCOUNTING = {
    "slurm": "slurm/24.11/sacct-P-wide.txt",
    "torque": "openpbs/23.06/accounting.log.gz",
    "sge": "sge/8.1.9/accounting",
}


@pytest.fixture
def site(release, conf, tmp_path):
    """Writes the settings of a site that has the backends oldslurm, oldtorque and so on."""
    for name, code in release.backend_sources().items():
        path = tmp_path / "plugins" / name.replace("jobmond_", "jobmond_old")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(re.sub(r"(?m)^from jobmond_", "from jobmond_old", code))
    return lambda **settings: conf(PLUGIN_PATH=tmp_path / "plugins", **settings)


@pytest.mark.parametrize("release, name", each(lambda release: release.backends))
def test_a_copy_reports_what_the_original_did(site, release, golden, name):
    result = frozen.dry_run("-c", site(), "--backend", f"old{name}", *inputs(name))
    # Only a site's own backend describes itself there.
    up, bundled = result[f"jobmond_old{name}_up"], backend(name)
    if release != FIRST:  # whose backends had no title
        assert up["desc"] == f"{bundled.kind} backend: {bundled.title}"
    up["desc"] = ""
    # A copy lacks what was corrected in the backend itself since then.
    was_corrected = (release.folder / "golden" / f"uncorrected-{name}.json").exists()
    pinned = f"uncorrected-{name}" if was_corrected else f"dry-run-{name}"
    golden(pinned, json.loads(json.dumps(result).replace(f"old{name}", name)), False)


def test_a_copy_polls_live(site, torque):
    path = site(BATCH_API="oldtorque, oldnode", BATCH_PATH=torque.folder)
    sent = frozen.dry_run("-c", path)
    assert sent["jobmond_oldtorque_jobs_running"]["value"] == 7
    assert sent["jobmond_oldnode_up"]["value"] == 1


def test_a_copy_gets_the_usage_that_nodes_report_for_its_scheduler(site, release, gmond, tmp_path):
    now = frozen.NOW
    job = a_job(7, hosts=("n1",), start_time=now - 1000, cores=8)
    listing = listings([job], [])[0].data()
    if release in (FIRST, SECOND):  # the third added five columns before the last
        listing = re.sub(rb"(?:[^~]*~\w+~){5}([^~]*~\w+~)$", rb"\1", listing)
    if release == FIRST:  # which asked for nine columns fewer
        listing = re.sub(rb"([^~]*~\w+~){9}$", b"", listing)
    (tmp_path / "listing").write_bytes(listing)
    for command, does in (("squeue", f"cat '{tmp_path}/listing'"), ("sinfo", "")):
        (tmp_path / command).write_text(f"#!/bin/sh\n{does}\n")
        (tmp_path / command).chmod(0o755)
    record = f"status=R reported={now} owner=user1 scheduler=slurm cpu_seconds=1"
    gmond.send("n1", {"jobmond_node_job_0_7": record, "jobmond_node_heartbeat": str(now)})
    path = site(BATCH_API="oldslurm", BATCH_PATH=tmp_path, GMOND_CONF=gmond.conf)
    assert "idle job" in frozen.output("jobs", "--wasteful", "-c", path)


def test_the_copies_have_their_demos(site, release, golden):
    """The golden file is from the release itself."""
    names = [f"--backend=old{name}" for name in release.backends]
    ids = {}
    for job in frozen.as_json("--dry-run", "--demo", "-c", site(), *names)["jobs"]:
        ids.setdefault(job["backend"].removeprefix("old"), []).append(job["id"])
    golden("demo-ids", ids, may_refresh=False)


@pytest.mark.parametrize("release", WITH_HISTORY)
@pytest.mark.parametrize("name, path", ACCOUNTING.items())
def test_a_copy_reads_accounting_and_advises_as_the_original_did(site, golden, name, path):
    flags = ("-c", site(), "--backend", f"old{name}", "--input", FIXTURES / path)
    ids = [job["id"] for job in frozen.as_json("jobs", "--since", "2000-01-01", *flags)["jobs"]]
    runs = frozen.as_json("jobs", *ids, *flags)["jobs"]
    assert any(run["post_mortem"]["flags"] for run in runs if run["post_mortem"])
    golden(f"accounting-{name}", {f"{run['id']} {run['start_time']}": run for run in runs})


@pytest.mark.parametrize("name", ["sge", "lsf"])
def test_a_sites_own_backend_keeps_a_name_that_has_since_been_bundled(conf, tmp_path, name):
    body = """
        class Own(Backend):
            def fetch(self): return []
            def read(self, answers, now): return Snapshot([Job("own", "running")])
    """
    plugin(tmp_path, name, body)
    listed = frozen.as_json("--dry-run", "-c", conf(BATCH_API=name, PLUGIN_PATH=tmp_path))["jobs"]
    assert [job["id"] for job in listed] == ["own"]
