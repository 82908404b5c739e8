import random

import pytest

from jobmond.toolkit import hostlist
from jobmond.toolkit.ranges import count_tasks
from jobmond_slurm import clock, resources


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("g1,n[1-2]", "g1 n1 n2"),
        ("n[098-101,7]", "n098 n099 n100 n101 n7"),
        ("r[1-2]n[09-10]", "r1n09 r1n10 r2n09 r2n10"),
        ("n[1-2]-ib,n1-ib", "n1-ib n2-ib"),
        ("rack12-highmem-node-[01-02]", "rack12-highmem-node-01 rack12-highmem-node-02"),
    ],
)
def test_host_lists(text, hosts):
    assert hostlist.expand(text) == tuple(hosts.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n[1-999999999]", "over 100,000 hosts"),
        ("a[1-999]b[1-999]c[1-999]", "over 100,000 hosts"),
        ("n[3-1]", "backwards"),
        ("n[1-", "column"),
        ("n" + "[" * 100_000, "column 2"),
        ("n" * 300 + "[1-9]", "over 255 characters"),
        ("n," * 600_000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_host_lists_that_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        hostlist.expand(text)


def test_host_lists_agree_with_scontrol(slurm):
    chance = random.Random(3)
    for _ in range(25):
        hosts = {
            f"{chance.choice(['n', 'r1n', 'gpu-'])}{chance.randrange(130):0{chance.choice([1, 3])}}"
            for _ in range(40)
        }
        folded = slurm.run("scontrol", "show", "hostlistsorted", ",".join(sorted(hosts)))
        assert hostlist.expand(folded) == tuple(
            slurm.run("scontrol", "show", "hostnames", folded).split()
        )


@pytest.mark.parametrize(
    ("text", "tasks"), [("3-12%2", 10), ("0-30:5", 7), ("1,4,7", 3), ("1-1000000", 10**6)]
)
def test_array_ranges(text, tasks):
    assert count_tasks(text) == tasks


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("cpu=1,gres/gpu:l40=3", 3),
        ("gres/gpu=3,gres/gpu:l40=3", 3),
        ("gres/gpu:a100=1,gres/gpu:v100=2", 3),
        ("cpu=1,gres/gpumem=4G,gres/gpuutil=90,gres/shard=2", None),
    ],
)
def test_gpus_in_tres(text, gpus):
    assert resources.tres(text).gpus == gpus


def test_fractions_of_memory():
    assert resources.tres("cpu=16,mem=62.50G,node=2")[:3] == (16, 2, 64000 << 20)


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("gpu:a100:2(S:2,7),gpfs:ess:no_consume:1", (2, None)),
        ("gpu:a100:1(IDX:0),gpu:v100:2(IDX:2,3),shard:a100:1(IDX:1)", (3, "0,2,3")),
        ("gpu:0(IDX:N/A),shard:0", (0, None)),
        ("gpu:(null):2(IDX:0-1)", (2, "0-1")),
        ("gpu:nvidia_a100_1g.5gb:7", (7, None)),
        ("gres:gpu:a100:2", (2, None)),
        ("gres/gpu:h100", (1, None)),
        ("cpu=32,gres/gpu=2", (2, None)),
        ("gres:gpumem:4", (0, None)),
        ("(null)", (0, None)),
    ],
)
def test_gres(text, gpus):
    assert resources.gpus(text)[:2] == gpus


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0:58", 58),
        ("1:00:00", 3600),
        ("1-02:03:00", 93780),
        ("UNLIMITED", None),
        ("INVALID", None),
    ],
)
def test_durations(text, seconds):
    assert clock.seconds(text) == seconds
