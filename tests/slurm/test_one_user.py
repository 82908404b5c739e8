"""What one user can submit to a real Slurm changes only that user's share of the figures."""

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond_slurm.columns import SQUEUE
from jobmond_slurm.demo import listings
from tests.standins import a_job, backend
from tests.support import dry_run, eventually


def test_a_million_nodes(slurm, conf):
    job = slurm.submit("-N", "1000000")
    eventually(lambda: slurm.run("squeue", "-h", "-j", job, "-o", "%r") != "None")
    value = dry_run("-c", conf(), **slurm.env)["value"]
    slurm.run("scancel", job)
    figures = ("jobs_queued", "jobs_unstartable", "cores_waiting", "wait_longest_seconds")
    assert [value[f"jobmond_slurm_{name}"] for name in figures] == [1, 1, 0, 0]


@pytest.mark.parametrize("name", ["plain", "\n", "\n7", "a\nb", "a\n"])
def test_a_newline_in_a_name_ends_no_record(name):
    jobs = [a_job(1, "queued", name=name), a_job(2, "queued", name="next")]
    listing = Answer("squeue", listings(jobs, [])[0].body, fields=SQUEUE)
    snapshot = backend("slurm").read([listing], 1)
    assert [(job.id, job.name) for job in snapshot.jobs] == [("1", name), ("2", "next")]


@pytest.mark.parametrize("size", [1, 50, 700, 2000])
@pytest.mark.parametrize("odd_one", range(8))
def test_nor_does_it_in_a_later_piece_of_a_long_listing(size, odd_one):
    names = ["\n7" if number == odd_one else f"job{number}" for number in range(7)]
    jobs = [a_job(number, "queued", name=name) for number, name in enumerate(names, 1)]
    text = listings(jobs, [])[0].body

    def read(body):
        pieces = (body[start : start + size] for start in range(0, len(body), size))
        return backend("slurm").read([Answer("squeue", pieces, fields=SQUEUE)], 1).jobs

    assert [job.name for job in read(text)] == [job.name for job in read(text + b"\n")] == names
    with pytest.raises(ReadError, match="cut off"):
        read(text[:-100])
