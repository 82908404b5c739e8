"""What users write cannot make jobmond grow, or keep it busy."""

import tracemalloc

import pytest

from jobmond.backend import Answer
from jobmond.toolkit import cache
from jobmond.toolkit.memo import JobMemo
from jobmond_slurm.demo import listings
from jobmond_torque import parse_node_request
from jobmond_torque.select import parse_select
from tests.standins import a_job, backend


def test_a_cache_stays_within_its_bytes(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 200_000)
    split = cache.cached(lambda text: {word: (range(9), [word]) for word in text.split()})
    tracemalloc.start()
    for number in range(300):
        split(" ".join(f"{number}.{word}" for word in range(number % 60)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 100_000 < peak < 250_000


def test_work_on_a_job_is_kept_until_it_changes_or_misses_a_poll():
    worked_on = []
    cores_of = JobMemo(lambda job: worked_on.append(job.cores) or job.cores)
    for listed in ([1], [1], [2, 3], [], [3]):
        cores_of.next_poll()
        assert [cores_of(a_job(7, cores=cores)) for cores in listed] == listed
    assert worked_on == [1, 2, 3, 3]


def test_an_array_whose_range_is_new_at_every_poll(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 100_000)
    slurm = backend("slurm")
    listing = listings([a_job(7, "queued")], [])[0].text()
    token = listing[1 : listing.index("~", 2) + 1]
    sizes = []
    tracemalloc.start()
    for poll in range(40):
        tasks = ",".join(map(str, range(2 * poll, 4000, 2)))
        text = listing.replace(f"{token}7{token}", f"{token}7_[{tasks}%1]{token}", 1)
        [job] = slurm.read([Answer("squeue", text.encode())], 1).jobs
        assert job.count == 2000 - poll
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes) - sizes[2] < 200_000


@pytest.mark.parametrize("parse", [parse_node_request, parse_select])
def test_a_request_of_too_many_items_is_refused(parse):
    assert parse("+".join(["1"] * 10_000)).cores == 10_000
    with pytest.raises(ValueError, match="more than 10,000 items"):
        parse("+".join(["1"] * 500_000))
