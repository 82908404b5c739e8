"""Which job a process belongs to, on a made-up node."""

import os

import pytest

from jobmond.errors import ReadError
from jobmond_node import hangs, procfs
from tests.node.machine import BOOT_TIME, USER, backend, poll, write
from tests.support import eventually

OPAQUE = "s5K1KKYAYG5D00"


def sizes(machine):
    return {key: (job["scheduler"], job["processes"]) for key, job in machine.poll().items()}


@pytest.mark.parametrize(
    ("cgroup", "scheduler", "job"),
    [
        ("4:freezer:/slurm_n3/uid_1001/job_88/step_0", "slurm", "88"),
        ("5:cpu,cpuacct:/slurm/uid_1001/job_88/step_batch/task_0\n1:pids:/", "slurm", "88"),
        ("0::/system.slice/slurmstepd.scope/job_88/step_0/user/task_0", "slurm", "88"),
        ("0::/hpc.slice/n3_slurmstepd.scope/job_88/step_extern/user/task_special", "slurm", "88"),
        ("0::/system.slice/slurmstepd.scope/job_88/step_0/torque/5.head", "slurm", "88"),
        ("3:cpuset:/torque/88.head.example.org", "torque", "88"),
        ("3:memory:/torque/88[4].head/R0.t0", "torque", "88[4]"),
        ("3:memory:/pbs_jobs.service/jobid/88.head", "torque", "88"),
        ("3:memory:/pbs_jobs.service/jobid/88.head/its-own.orphan", "torque", "88"),
        (r"3:memory:/pbspro.slice/pbspro-88\x5b4\x5d.head.slice", "torque", "88[4]"),
        ("0::/ocs8012.slice/ocs8012-jobs.slice/ocs8012.88.scope", "sge", "88"),
        ("0::/ocs8012.slice/ocs8012-jobs.slice/ocs8012.88.4.scope", "sge", "88.4"),
        ("0::/ocs1.slice/ocs1-jobs.slice/ocs1-jobs-88.slice/ocs1.88-1.n2.scope", "sge", "88"),
        ("0::/hpc.slice/hpc-jobs.slice/hpc.88.scope", "sge", "88"),
        ("0::/hpc.slice/hpc-jobs.slice/hpc-jobs-88.4.slice/hpc.88.4.master.scope", "sge", "88.4"),
        ("0::/lsf/cluster1/job.88.4711.1798220308/leaf", "lsf", "88"),
        ("3:memory:/lsf/cluster1/job.88[4].4711.1798220308", "lsf", "88[4]"),
    ],
)
def test_the_cgroup_names_the_job_whatever_the_environment_says(machine, cgroup, scheduler, job):
    machine.process(10, cgroup=cgroup, env={"SLURM_JOB_ID": 5})
    assert sizes(machine) == {job: (scheduler, 1)}


@pytest.mark.parametrize(
    "cgroup",
    [
        "0::/system.slice/slurmstepd.scope/system",
        "0::/system.slice/slurmd.service",
        "0::/system.slice/system-getty.slice/getty@tty1.service",
        "0::/machine.slice/machine-1.scope",
        "0::/hpc.slice/hpc-shepherds.scope",
        "0::/hpc.slice/other-jobs.slice/other.88.scope",
        "0::/user.slice/user-1001.slice/user@1001.service/slurmstepd.scope/job_88",
        "4:freezer:/slurm/uid_1001/job_88x",
        "0::/user.slice/user@1001.service/x\x0b0::/system.slice/slurmstepd.scope/job_88",
    ],
)
def test_other_cgroups_are_no_jobs(machine, cgroup):
    machine.process(10, cgroup=cgroup)
    assert sizes(machine) == {}


@pytest.mark.parametrize(
    "folder", ["4:freezer:/slurm_n3/uid_1001", "0::/system.slice/slurmstepd.scope"]
)
def test_an_opaque_cgroup_gets_its_number_from_slurmstepd(machine, folder):
    machine.process(9, "daemon", cgroup=f"{folder}/{OPAQUE}/step_0", env={"SLURM_JOB_ID": 5})
    machine.step(10, "88.0 stepmgr")
    machine.process(11, parent=10, cgroup=f"{folder}/{OPAQUE}/step_0")
    assert sizes(machine) == {"88": ("slurm", 2)}


