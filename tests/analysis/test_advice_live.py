"""Advice is tested by following it: its flags are pasted over the same script, on real schedulers.

Each script takes the seconds for which it holds its memory, and prints a line for each rank.
"""

import shlex

import pytest

from tests import labs
from tests.running import Past, Running
from tests.support import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

LIKE_RUNS = 5
MEASURED, SAMPLED = 62, 8  # seconds: long enough for advice; and for Slurm to enforce its limit
HOLD = """perl -e '$held = "x" x 20e6; sleep shift; print "rank $ENV{SLURM_PROCID}\\n"' $1"""
SORT = "seq 400000 | sort -S 40M --parallel=$SLURM_CPUS_PER_TASK | (sleep $1; wc -l)"
SCRIPTS = {  # the widest first, so that all of them fit at once
    "mpi": ("-N2 -n4 --mem-per-cpu=2G", f"srun {HOLD}"),
    "threaded": ("-c3 --mem-per-cpu=1G", SORT),
    # Without exec, the shell may outlive a kill for memory, and sacct then shows only a failure.
    "serial": ("-c2 --mem=4G", f"exec {HOLD}"),
    "array": (f"-a 1-{LIKE_RUNS} -c2 --mem=3G", HOLD),
}


def script(folder, name, directives, command):
    path = folder / f"{name}.sh"
    path.write_text(f"#!/bin/sh\n{directives}\n{command}\n")
    return path


def ranks(folder, job):
    return sorted(
        line for path in folder.glob(f"{job}.*out") for line in path.read_text().splitlines()
    )


class SlurmSite:
    def __init__(self, lab, folder):
        self.lab, self.folder, self.past = lab, folder, Past(folder / "history.sqlite")
        self.conf = folder / "jobmond.conf"
        self.conf.write_text(
            f"[DEFAULT]\nBATCH_API : slurm\nGANGLIA : 0\nGMOND_CONF : {folder}/none\n"
            f"HISTORY_FILE : {self.past.path}\nBATCH_POLL_INTERVAL : 5\nSLURM_SACCT_INTERVAL : 5\n"
        )

    def submit(self, name, seconds, *flags):
        asked, command = SCRIPTS[name]
        directives = f"#SBATCH -t 2:00:00 -o {self.folder}/%A.%a.out {asked}"
        path = script(self.folder, name, directives, command)
        return self.lab.run("sbatch", "--parsable", "--export=PATH", *flags, path, seconds)

    def await_accounts(self, *jobs):
        """Until the history has the use of each, which only sacct tells."""
        eventually(lambda: not self.lab.run("squeue", "-h", "-j", ",".join(jobs)), 150)

        def are_accounted():
            runs = [run for run in self.past.runs() if run["id"].partition("_")[0] in jobs]
            return len(runs) >= len(jobs) and all(run["peak_memory_bytes"] for run in runs)

        eventually(are_accounted, 90)

    def ended(self, job):
        return self.past.json("jobs", job, "-c", self.conf, **self.lab.env)["jobs"][0]


@pytest.fixture(scope="module")
def slurm():
    enforced = "JobAcctGatherParams=OverMemoryKill"
    with labs.slurm_with_accounting(enforced) as lab, labs.scratch_folder() as folder:
        site = SlurmSite(lab, folder)
        daemon = Running(("-c", site.conf), folder / "log", lab.env)
        try:
            site.first = {
                name: [
                    site.submit(name, MEASURED) for _ in range(1 if name == "array" else LIKE_RUNS)
                ]
                for name in SCRIPTS
            }
            yield site
        finally:
            daemon.process.terminate()
            daemon.process.wait(30)


@pytest.fixture(scope="module", autouse=True)  # so that its jobs run beside Slurm's
def grid_engine():
    with labs.grid_engine() as lab:
        home = lab.folder / "home"
        directives = f"#$ -pe smp 2 -l h_rt=2:00:00,h_vmem=2G -j y -o {home}/$JOB_ID.out"
        path = script(home, "job", directives, f"{HOLD}; echo $NSLOTS slots")
        lab.script = lambda seconds, *flags: lab.run("qsub", "-terse", *flags, path, seconds)
        lab.first = [lab.script(MEASURED) for _ in range(LIKE_RUNS)]
        yield lab


def test_slurm_says_why_a_job_ended_and_more_memory_mends_a_kill(slurm):
    killed = slurm.submit("serial", 60, "--mem=25M", "-J", "tight")
    unstarted = slurm.submit("serial", 0, "-o", "/dev/null/out", "-J", "lost")
    removed = slurm.submit("serial", 0, f"-dafterok:{unstarted}", "--kill-on-invalid-dep=yes")
    slurm.await_accounts(killed)
    slurm.lab.await_state(removed, "CANCELLED")
    assert "could not be opened" in slurm.ended(unstarted)["post_mortem"]["why"]
    assert "(DependencyNeverSatisfied)" in slurm.ended(removed)["post_mortem"]["why"]
    job = slurm.ended(killed)
    assert job["outcome"] == "out_of_memory"
    again = slurm.submit(
        "serial", SAMPLED, "-J", "tight", *shlex.split(job["post_mortem"]["flags"])
    )
    slurm.lab.await_state(again, "COMPLETED")


def test_slurms_jobs_complete_with_the_same_ranks(slurm):
    slurm.await_accounts(*(job for jobs in slurm.first.values() for job in jobs))
    pairs = []
    for name, (job, *_) in slurm.first.items():
        before = slurm.ended(f"{job}_1" if name == "array" else job)
        flags = shlex.split(before["post_mortem"]["flags"])
        pairs.append((name, job, before, slurm.submit(name, SAMPLED, *flags)))
    slurm.await_accounts(*(again for *_, again in pairs))
    for name, job, before, again in pairs:
        states = slurm.lab.run("sacct", "-X", "-n", "-o", "State", "-j", again).split()
        assert states == ["COMPLETED"] * (LIKE_RUNS if name == "array" else 1)
        assert ranks(slurm.folder, again) == ranks(slurm.folder, job)
        assert len(ranks(slurm.folder, job)) == {"mpi": 4, "array": LIKE_RUNS}.get(name, 1)
        after = slurm.ended(f"{again}_1" if name == "array" else again)
        assert (after["tasks"], after["nodes"]) == (before["tasks"], before["nodes"])
        lowered = ["time_limit_seconds", "memory_bytes", *["cores"] * (name != "mpi")]
        assert all(after[key] < before[key] for key in lowered), (before, after)


def test_grid_engines_job_completes_with_the_same_slots(grid_engine, past):
    accounting, home = grid_engine.folder / "default/common/accounting", grid_engine.folder / "home"

    def ended(job, count):
        eventually(
            lambda: accounting.exists() and accounting.read_text().count(":sge:") == count, 150
        )
        past.run("import", accounting)
        return past.json("jobs", job)["jobs"][0]

    job = grid_engine.first[0]
    before = ended(job, LIKE_RUNS)
    again = grid_engine.script(1, *shlex.split(before["post_mortem"]["flags"]))
    after = ended(again, LIKE_RUNS + 1)
    assert after["outcome"] == "completed"
    assert ranks(home, again) == ranks(home, job) == ["2 slots", "rank "]
    assert all(after[key] < before[key] for key in ("time_limit_seconds", "memory_bytes"))
