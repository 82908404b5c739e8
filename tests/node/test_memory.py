"""A job's peak without the page cache, from its node to its verdict and the history."""

import json

import pytest

from jobmond.model import Run
from tests.analysis.test_verdicts import judged, node, verdict
from tests.history.polled import Site, T, ended, running
from tests.node.machine import write
from tests.node.test_usage import V1_JOB, V2_JOB, after

GIB = 1 << 30
PEAKS = ("peak_own_memory_bytes", "peak_memory_bytes")


def in_v1(machine, private, shared, cache, peak):
    machine.process(10, cgroup=f"2:memory:/{V1_JOB}/step_0")
    stat = f"total_cache {cache + shared}\ntotal_rss {private}\ntotal_shmem {shared}\n"
    write(
        machine.cgroups / "memory" / V1_JOB,
        {"memory.stat": stat, "memory.max_usage_in_bytes": str(peak)},
    )


def in_v2(machine, private, shared, cache, peak):
    machine.process(10, cgroup=f"0::/{V2_JOB}/step_0")
    stat = f"anon {private}\nfile {cache + shared}\nshmem {shared}\n"
    write(machine.cgroups / V2_JOB, {"memory.stat": stat, "memory.peak": str(peak)})


@pytest.mark.parametrize("has", [in_v1, in_v2])
def test_a_cgroups_cache_is_left_out_but_not_its_shared_memory(machine, has):
    has(machine, GIB, 0, 63 * GIB, 64 * GIB)
    assert after(machine, *PEAKS) == (GIB, 64 * GIB)
    has(machine, GIB, 8 * GIB, 55 * GIB, 64 * GIB)
    assert after(machine, *PEAKS) == (9 * GIB, 64 * GIB)
    machine.backend.restore_state(json.loads(json.dumps(machine.backend.save_state())))
    has(machine, GIB, 0, 0, 64 * GIB)
    assert after(machine, *PEAKS) == (9 * GIB, 64 * GIB)


@pytest.mark.parametrize("has", [in_v1, in_v2])
def test_a_peak_between_two_polls_makes_it_unknown_until_a_poll_sees_as_much(machine, has):
    has(machine, GIB, 0, GIB, 2 * GIB)
    assert after(machine, *PEAKS) == (GIB, 2 * GIB)
    has(machine, GIB, 0, GIB, 30 * GIB)
    assert after(machine, *PEAKS) == (None, 30 * GIB)
    has(machine, 28 * GIB, 0, GIB, 30 * GIB)
    assert after(machine, *PEAKS) == (28 * GIB, 30 * GIB)


def test_without_a_cgroup_mapped_files_are_left_out(machine):
    machine.step(9, "7.batch")
    rss = {"Anon": GIB, "Shmem": GIB, "File": 62 * GIB}
    machine.process(10, parent=9, memory=64 * GIB, rss=rss)
    assert after(machine, "memory_used_bytes", *PEAKS) == (2 * GIB, 2 * GIB, 64 * GIB)
    machine.process(10, parent=9, memory=64 * GIB, peak=80 * GIB, rss=rss)
    assert after(machine, *PEAKS) == (None, 80 * GIB)


def test_the_verdict_and_the_share_go_by_it_if_every_node_knows_it():
    cached = node(8, peak_memory_bytes=64 * GIB, peak_own_memory_bytes=GIB)
    job, _ = judged(cached, memory_bytes=64 * GIB)
    assert job.verdicts[0].text == "memory far below the request: peak 1 GiB of 64 GiB"
    assert judged(cached, cached)[0].peak_own_memory_bytes == 2 * GIB
    unsure = node(8, peak_memory_bytes=64 * GIB)
    assert verdict(cached, unsure, cores=16, memory_bytes=128 * GIB) is None


@pytest.mark.parametrize(("accounted", "own"), [(None, GIB), (8 * GIB, GIB), (20 * GIB, None)])
def test_the_history_keeps_it_unless_accounting_saw_far_more(tmp_path, accounted, own):
    site, job = Site(tmp_path / "history"), running()
    sizes = {"peak_memory_bytes": 8 * GIB, "peak_own_memory_bytes": GIB}
    site.poll(60, job._replace(cpu_seconds=60, measured_seconds=60, **sizes))
    site.poll(120, ended(job, 100))
    site.add(
        Run(
            job.id,
            "completed",
            "completed",
            start_time=T,
            end_time=T + 100,
            peak_memory_bytes=accounted,
        )
    )
    assert site.runs("peak_own_memory_bytes") == [(own,)]