@pytest.mark.parametrize(
    "cgroup",
    [
        "0::/pbs_jobs.service/jobs/9025.1/1",
        "3:memory:/site.service/jobid/9025[1].head",
        "3:memory:/site/9025[1].head",
        r"3:memory:/site.slice/site-9025\x5b1\x5d.head.slice",
    ],
)
def test_pbs_cgroups_of_any_name(machine, cgroup):
    """NCPUS is only one chunk's, so the job's cores are left to the head node."""
    machine.process(10, cgroup=cgroup, env={"PBS_JOBID": "9025[1].head", "NCPUS": 2})
    machine.process(11, cgroup=cgroup)
    assert sizes(machine) == {"9025[1]": ("torque", 2)}
    assert machine.poll()["9025[1]"]["cores"] is None


@pytest.mark.parametrize("parent", [1, 9], ids=["detached", "below pbs_mom"])
@pytest.mark.parametrize(
    "cgroup",
    [
        "3:memory:/pbs_jobs.service/jobid/88.head.orphan",
        "3:memory:/site.service/jobid/88.head.orphan",
        "3:memory:/pbspro/88.head-orphan",  # release 18
        "3:memory:/pbspro.slice/pbspro-88.head.slice.orphan",  # release 19
        "4:cpuset:/pbspro/88.head.orphan\n3:memory:/pbspro/88.head",  # they are renamed in turn
    ],
)
def test_what_is_left_in_an_orphaned_cgroup_is_stray(machine, cgroup, parent):
    machine.process(9, "pbs_mom", uid=0)
    machine.process(10, parent=parent, cgroup=cgroup, env={"PBS_JOBID": "88.head"})
    assert (machine.poll(), machine.problems) == ({}, [])
    assert machine.figures["stray_jobs"] == f"torque,88,{USER},1,0"
    assert (machine.figures["stray_processes"], machine.figures["cores_busy"]) == (1, 0)


def test_a_job_without_a_readable_id_is_a_problem_and_makes_totals_unknown(machine):
    machine.process(11, cgroup=f"4:freezer:/slurm/uid_1001/{OPAQUE}/step_0")
    assert machine.poll() == {}
    assert OPAQUE in machine.problems[0]
    assert machine.figures["cores_busy"] is None
    assert machine.figures["stray_processes"] == 0


def test_steps_join_into_one_job_and_helpers_are_not_its_processes(machine):
    machine.step(10, "22.batch", start=800)
    machine.process(11, parent=10, env={"SLURM_JOB_ID": 5, "SLURM_CPUS_ON_NODE": 4})
    machine.step(20, "22.extern")
    machine.process(21, "sleep", parent=20, uid=0)
    machine.step(30, "22.0")
    machine.process(31, parent=30, env={"SLURM_CPUS_ON_NODE": 2})
    machine.process(3, parent=31)  # pids wrap round
    machine.process(40, "daemon", env={"SLURM_JOB_ID": 22})
    (job,) = machine.poll().values()
    assert (job["id"], job["processes"], job["cores"], job["owner"]) == ("22", 4, 4, str(USER))
    assert job["start_time"] == BOOT_TIME + 800


def test_a_job_that_only_holds_the_node_is_idle_and_not_roots(machine):
    machine.step(20, "22.extern")
    machine.process(21, "sleep", parent=20, uid=0)
    job = machine.poll()["22"]
    assert (job["processes"], job["cpu_seconds"], job["owner"]) == (0, 0, None)


def test_a_user_cannot_pose_as_slurmstepd_or_join_another_users_job(machine):
    machine.step(10, "22.batch")
    machine.process(11, parent=10)
    machine.step(20, "22.0", uid=USER + 1)
    machine.process(21, parent=20, uid=USER + 1, env={"SLURM_JOB_ID": 22})
    assert sizes(machine) == {"22": ("slurm", 1)}
    assert machine.figures["stray_processes"] == 2


def test_what_an_ended_job_left_behind_is_stray(machine):
    machine.step(10, "22.batch")
    machine.process(11, parent=10, env={"SLURM_JOB_ID": 22})
    assert sizes(machine) == {"22": ("slurm", 1)}
    machine.end(10)
    machine.process(11, env={"SLURM_JOB_ID": 22})
    for _ in range(2):
        assert sizes(machine) == {}
        assert machine.figures["stray_processes"] == 1
        assert machine.figures["stray_jobs"] == f"slurm,22,{USER},1,0"
        machine.backend = backend(NODE_PROC_ROOT=machine.proc)  # a restart, without any state


