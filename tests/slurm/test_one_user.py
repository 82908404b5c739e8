"""What one user can submit to a real Slurm changes only that user's share of the figures."""

from tests.support import dry_run, eventually


def test_a_million_nodes(slurm, conf):
    job = slurm.submit("-N", "1000000")
    eventually(lambda: slurm.run("squeue", "-h", "-j", job, "-o", "%r") != "None")
    value = dry_run("-c", conf(), **slurm.env)["value"]
    slurm.run("scancel", job)
    figures = ("jobs_queued", "jobs_unstartable", "cores_waiting", "wait_longest_seconds")
    assert [value[f"jobmond_slurm_{name}"] for name in figures] == [1, 1, 0, 0]
