import csv
import doctest
import json
import random

import pytest

from jobmond.toolkit.grammar import GrammarError
from jobmond_torque import RequestPart, parse_node_request, request
from tests.standins import TORQUE
from tests.support import jobmond

with open(TORQUE / "node-specs.tsv") as table:
    TRIALS = [row[1:] for row in csv.reader(table, delimiter="\t") if row[1].startswith("nodes=")]
BAD_SYNTAX = ("Illegal attribute", "Invalid Syntax")
# qmgr can give a node such a name, and Cray mode has the bar.
TAKEN_ANYWAY = ("7node", "7node:ppn=2", "1:10g", "2fast", "10.0.0.1", "1-2", "node01|node02")


@pytest.mark.parametrize(("asked", "result", "stored"), TRIALS)
def test_agrees_with_real_torque(asked, result, stored):
    text = asked.removeprefix("nodes=")
    if result == "accepted":
        assert f"nodect={parse_node_request(text).nodes} " in stored
    elif any(words in stored for words in BAD_SYNTAX) and text not in TAKEN_ANYWAY:
        with pytest.raises(GrammarError):
            parse_node_request(text)
    elif "," not in text:
        assert parse_node_request(text).nodes >= 1


@pytest.mark.parametrize(
    ("text", "totals"),
    [
        ("node07+3", (4, 4, 0)),
        ("2:ppn=4+node07+3", (6, 12, 0)),
        ("2:ib:ppn=8:fast", (2, 16, 0)),
        ("1:ppn=2+3:ib", (4, 5, 0)),
        ("02:ppn=04", (2, 8, 0)),
        ("1:ppn=2:ppn=4", (1, 4, 0)),
        ("ppn=2", (1, 2, 0)),
        ("1+1#ppn=2", (2, 4, 0)),
        ("3:gpus=2:ppn=2+1", (4, 7, 6)),
        ("999999999999:ppn=1000", (999999999999, 999999999999000, 0)),
    ],
)
def test_totals(text, totals):
    parsed = parse_node_request(text)
    assert (parsed.nodes, parsed.cores, parsed.gpus) == totals


def test_a_gpu_mode_counts_only_after_gpus():
    first, second = parse_node_request("1:gpus=1:SHARED+n1:shared:gpus=1#ib").parts
    assert first == RequestPart(gpus=1, gpu_mode="shared", properties=("ib",))
    assert second == RequestPart(host="n1", gpus=1, properties=("shared", "ib"))


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("2:ppn=x", 7, "a number from 1"),
        ("1++1", 3, "a node count or host name"),
        ("1:mem=2gb", 3, "a property, ppn=, gpus= or mics="),
        ("1 + 1", 2, "':', '+', '#' or the end"),
        ("", 1, "a node count or host name"),
    ],
)
def test_an_error_names_the_column_and_what_was_expected(text, column, expected):
    with pytest.raises(GrammarError) as caught:
        parse_node_request(text)
    assert (caught.value.column, caught.value.expected) == (column, expected)


def test_each_part_is_read_on_its_own():
    chance = random.Random(1)
    for _ in range(300):
        parts, texts = [], []
        for _ in range(chance.randint(1, 5)):
            host = chance.choice([None, "node07", "gpu-a.example.org", "ppn2"])
            part = RequestPart(1 if host else chance.randint(1, 99), host, chance.randint(1, 64))
            items = [f"ppn={part.ppn}", "ib"]
            chance.shuffle(items)
            parts.append(part._replace(properties=("ib",)))
            texts.append(":".join([host or str(part.count), *items]))
        assert parse_node_request("+".join(texts)).parts == tuple(parts)


def test_the_documented_example():
    assert doctest.testmod(request) == (0, 2)


def test_the_command():
    assert jobmond("request", "2:ppn=4+node07").stdout.endswith("Total: 3 nodes, 9 cores, 0 GPUs\n")
    assert json.loads(jobmond("request", "node07+3", "--format", "json").stdout)["nodes"] == 4
    refused = jobmond("request", "2:ppn=")
    assert refused.returncode == 1
    assert "expected a number from 1 at column 7" in refused.stderr
