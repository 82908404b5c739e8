"""From an earlier release's RPM to this one and back, while a real Slurm feeds a real gmond."""

import json
import re
import shlex
import time

import pytest

from jobmond import __version__
from tests.packaging import packages, services
from tests.released.releases import THIRD
from tests.support import ROOT, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

STATE = "/var/lib/jobmond"
ACCOUNTING = "JobID|User|State|Start|End|NCPUS|TotalCPU\n900|user1|COMPLETED|{}|{}|32|01:00\n"


def manuals_way_back(older_rpm, copy):
    section = (ROOT / "docs/guide/upkeep.md").read_text().partition("### Going back")[2]
    section = section.partition("\n## ")[0].replace("OLDER.rpm", f"--nodeps {older_rpm}")
    section = section.replace(f"{STATE}/history.sqlite.format-N-DATE", copy)
    return [shlex.split(line) for line in re.findall(r"^    sudo (.*)", section, re.MULTILINE)]


def test_the_feed_and_the_history_go_on_and_the_manual_leads_back(host, built, tmp_path):
    # The last release with an older format of the history, which the way back is about.
    older = packages.build(tmp_path / "rpms", tree=THIRD.unpack(tmp_path / "release"))

    def ended_jobs():
        listed = host.run("jobmond", "jobs", "--since", "2d", "--format", "json")
        return {job["id"] for job in json.loads(listed)["jobs"]}

    def hold_one_job_and_cancel_another(job_id):
        services.submit_held_job(host)
        eventually(lambda: metrics().get("jobmond_slurm_jobs_held") == "2")
        host.run("env", services.FIND_SLURM, "scancel", job_id)
        eventually(lambda: metrics()["jobmond_slurm_jobs_held"] == "1")
        eventually(lambda: job_id in ended_jobs())

    host.install(older.binary)
    metrics = services.start_gmond(host)
    services.start_slurm(host)
    services.configure(host, BATCH_API="slurm", BATCH_POLL_INTERVAL=1)
    now = int(time.time())
    host.write("/tmp/sacct", ACCOUNTING.format(now - 7200, now - 60))
    host.run("jobmond", "import", "/tmp/sacct")
    host.run("systemctl", "start", "jobmond")
    hold_one_job_and_cancel_another("1")

    host.install(built.binary)
    assert host.run("jobmond", "--version") == f"jobmond {__version__}"
    hold_one_job_and_cancel_another("2")
    assert ended_jobs() == {"900", "1", "2"}
    log = host.run("journalctl", "--unit", "jobmond")
    [copy] = re.findall(r"to go back, you would need (\S+)", log)

    host.write("/tmp/older.rpm", older.binary)
    for command in manuals_way_back("/tmp/older.rpm", copy):
        host.run(*command)
    assert host.run("rpm", "-q", "jobmond") == older.binary.stem
    hold_one_job_and_cancel_another("3")
    assert ended_jobs() == {"900", "1", "2", "3"}  # Slurm still lists job 2
