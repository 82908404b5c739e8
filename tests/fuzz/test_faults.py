import random
import re

import pytest

from tests.fuzz.history_targets import SOCKET_QUESTIONS, socket_question
from tests.fuzz.targets import TARGETS, listing
from tests.support import FIXTURES

ROUNDS = 100
ODD = [
    b"",
    b"\n",
    b"0",
    b"-1",
    b"9" * 19,
    b"9" * 5000,
    b"\xff",
    "²".encode(),
    "٣".encode(),
    b"[",
    b"<",
]


@pytest.mark.parametrize(
    "path", sorted((FIXTURES / "faults").iterdir()), ids=lambda path: path.name
)
def test_an_input_that_once_showed_a_fault(path):
    TARGETS[path.name.partition("-")[0]](path.read_bytes())


@pytest.mark.parametrize(
    "name",
    [
        "recording-1/slurm-1-squeue.txt",
        "recording-1/slurm-2-sinfo.txt",
        "pbspro/qstat-f.txt",
        "pbspro/pbsnodes-a.txt",
        "torque/6.1.3/mtime-after-qalter.qstat-x.xml",
        "sge/8.1.9/odd-bytes.qstat.xml",
        "sge/8.1.9/hostdown.qhost.xml",
        "sge/8.1.9/busy.qacct-j.txt",
        "workqueue/debian-9.9/catalog-query.json",
        "slurm/22.05/scontrol-show-node-d.txt",
    ],
)
@pytest.mark.slow
def test_a_spoilt_listing_is_read_or_refused(name):
    chance, whole = random.Random(7), (FIXTURES / name).read_bytes()
    for _ in range(ROUNDS):
        pieces = re.split(rb"(\d+)", whole)
        for _ in range(3):
            pieces[chance.randrange(len(pieces))] = chance.choice(ODD)
        listing(b"".join(pieces))


@pytest.mark.parametrize("whole", SOCKET_QUESTIONS, ids=range(len(SOCKET_QUESTIONS)))
def test_a_spoilt_question_is_answered_or_refused(whole):
    odd = [*ODD, b"null", b"true", b"1e999", b"[[]]", b"{}", b'""', b'"\\ud800"', b'"\\u0000"']
    pieces = re.split(rb'("[^"]*"|\d+)', whole)
    for place in range(1, len(pieces), 2):
        for piece in odd:
            socket_question(b"".join([*pieces[:place], piece, *pieces[place + 1 :]]))
