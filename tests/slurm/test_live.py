"""Real Slurm, through jobmond, into a real gmond and gmetad."""

import shutil
from urllib.parse import unquote

import pytest

from jobmond.outputs.ganglia.records import syntax
from tests import labs
from tests.support import LAB, dry_run, eventually, jobmond

ODD_NAME = "<é\n&\"'" + "x" * 1000  # Slurm takes 1,024 bytes; tests/ganglia has longer ones


@pytest.fixture(scope="module")
def slurm():
    with labs.slurm(SLURM_LAB_GHOSTS="3200") as lab:
        lab.run(LAB / "slurm-fill")
        lab.await_state("13", "FAILED")
        lab.await_state("21", "CANCELLED")
        yield lab


def test_every_kind_of_job(slurm, conf):
    result = dry_run("-c", conf(), **slurm.env, SQUEUE_USERS="nobody")
    jobs, value = result["job"], result["value"]
    assert len(jobs) == len(slurm.run("squeue", "-h", "-a", "-t", "all", "-o", "%A").split())
    assert jobs["37"]["name"] == "x\n\nJobId=999 JobName=fake" and "999" not in jobs
    assert (jobs["2"]["hosts"], jobs["2"]["cores"]) == (["g1", "n1", "n2"], 5)
    assert jobs["2"]["priority"] == int(slurm.run("squeue", "-h", "-j", "2", "-o", "%Q"))
    assert [jobs[number]["gpus"] for number in "3456"] == [1, 2, 1, 0]
    assert (jobs["13"]["exit_code"], jobs["18+1"]["state"]) == (3, "running")
    assert [job["count"] for key, job in jobs.items() if key.startswith("8_[")] == [44]
    for state, ours in (("R,CF", "running"), ("S", "suspended")):
        theirs = slurm.run("squeue", "-h", "-a", "-r", "-t", state, "-o", "%i").split()
        assert value[f"jobmond_slurm_jobs_{ours}"] == len(theirs)
    held = sum(job["cores"] for job in jobs.values() if job["state"] == "running")
    assert value["jobmond_slurm_cores_used"] == held == 818
    assert (value["jobmond_slurm_gpus_used"], value["jobmond_slurm_nodes_down"]) == (4, 1)
    assert result["problems"] == []


def test_a_held_task_of_a_queued_array(slurm, conf):
    array = slurm.submit("-p", "closed", "-a", "1-10")
    slurm.run("scontrol", "hold", f"{array}_5")
    jobs = [
        job
        for key, job in dry_run("-c", conf(), **slurm.env)["job"].items()
        if key.startswith(f"{array}_")
    ]
    assert {job["state"]: job["count"] for job in jobs} == {"queued": 9, "held": 1}


def test_a_poll_is_two_commands(slurm, conf, tmp_path):
    for name in ("squeue", "sinfo", "scontrol", "sdiag", "sstat"):
        spy = tmp_path / name
        spy.write_text(
            f'#!/bin/sh\necho {name} >>{tmp_path}/calls\nexec {shutil.which(name)} "$@"\n'
        )
        spy.chmod(0o755)
    dry_run("-c", conf(BATCH_PATH=tmp_path), **slurm.env)
    assert (tmp_path / "calls").read_text().split() == ["squeue", "sinfo"]


def test_a_recording_repeats_the_poll(slurm, conf, tmp_path):
    live = dry_run("-c", conf(), "--record", tmp_path / "poll", **slurm.env)
    again = dry_run("-c", conf(), "--input", tmp_path / "poll")
    for result in (live, again):
        del result["value"]["jobmond_slurm_poll_seconds"], result["metrics"], result["stderr"]
    assert again == live


def test_check(slurm, conf, gmond):
    done = jobmond("check", "-c", conf(), "--target", gmond.address, **slurm.env)
    assert "slurm-wlm 2" in done.stdout and "everyone's jobs are shown" in done.stdout
    assert f"a test metric reached {gmond.address}" in done.stdout
    assert "Ganglia has no host for 55 of the nodes" in done.stdout  # the others are powered down
    assert done.returncode == 1


def test_a_frozen_controller(slurm, conf):
    with slurm.frozen():
        result = dry_run("-c", conf(BATCH_TIMEOUT=2), **slurm.env, status=1)
    assert result["value"] == {"jobmond_slurm_up": 0}
    assert "squeue timed out" in result["stderr"]


def test_odd_and_wide_jobs_leave_ganglia_whole(slurm, conf, gmond, tmp_path):
    odd = slurm.submit("-J", ODD_NAME, "--begin=now+1day")
    wide = slurm.submit("-p", "big", "-N", "3000")
    slurm.await_state(wide, "CONFIGURING")
    planned = dry_run("-c", conf(), **slurm.env)
    assert planned["job"][odd]["name"] == ODD_NAME

    done = jobmond("--once", "-c", conf(VERIFY_DELIVERY=1), "--target", gmond.address, **slurm.env)
    assert (done.returncode, done.stderr) == (0, "")
    with labs.gmetad(tmp_path, [gmond]) as port:
        eventually(lambda: "zplugin_monarch_heartbeat" in labs.values_in(labs.fetch(port)))
        from_gmetad = labs.values_in(labs.fetch(port))
    for values in (gmond.values(), from_gmetad):
        assert planned["value"].keys() <= values.keys()
        record = {}
        for name in values:
            if name.startswith("zplugin_monarch_job_") and name.endswith(f"_{odd}"):
                record.update(syntax.parse(values[name]))
        assert record["name"].startswith("______xxx")
        assert unquote(record["name_encoded"]).startswith(ODD_NAME[:100])
        chunks = [
            one for name, one in values.items() if name.endswith(f"_{wide}") and "_job_" in name
        ]
        hosts = [
            host for one in chunks for host in syntax.parse(one).get("nodes", "").split(";") if host
        ]
        assert sorted(hosts) == sorted(planned["job"][wide]["hosts"]) and len(hosts) == 3000
        assert all(one.startswith("status=R reported=") for one in chunks)