def test_torque_jobs_are_the_children_of_pbs_mom(machine):
    machine.process(10, "pbs_mom", uid=0)
    request = {"PBS_NP": 8, "PBS_NUM_NODES": 2, "PBS_NUM_PPN": 4}
    machine.process(11, "bash", parent=10, env={"PBS_JOBID": "41.head.example.org", **request})
    machine.process(12, parent=11, env={"PBS_JOBID": "9.head"})
    machine.process(21, "bash", parent=10)  # as seen without the right to read environments
    machine.process(22, parent=21, command="sh /var/spool/torque/mom_priv/jobs/42-3.head.SC")
    machine.process(31, parent=10, env={"PBS_JOBID": "43.head", **request, "PBS_NP": 5})
    machine.process(41, "health-check", parent=10, uid=0)
    assert sizes(machine) == {"41": ("torque", 2), "42[3]": ("torque", 2), "43": ("torque", 1)}
    assert [job["cores"] for job in machine.poll().values()] == [4, None, None]
    assert (machine.problems, machine.figures["cores_allocated"]) == ([], None)


def test_a_worker_is_a_job_unless_it_runs_inside_one(machine):
    machine.process(10, "work_queue_work", command="work_queue_worker --cores=6 localhost 9123")
    machine.process(11, parent=10)
    machine.step(20, "7.batch")
    machine.process(21, "vine_worker", parent=20)
    assert sizes(machine) == {"worker-10": ("workqueue", 2), "7": ("slurm", 1)}
    assert machine.poll()["worker-10"]["cores"] == 6


def test_what_only_the_environment_vouches_for_is_stray(machine):
    machine.step(5, "7.batch")
    machine.process(6, parent=5, env={"SLURM_CPUS_ON_NODE": 4})
    machine.process(7, env={"SLURM_JOB_ID": 7, "SLURM_CPUS_ON_NODE": 60})
    machine.process(10, cpu=30, env={"PBS_JOBID": 7})
    machine.process(11, cpu=2, parent=10)
    machine.process(12, env={"SLURM_JOB_ID": "<b>7"})
    machine.process(13, env={"OLD_SLURM_JOB_ID": 7})
    for pid in range(100, 300):
        env = {"SLURM_JOB_ID": pid, "SLURM_CPUS_ON_NODE": 65536}
        machine.process(pid, uid=USER + 1, cpu=pid, env=env)
    assert sizes(machine) == {"7": ("slurm", 2)}
    assert (machine.figures["cores_allocated"], machine.figures["stray_processes"]) == (4, 204)
    listed = machine.figures["stray_jobs"].split(";")
    assert (len(listed), listed[-1]) == (5, f"torque,7,{USER},2,32")
    assert machine.figures["contents"] == "jobs=1 lists=stray_jobs"


def test_a_job_cannot_claim_more_cores_than_the_node_has(machine):
    write(machine.proc, {"stat": "cpu 1\n" + "".join(f"cpu{n} 1\n" for n in range(96))})
    for number, job in enumerate(("7.batch", "8.batch")):
        machine.step(10 + number, job)
    machine.process(20, parent=10, env={"SLURM_CPUS_ON_NODE": 65536})
    machine.process(21, parent=11, env={"SLURM_CPUS_ON_NODE": 2})
    machine.process(22, parent=21, start=950, env={"SLURM_CPUS_ON_NODE": 50})
    assert [job["cores"] for job in machine.poll().values()] == [96, 2]


def test_jobs_with_one_id_stay_apart(machine):
    machine.step(10, "7.batch")
    machine.process(11, parent=10)
    machine.process(20, "pbs_mom", uid=0)
    machine.process(21, parent=20, env={"PBS_JOBID": "7.head"})
    machine.process(22, parent=20, uid=USER + 1, start=950, env={"PBS_JOBID": "7.head"})
    assert sizes(machine) == {
        "7": ("slurm", 1),
        "7@2": ("torque", 1),
        "7@3": ("torque", 1),
    }


def test_an_older_job_that_takes_anothers_id_does_not_take_its_totals(machine):
    machine.process(20, "pbs_mom", uid=0, start=1)
    machine.process(21, parent=20, uid=USER - 1, start=100, env={"PBS_JOBID": "6.head"})
    machine.process(22, parent=20, env={"PBS_JOBID": "7.head"})
    machine.process(23, cpu=90, env={"PBS_JOBID": "7.head"})
    machine.poll()
    machine.process(21, "sleep", parent=20, uid=USER - 1, start=100, env={"PBS_JOBID": "7.head"})
    seconds = {job["owner"]: job["cpu_seconds"] for job in machine.poll().values()}
    assert seconds == {str(USER): 90, str(USER - 1): 0}
    machine.end(21)
    assert machine.poll()["7"]["cpu_seconds"] == 90


