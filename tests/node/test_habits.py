"""What takes many polls to see, and strays by name."""

from tests.node.machine import backend, poll


def test_a_job_is_quiet_from_its_last_work_unless_it_is_stopped(machine):
    machine.step(70, "7.batch")

    def quiet_after(**process):
        machine.wait(60)
        machine.process(71, parent=70, **{"cpu": 50, "io": (0, 0), **process})
        return machine.poll()["7"]["quiet_seconds"]

    assert [quiet_after(cpu=0), quiet_after(), quiet_after(), quiet_after()] == [0, 0, 60, 120]
    assert [quiet_after(state="T"), quiet_after(), quiet_after(io=(0, 10**8))] == [0, 60, 0]
    machine.smi.has((90, 71))
    assert quiet_after(io=(0, 10**8)) == 0


def test_strays_by_name_with_logins_apart(machine):
    machine.process(20, "sshd", uid=0)
    machine.process(21, "bash", parent=20)
    machine.process(22, "solver", parent=21, cpu=500)
    machine.process(23, "zsh", command="-zsh", start=990)
    for pid in (30, 31):
        machine.process(pid, "a,b;<\n", start=400, env={"SLURM_JOB_ID": "7"})
    machine.poll()
    assert machine.figures["stray_processes"] == 5
    assert machine.figures["strays"] == (
        "logins=2 listed=54321,solver,100,1,0,,;54321,a%2Cb%3B%3C%0A,600,2,0,slurm,7;"
        "54321,zsh,10,1,1,,;54321,bash,100,1,1,,"
    )
    hidden = poll(backend(NODE_PROC_ROOT=machine.proc, HIDE_OWNERS=1, HIDE_JOB_NAMES=1))[1]
    assert hidden["strays"].startswith("logins=2 listed=,,100,1,0,,;,,600,2,0,slurm,7;")


def test_one_users_many_strays_neither_overfill_the_list_nor_hide_anothers(machine):
    for pid in range(100, 200):
        machine.process(pid, "\xff" * 12 + str(pid), cpu=pid)
    machine.process(300, "other", uid=54322)
    machine.poll()
    assert len(machine.figures["strays"]) < 850 and "54322,other" in machine.figures["strays"]
