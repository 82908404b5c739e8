"""squeue prints some jobs and an error, and exits with 0."""

import psutil
import pytest

from jobmond import assembly
from jobmond.config.options import Options
from jobmond.notices import Notices
from jobmond.site import Site
from jobmond_slurm.demo import listings
from tests.standins import a_job
from tests.support import dry_run

COLLECTORS = {
    "sdiag": "sdiag",
    "sshare": "sshare",
    "licences": "scontrol",
    "reservations": "scontrol",
}


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("slurm_load_jobs error: Socket timed out on send/recv operation", 1),
        ("squeue: error: Unable to contact slurm controller", 1),
        ("squeue: error: Parse error in file slurm.conf line 7", 0),
    ],
)
def test_the_poll_fails_or_warns(conf, tmp_path, error, status):
    (tmp_path / "squeue.txt").write_bytes(listings([a_job(1, "queued")], [])[0].body)
    (tmp_path / "squeue").write_text(f'#!/bin/sh\ncat "$0.txt"; echo "{error}" >&2')
    (tmp_path / "sinfo").write_text("#!/bin/sh\necho 'sinfo: note to users' >&2")
    for name in COLLECTORS.values():
        (tmp_path / name).write_text("#!/bin/sh\necho 'Unable to contact slurm controller' >&2")
    for name in ("squeue", "sinfo", *COLLECTORS.values()):
        (tmp_path / name).chmod(0o755)
    result = dry_run("-c", conf(BATCH_API="slurm", BATCH_PATH=tmp_path), status=status)
    problem, *of_collectors = result["problems"]
    assert error in problem and result["value"]["jobmond_slurm_up"] == 1 - status
    assert of_collectors == [
        f"slurm: collector {name}: {command} failed (exit 0): Unable to contact slurm controller"
        for name, command in ({} if status else COLLECTORS).items()  # a failed poll says no more
    ]


@pytest.mark.parametrize(
    ("squeue_s_end", "sinfo", "cause"),
    [("sleep 60", "exit 1", "sinfo failed"), ("exit 1", "true", "squeue failed")],
)
def test_a_failure_in_the_midst_of_a_long_listing(conf, tmp_path, squeue_s_end, sinfo, cause):
    """It is read as it is printed, yet none of it is reported, and squeue is not left behind."""
    jobs = [a_job(number, "queued") for number in range(1, 1000)]
    (tmp_path / "squeue.txt").write_bytes(listings(jobs, [])[0].body)
    (tmp_path / "squeue").write_text(f'#!/bin/sh\necho $$ >"$0.pid"; cat "$0.txt"; {squeue_s_end}')
    (tmp_path / "sinfo").write_text(f"#!/bin/sh\n{sinfo}")
    for name in ("squeue", "sinfo"):
        (tmp_path / name).chmod(0o755)
    site = Site(Options(str(conf(BATCH_API="slurm", BATCH_PATH=tmp_path))))
    [source] = assembly.sources(site, Notices([], []))
    poll = assembly.pipeline(site, source).poll()
    assert cause in poll.failure and poll.jobs is None
    assert not psutil.pid_exists(int((tmp_path / "squeue.pid").read_text()))
