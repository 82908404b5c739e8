"""The encoder and the decoder of job records, against each other."""

import json
import random
import re

import pytest
from pytest import approx

from jobmond.analysis.analyst import Analyst
from jobmond.demo import nodes as demo_nodes
from jobmond.fields import BY_KEY, FIELDS, details_of
from jobmond.ganglia.gate import Label, Metric, sanitize
from jobmond.ganglia.records import decode_job, decode_poll, encode_job
from jobmond.model import STATES_IN_ORDER, WAITING, Category, Job, Snapshot, Usage, Verdict
from jobmond.polling.poller import Reading
from jobmond.polling.sources.source import Demo
from tests.ganglia.vectors import VECTORS, check_vector
from tests.standins import a_job, backend, encoder, pipeline

NOW = 1_800_000_000
PREFIX = "jobmond_q_"


def on_the_wire(job, now=NOW):
    chunks = encode_job.JobEncoder("q", False, "example.org", 30).chunks(job)
    start = encode_job.start(job.state, now)
    metrics = sanitize(Metric(name, start + body, Label("string")) for name, body in chunks)
    return {metric.name: metric.value for metric in metrics}


def any_job(chance):
    """With a value, or else the default, in each field that is sent."""

    def text():
        return "".join(chance.choices("ab =;,%<é\n", k=chance.randint(1, 60)))

    def amount():
        return chance.randrange(10**7)

    by_form = {"text": text, "word": lambda: "timeout", "signed": lambda: amount() - 10**6}
    by_form.update(flag=lambda: True, number=amount, duration=amount, size=amount)
    special = {
        "state": lambda: chance.choice(STATES_IN_ORDER),
        "hosts": lambda: tuple(f"n{number}" for number in range(chance.choice([2, 900]))),
        "categories": lambda: (Category("a,b", 1, None, 3, cores=">4"),) * 80,
        "details": lambda: (("gpu_model", "a 100"), ("licences", 3)),
        "usage": lambda: Usage("q", amount(), cores_busy=0.25, load=amount()),
        "verdicts": lambda: (Verdict("idle", "idle: 0; é"), Verdict("memory", "x")),
    }
    values = {
        field.name: (special[field.name] if field.form == "special" else by_form[field.form])()
        for field in FIELDS
        if field.form != "local" and chance.random() < 0.6
    }
    job = Job(**{"id": chance.choice(["7", "7_3"]), "state": "running", **values})
    return job._replace(hosts=()) if job.state in WAITING else job


def test_each_field_that_is_not_declared_local_comes_back_as_it_was_sent():
    chance = random.Random(10)
    for _ in range(500):
        job = any_job(chance)
        [record] = decode_job.records(on_the_wire(job), PREFIX)
        assert record[1:6] == (job, "q", NOW, True, False)


@pytest.mark.parametrize("name", ["slurm", "torque", "sge", "lsf"])
def test_the_demos_jobs_come_back(name):
    source = Demo(backend(name))
    poll = pipeline(source, ask_nodes=demo_nodes.reports).poll()
    sent = sanitize(encoder(source.backend).encode(poll))
    decoded = decode_poll.poll(name, {metric.name: str(metric.value) for metric in sent}, 0)
    by_id = {job.id: job for job in decoded.jobs}
    assert len(by_id) == len(poll.jobs) and any(job.measured_seconds for job in poll.jobs)
    for job in poll.jobs:
        for field in FIELDS:
            ours, theirs = getattr(by_id[job.id], field.name), getattr(job, field.name)
            if field.form != "local":
                assert ours == (approx(theirs, abs=0.05) if type(theirs) is float else theirs), (
                    field
                )


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["what"])
def test_the_vectors_that_the_pages_decoder_passes_too(vector):
    values = {PREFIX + name: value for name, value in vector["metrics"].items()}
    decoded = {}
    for record in decode_job.records(values, PREFIX):
        job = record.job
        decoded[record.wire_id] = {
            **{key: getattr(job, field.name) for key, field in BY_KEY.items()},
            **dict(details_of(job)),
            "state": job.state,
            "nodes": job.hosts,
            "places": [f"{place}/{out_of}" for _, place, out_of in record.places],
            "reported": record.reported,
            "incomplete": not record.is_complete,
        }
    check_vector(vector, json.loads(json.dumps(decoded)))


def sent_and_read(jobs, cap=None, change=str):
    slurm = backend("slurm")
    poll = Analyst(slurm).analyse(Reading(Snapshot(jobs), NOW, NOW))
    sent = encoder(slurm, cap).encode(poll)
    assert sanitize(sent) == sent
    return poll, decode_poll.poll("slurm", {name: change(str(value)) for name, value, _ in sent}, 0)


def test_places_stay_exact_past_the_cap_and_follow_the_queue():
    jobs = [a_job(n, "queued", priority=n, queue="a,b" if n % 2 else "b") for n in range(100)]
    poll, read = sent_and_read(jobs, cap=20)
    assert 0 < len(read.jobs) < 20 and read.places["1"] == (("a", 50, 50), ("b", 99, 100))
    assert all(list(read.places[job.id]) == list(poll.places[job.id]) for job in read.jobs)


@pytest.mark.parametrize("length", range(0, 200, 7))
def test_a_full_record_has_room_for_its_places(length):
    texts = {"name": "n" * 200, "account": "a" * 200, "reason": "r" * length, "qos": "q" * 50}
    job = a_job("7_[1-99999999]", "queued", count=99_999_999, queue="a,b,c,d,e,f,g,h,i", **texts)
    _, read = sent_and_read([job])
    assert read.places[job.id] == tuple((queue, 1, job.count) for queue in "abcdefgh")


def test_places_are_worked_out_for_a_daemon_that_sends_none():
    jobs = [a_job(number, "queued", priority=number) for number in range(3)]
    poll, read = sent_and_read(jobs, change=lambda value: re.sub(r" places=\S*", "", value))
    assert read.places == poll.places != {}
