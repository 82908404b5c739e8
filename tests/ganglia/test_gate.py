import random
import re
from urllib.parse import unquote

import pytest

from jobmond.ganglia.gate import MAX_BYTES, Label, Metric, sanitize
from jobmond.ganglia.records import syntax
from jobmond.ganglia.records.encode_job import JobEncoder, start
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.model import Category
from jobmond.toolkit.network import Address
from jobmond_torque.demo import listings
from tests import labs
from tests.standins import a_job
from tests.support import eventually, jobmond

SAFE = re.compile(r"""[^<>&"'\0-\x1f\x7f-\U0010ffff]*""")
ALPHABET = "abc09 =;,<>&\"'\n\t\0\x1b\x7f%/:é日\U0001f600\ud800"


def odd_text(chance):
    return "".join(chance.choices(ALPHABET, k=chance.choice([1, 5, 200, 300, 4000])))


def test_whatever_goes_in_comes_out_safe_and_small():
    chance = random.Random(4)
    for _ in range(300):
        label = Label("string", odd_text(chance), odd_text(chance), odd_text(chance))
        [(name, value, label)] = sanitize([Metric(odd_text(chance), odd_text(chance), label)])
        assert all(SAFE.fullmatch(text) for text in (name, value, *label))
        assert len(name) + len(value) + len(label.units) <= MAX_BYTES


@pytest.mark.parametrize(
    "name, value",
    [("a b", "x"), ("a", "<"), ("a", "é"), ("a" * 200, ""), ("a", "x" * 900), ("a", 7)],
)
def test_one_bad_string_among_good_ones_is_mended(name, value):
    good = [Metric(f"good_{number}", "x", Label("string")) for number in range(200)]
    bad = Metric(name, value, Label("string"))
    assert sanitize([*good, bad, *good]) == [*good, *sanitize([bad]), *good] != [*good, bad, *good]


def test_no_job_record_needs_the_gate():
    chance = random.Random(5)
    records = JobEncoder("b" * 24, False, "d" * 250, 86400)
    for _ in range(150):
        words = {key: odd_text(chance) for key in ("name", "owner", "queue", "account", "reason")}
        hosts = tuple(f"{odd_text(chance)[:60]}{n}" for n in range(chance.choice([1, 80])))
        details = (
            (odd_text(chance), odd_text(chance)),
            ("status", "x"),
            ("list", (odd_text(chance),)),
        )
        job = a_job(
            odd_text(chance),
            hosts=hosts,
            details=details,
            categories=(Category(odd_text(chance), 1),),
            **words,
        )
        chunks = [
            Metric(name, start("running", 4e9) + body, Label("string"))
            for name, body in records.chunks(job)
        ]
        assert sanitize(chunks) == chunks
        pairs = [syntax.parse(chunk.value) for chunk in chunks]
        assert all(chunk.value.count("=") == chunk.value.count(" ") + 1 for chunk in chunks)
        assert all(
            list(record)[:2] == ["status", "reported"] and record["status"] == "R"
            for record in pairs
        )
        assert sum(len(record["nodes"].split(";")) for record in pairs if "nodes" in record) == len(
            hosts
        )


def test_a_changed_name_also_travels_as_typed():
    pairs = syntax.parse(syntax.pairs_for("name", "a&b<c é=1"))
    assert (pairs["name"], unquote(pairs["name_encoded"])) == ("a_b_c___1", "a&b<c é=1")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 10**400, "text"], ids=repr)
def test_what_is_no_number_is_not_sent_as_one(value):
    assert sanitize([Metric("m", value, Label("double"))]) == []


def test_a_count_past_32_bits_does_not_wrap():
    assert sanitize([Metric("m", 2**32, Label("uint32"))]) == [Metric("m", 2**32, Label("double"))]


def test_the_largest_metric_leaves_gmond_whole(gmond):
    worst = Metric("<" * 999, "é" * 9999, Label("string", "&" * 999, '"' * 999, "\n" * 999))
    Sender(Route([Target(Address("127.0.0.1", gmond.port))]), 172800, 10000).send([worst])
    assert eventually(gmond.values) == {"_" * 128: "_" * 672}


def test_an_odd_name_and_a_wide_job_leave_gmond_and_gmetad_whole(gmond, tmp_path):
    name = "<é\n&" + "x" * 4000
    hosts = tuple(f"node{number:04}" for number in range(3000))
    jobs = [a_job(1, "queued", name=name), a_job(2, hosts=hosts, nodes=3000, cores=3000)]
    listing = listings(jobs, [], 0)[0].text()
    assert (
        jobmond("--once", "--input", "-", "--target", gmond.address, stdin=listing).returncode == 0
    )
    with labs.gmetad(tmp_path, [gmond]) as port:
        eventually(lambda: "zplugin_monarch_heartbeat" in labs.values_in(labs.fetch(port)))
        for values in (gmond.values(), labs.values_in(labs.fetch(port))):
            records = [syntax.parse(value) for key, value in values.items() if "monarch_job" in key]
            [odd] = [record for record in records if record["status"] == "Q"]
            assert (odd["name"][:6], unquote(odd["name_encoded"])[:6]) == ("____xx", name[:6])
            wide = [record["nodes"] for record in records if record["status"] == "R"]
            assert tuple(sorted(";".join(wide).split(";"))) == hosts