def test_processes_named_as_workers_count_only_for_the_cores_that_are_left(machine):
    machine.step(5, "7.batch")
    machine.process(6, parent=5, env={"SLURM_CPUS_ON_NODE": 4})
    machine.process(10, "vine_worker")
    assert machine.poll() and machine.figures["cores_allocated"] == 4
    for pid in range(100, 130):
        machine.process(pid, "vine_worker", command="vine_worker --cores 64")
    assert machine.poll() and machine.figures["cores_allocated"] == max(os.cpu_count(), 64)


def test_an_environment_is_read_again_once_it_no_longer_hangs(machine, monkeypatch):
    monkeypatch.setattr(hangs, "PATIENCE_TICKS", 10)
    machine.process(20, "pbs_mom", uid=0)
    machine.process(21, parent=20)
    stuck = machine.proc / "21/environ"
    stuck.unlink()
    os.mkfifo(stuck)
    assert machine.poll() == {}
    with stuck.open("w"):
        stuck.unlink()
        stuck.write_text("PBS_JOBID=7.head")
    eventually(lambda: "7" in machine.poll())


def test_hidden_owners_are_not_in_the_list_of_strays(machine):
    machine.process(10, env={"SLURM_JOB_ID": 7})
    assert (
        poll(backend(NODE_PROC_ROOT=machine.proc, HIDE_OWNERS=1))[1]["stray_jobs"] == "slurm,7,,1,0"
    )


def test_strays_are_living_processes_of_users(machine):
    machine.process(10)
    machine.process(11, uid=999)
    machine.process(12, uid=65534)
    machine.process(13, state="Z")
    machine.process(14, flags=0x00200000)
    machine.poll()
    assert machine.figures == {
        **dict.fromkeys(("gpus_allocated", "gpus_busy", "gpu_watts", "gpu_health")),
        "strays": "logins=0 listed=54321,app,100,1,0,,",
        "departed": None,
        "stray_jobs": None,
        "contents": "jobs=0 lists=",
        "cores_allocated": 0,
        "cores_busy": 0,
        "job_memory_bytes": 0,
        "stray_processes": 1,
    }


@pytest.mark.parametrize("name", ["a) R 1 (b", "two\nlines", "caf\xe9", ""])
def test_odd_names_and_half_gone_processes_cost_nothing(machine, name):
    machine.step(9, "7.batch")
    machine.process(10, name, parent=9, cpu=3)
    write(machine.proc / "11", {})
    write(machine.proc / "12", {"stat": "12 (cut) S 1"})
    assert machine.poll()["7"]["cpu_seconds"] == 3


def test_a_hidden_or_missing_proc_is_a_failed_poll_and_no_idle_node(machine, tmp_path):
    machine.end(1)
    with pytest.raises(ReadError, match="hidden"):
        machine.poll()
    with pytest.raises(ReadError, match="NODE_PROC_ROOT"):
        backend(NODE_PROC_ROOT=tmp_path / "absent").fetch()


@pytest.mark.parametrize("file", ["environ", "stat", "cgroup"])
def test_a_read_that_hangs_costs_only_that_file(machine, monkeypatch, file):
    monkeypatch.setattr(hangs, "PATIENCE_TICKS", 10)
    machine.step(10, "22.batch")
    machine.process(11, parent=10)
    machine.process(12, start=999)
    stuck = machine.proc / "12" / file
    stuck.unlink()
    os.mkfifo(stuck)
    for _ in range(2):
        assert sizes(machine) == {"22": ("slurm", 1)}
        assert machine.problems == [f"reading {stuck} hangs, so it is skipped"]
    with stuck.open("w"):
        stuck.unlink()
    eventually(lambda: machine.poll() and not machine.problems)


def test_one_users_many_stuck_processes_do_not_fail_the_poll(machine, monkeypatch):
    monkeypatch.setattr(procfs, "MANY_HUNG", 2)
    monkeypatch.setattr(hangs, "PATIENCE_TICKS", 10)
    machine.step(10, "22.batch", start=950)
    for pid in range(100, 200):
        machine.process(pid)
        (machine.proc / f"{pid}/environ").unlink()
        os.mkfifo(machine.proc / f"{pid}/environ")
    assert list(machine.poll()) == ["22"]
    assert (len(machine.problems), machine.figures["stray_processes"]) == (2, 100)


