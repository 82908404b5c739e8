"""The encoder and the decoder of job records, against each other."""

import random

import pytest

from jobmond.ganglia.gate import Label, Metric, sanitize
from jobmond.ganglia.records import decode_job, encode_job
from jobmond.model import ENDED, STATES_IN_ORDER, WAITING, Category, Job, Usage, Verdict

NOW = 1_800_000_000
PREFIX = "jobmond_q_"


def on_the_wire(job, now=NOW):
    chunks = encode_job.JobEncoder("q", False, "example.org", 30).chunks(job)
    start = encode_job.start(job.state, now)
    metrics = sanitize(Metric(name, start + body, Label("string")) for name, body in chunks)
    return {metric.name: metric.value for metric in metrics}


def any_job(chance):
    def maybe(value):
        return chance.choice([None, value])

    def text():
        return maybe("".join(chance.choices("ab =;,%<é\n", k=chance.randint(1, 60))))

    def amount():
        return maybe(chance.randrange(10**7))

    state = chance.choice(STATES_IN_ORDER)
    job = Job(chance.choice(["7", "7_3", "a b"]), state, text(), text(), text())
    job = job._replace(count=chance.choice([1, 40]), account=text(), reason=text())
    job = job._replace(nodes=amount(), cores=amount(), memory_bytes=amount(), submit_time=amount())
    job = job._replace(time_limit_seconds=amount(), priority=maybe(-5))
    if state == "queued":
        job = job._replace(reason_class="limit")
    if state not in WAITING:
        job = job._replace(
            hosts=tuple(f"n{number}" for number in range(chance.choice([0, 2, 900]))),
            cpu_seconds=chance.randrange(999) / 2,
            peak_memory_bytes=amount(),
            usage=maybe(Usage("q", amount(), cores_busy=0.25, load=amount())),
            verdicts=(Verdict("idle", "idle: 0; é"), Verdict("memory", "x"))[
                : chance.randint(0, 2)
            ],
            wasted_core_hours=maybe(1.25),
            categories=(Category("a,b", 1, None, 3, cores=">4"),) * chance.choice([0, 80]),
            details=(("gpu_model", "a 100"), ("licences", 3)),
        )
    if state in ENDED:
        job = job._replace(outcome="timeout", exit_code=maybe(-11), end_time=amount())
    return job


def test_a_job_comes_back_as_it_was_sent():
    chance = random.Random(10)
    for _ in range(300):
        job = any_job(chance)
        assert list(decode_job.records(on_the_wire(job), PREFIX)) == [(job, NOW, True, "q")]


def test_a_missing_chunk_is_told_and_an_older_one_ignored():
    wide = Job("1", "running", hosts=tuple(f"node{number}" for number in range(300)))
    values = on_the_wire(wide)
    narrow = wide._replace(hosts=("node1",))
    [record] = decode_job.records({**values, **on_the_wire(narrow, NOW + 30)}, PREFIX)
    assert record == (narrow, NOW + 30, True, "q")
    del values[f"{PREFIX}job_1_1"]
    [record] = decode_job.records(values, PREFIX)
    assert not record.is_complete


@pytest.mark.parametrize("junk", ["", "x", "nan", "-1", "1e99", "9" * 400])
def test_a_value_that_makes_no_sense_is_unknown(junk):
    keys = ("cores", "requested_time", "requested_memory", "cpu_seconds")
    value = "status=R reported=5 " + " ".join(f"{key}={junk}" for key in keys)
    [record] = decode_job.records({f"{PREFIX}job_0_1": value}, PREFIX)
    assert record.job == Job("1", "running")
    assert not list(decode_job.records({f"{PREFIX}job_0_1": f"reported={junk}"}, PREFIX))