def test_a_shepherds_folder_names_its_job_whatever_the_environment_says(machine):
    for pid, task in ((10, 0), (20, 1)):
        machine.process(pid, "sge_shepherd", uid=0)
        write(machine.proc / str(pid) / "cwd", {"config": f"job_id={pid}\nja_task_id={task}\n"})
        machine.process(pid + 1, parent=pid, env={"JOB_ID": 5, "SGE_TASK_ID": "undefined"})
    machine.process(30, "sge_shepherd")  # a user's imitation
    machine.process(31, parent=30, env={"JOB_ID": 6, "SGE_TASK_ID": "undefined"})
    machine.process(40, env={"JOB_ID": 10})  # of some other program
    assert sizes(machine) == {"10": ("sge", 1), "20.1": ("sge", 1)}


def test_lsfs_jobs_are_below_sbatchd_and_their_further_tasks_below_res(machine):
    machine.process(10, "sbatchd", uid=0)
    machine.process(11, "res", parent=10, command="res /home/user1/.lsbatch/1798220308.42.2")
    machine.process(12, parent=11)
    machine.process(13, "mbatchd", parent=10, uid=0)
    machine.process(14, "mbschd", parent=13)
    machine.process(20, "res", uid=0)
    slots = f"elsewhere 16 {os.uname().nodename} 3"
    machine.process(21, parent=20, env={"LSB_JOBID": 7, "LSB_JOBINDEX": 0, "LSB_MCPU_HOSTS": slots})
    assert sizes(machine) == {"42[2]": ("lsf", 1), "7": ("lsf", 1)}
    assert (machine.poll()["7"]["cores"], machine.problems) == (3, [])


def test_a_slice_of_any_name_has_the_jobs_whole_time_and_its_detached_processes(machine):
    scope = "/hpc.slice/hpc-jobs.slice/hpc.88.scope"
    write(machine.cgroups / scope[1:], {"cpu.stat": "usage_usec 90000000\n"})
    machine.process(10, "sge_shepherd", uid=0, cgroup="0::/hpc.slice/hpc-shepherds.scope")
    write(machine.proc / "10/cwd", {"config": "job_id=88\nja_task_id=0\n"})
    machine.process(11, parent=10, cpu=10, cgroup=f"0::{scope}")
    machine.process(12, "daemon", cgroup=f"0::{scope}")
    job = machine.poll()["88"]
    assert (job["cpu_seconds"], job["processes"], machine.figures["stray_processes"]) == (90, 2, 0)


@pytest.mark.parametrize("daemon", ["sbatchd", "res"])
@pytest.mark.parametrize(
    ("name", "command"),
    [("eauth", "/lsf/etc/eauth -s"), ("eauth", "eauth -s"), ("perl", "perl /lsf/etc/eauth -s ")],
)
def test_lsfs_authenticator_is_neither_a_job_nor_a_stray(machine, daemon, name, command):
    administrator = USER + 1
    job = {"LSB_JOBID": 7, "LSB_MCPU_HOSTS": "node1 3"}
    machine.process(10, daemon, uid=0)
    machine.process(11, name, parent=10, uid=administrator, command=command)
    machine.process(12, parent=11, uid=administrator)
    machine.process(20, daemon, parent=10, uid=0, env=job)
    machine.process(21, name, parent=20, uid=administrator, command=command, env=job)
    machine.process(22, parent=20, env=job)
    machine.poll()
    machine.wait(60)
    assert (sizes(machine), machine.problems) == ({"7": ("lsf", 1)}, [])
    sums = [machine.figures[name] for name in ("cores_allocated", "cores_busy", "stray_processes")]
    assert sums == [3, 0, 0]


def test_lsfs_other_services_are_no_strays_and_may_start_its_daemons(machine):
    administrator = USER + 1
    machine.process(10, "lim", uid=0)
    machine.process(11, "elim", parent=10, uid=administrator)
    machine.process(12, "pem", parent=10, uid=0)
    machine.process(13, "sbatchd", parent=12, uid=0)
    machine.process(14, "mbatchd", parent=13, uid=0)
    machine.process(15, "mbschd", parent=14, uid=administrator)
    machine.process(20, parent=13, env={"LSB_JOBID": 7})
    machine.process(30, "eauth", command="eauth -s")  # a user's own
    assert (sizes(machine), machine.problems) == ({"7": ("lsf", 1)}, [])
    assert machine.figures["strays"] == f"logins=0 listed={USER},eauth,100,1,0,,"
