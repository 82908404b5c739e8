"""What must hold for any bytes at all. Each target raises if it does not."""

import contextlib
import functools
import json
import re
import tempfile
from pathlib import Path
from unittest import mock

from jobmond.analysis import outlook, postmortem, profile
from jobmond.analysis.analyst import Analyst
from jobmond.analysis.poll import Poll
from jobmond.analysis.usage import FromNodes
from jobmond.backend import Answer
from jobmond.config import file, settings
from jobmond.config.setting import Config, Entry
from jobmond.errors import JobmondError
from jobmond.ganglia import readback, wire
from jobmond.ganglia.gate import MAX_BYTES, Label, Metric, sanitize
from jobmond.ganglia.node_reports import in_gmond
from jobmond.ganglia.output import Ganglia
from jobmond.ganglia.records import decode_poll
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, find_route
from jobmond.ganglia.wholeness import Remains
from jobmond.history import file as history_file
from jobmond.history import importing, lookup, store
from jobmond.history.period import Period
from jobmond.mail import template
from jobmond.model import Node, Request, Snapshot
from jobmond.pipeline import Pipeline
from jobmond.polling.bundled import BUNDLED
from jobmond.polling.poller import Poller, Reading
from jobmond.polling.sources.saved_output import recognise
from jobmond.polling.sources.source import Asked, Fixed
from jobmond.prometheus import text as prometheus_text
from jobmond.queries import job_ids, periods
from jobmond.queries.digests import Digest
from jobmond.queries.dry_run import DryRun, Result
from jobmond.queries.job_rows import Row
from jobmond.queries.nodes import Filters, matching
from jobmond.queries.report import parse_by
from jobmond.state import StateFolder
from jobmond.toolkit import hostlist
from jobmond.toolkit.ranges import count_tasks
from jobmond.toolkit.runs import to_job
from jobmond.toolkit.screen import Screen
from jobmond.views import digest, dry_run, job_detail, job_files, job_table, nodes, status
from jobmond_lsf import allocation
from jobmond_node import nvidia, procfs
from jobmond_node.survey import Surveyor
from jobmond_slurm import assoc_mgr, limits, priorities, resources, scontrol
from jobmond_slurm.demo import listings
from jobmond_torque import ended, parse_node_request, select, slots
from tests.fuzz.history_targets import damaged_history, socket_question
from tests.slurm.test_limits import waiting
from tests.standins import a_job, backend, encoder, pipeline

UNSAFE = re.compile(r"""[^ -~]|[<>&"']""")
NODE_JOB = re.compile(r"([0-9]{1,20}(\.[0-9]{1,20}|\[[0-9]{1,20}\])?|worker-[0-9]+)(@[0-9]+)?")
GRAMMARS = (
    parse_node_request,
    select.parse_select,
    slots.exec_host,
    slots.slots_in_use,
    hostlist.expand,
    count_tasks,
    resources.tres,
    resources.gpus,
    allocation.requirement,
    allocation.slots_by_host,
)


def listing(data):
    """Saved output is refused in words, or goes all the way to packets and to the terminal."""
    try:
        reader, answers = recognise("input", data, list(map(backend, BUNDLED)))
    except JobmondError:
        return
    run = DryRun(encoder(reader, monarch=reader.monarch))
    poll = pipeline(Fixed(reader, Asked(answers, None)), ask_nodes=lambda *_: {}).poll()
    run.take(poll)
    metrics = encoder(reader, monarch=reader.monarch).encode(poll)
    if poll.error and not isinstance(poll.error, JobmondError):
        raise poll.error
    strings = [metric for metric in metrics if metric.label.type == "string"]
    assert sanitize(strings) == strings
    assert len({metric.name for metric in metrics}) == len(metrics)
    json.loads(dry_run.as_json(Result([run], [], Route(), 60)), parse_constant=int)
    rows = [Row(poll, job) for job in poll.jobs or ()]
    for shown in (
        job_table.columns(job_table.folded(rows), list(job_table.COLUMNS), Screen(80)),
        "".join(job_files.as_csv(rows)),
        *(job_detail.in_detail(row, Screen()) for row in rows),
    ):
        assert shown.replace("\n", "").isprintable()
    for answer in answers:
        reader.redact(answer)
    assert all(
        part.replace("\n", "").isprintable() for part in status.parts(poll, Screen(80), True)
    )
    if not poll.error:
        values = {metric.name: str(metric.value) for metric in sanitize(metrics)}
        assert len(decode_poll.poll(reader.name, values, 0).alerts) == min(len(poll.alerts), 100)


def grid_engine_poll(data):
    """The answers of one poll depend on each other. Here they have blank lines between them."""
    kinds = ("resources", "jobs", "hosts", "accounting")
    answers = [Answer(kind, body) for kind, body in zip(kinds, data.split(b"\n\n"))]
    reader = backend("sge")
    poll = pipeline(Fixed(reader, Asked(answers, 1798281400)), ask_nodes=lambda *_: {}).poll()
    if poll.error and not isinstance(poll.error, JobmondError):
        raise poll.error
    metrics = sanitize(encoder(reader).encode(poll))
    assert len({metric.name for metric in metrics}) == len(metrics)


def records(data):
    """Anyone can send to gmond. Each line is a metric's name and its value."""
    pairs = (line.partition(" ")[::2] for line in data.decode(errors="replace").split("\n"))
    values = {f"jobmond_slurm_{name}": value for name, value in (("heartbeat", "9"), *pairs)}
    remains = Remains(values, {})
    for name in remains.backends():
        remains.is_whole(name)
    with contextlib.suppress(JobmondError):
        poll = decode_poll.poll("slurm", values, 0)
        list(status.parts(poll, Screen(80), True))
        listed = list(matching([poll], Filters(set(), set(), ())))
        nodes.as_text(listed, [poll], Screen(80), False)
        rows = [Row(poll, job) for job in poll.jobs]
        job_table.sort(rows, list(job_table.COLUMNS), False)
        job_table.columns(job_table.folded(rows), list(job_table.COLUMNS), Screen(80))
        for row in rows:
            seen = outlook.of(row.job, poll, backend("slurm"))
            job_detail.in_detail(row._replace(outlook=seen), Screen(80))


def accounting(data):
    """Any file is refused in words, or goes into a history and out again."""
    for reader in map(backend, ("slurm", "torque", "sge", "lsf")):
        text = data.decode(errors="replace")
        if not reader.is_accounting(text):
            continue
        with history_file.in_memory() as history, contextlib.suppress(JobmondError):
            runs = reader.read_accounting(text.split("\n"), lambda *_: None)
            importing.load(history, reader.name, runs, importing.Tally(), lambda _: None)
            for _, run in lookup.in_period(history, 0, 2**33):
                assert postmortem.examine(to_job(run), reader).why
                Period(history, run.end_time - 100, run.end_time + 1).by("user")
                break


def collectors(data):
    """What a live scheduler's further commands print, which no recognising stands before."""
    answer = Answer("accounting", data, "the output", fields=("7.head",))
    slurm = backend("slurm")
    readers = [
        functools.partial(kind(source).read, [answer], 9)
        for source in (slurm, backend("torque"), backend("sge"), backend("lsf"))
        for kind in source.collector_types
    ]
    readers.append(functools.partial(scontrol.usable_cores, answer))
    readers.append(functools.partial(ended.add_ended, Snapshot(), answer))
    for read in readers:
        with contextlib.suppress(JobmondError):
            read()


def node_reports(data):
    """The node backend's metrics, as in `records`, by way of gmond's XML, up to the verdicts."""
    lines = (line.partition(b" ")[::2] for line in (b"heartbeat 900", *data.split(b"\n")))
    tag = b'<METRIC NAME="jobmond_node_%s" VAL="%s" TN="1" DMAX="0"/>'
    xml = b'<HOST NAME="n1">' + b"".join(tag % pair for pair in lines)
    reports = in_gmond(readback.parse(xml, ("jobmond_",)))
    slurm = backend("slurm")
    job = a_job(7, hosts=("n1",), cores=4, gpus=1, start_time=100, memory_bytes=1 << 40)
    reading = Reading(Snapshot([job], [Node("n1", "mixed", 8, 4)]), 900, 900)
    poll = Analyst(slurm).analyse(reading, FromNodes("slurm", reports))
    sanitize(encoder(slurm).encode(poll))


def node_processes(data):
    """What a user chooses: a process's name, command, environment, cgroups, and a file it names.

    They have blank lines between them. `{text}` is that text again and again, as far as is read,
    so that a short input can show a pattern that takes too long.
    """
    parts = [*data.decode(errors="replace").split("\n\n"), *[""] * 4]
    name, command, environment, cgroups, named_file = parts[:5]
    files = {
        "cmdline": _stretched(command, procfs.MAX_FILE_BYTES),
        "environ": "\0".join(_stretched(line, 1000) for line in environment.split("\n")),
        "cgroup": _stretched(cgroups, 250).replace("\0", ""),
    }
    proc = MadeUpProc(_stretched(named_file, procfs.MAX_FILE_BYTES))
    for daemon in ("slurmstepd", "pbs_mom", "sge_shepherd", "sbatchd", "sshd"):
        parent = proc.add(daemon, 0, 0, cmdline="slurmstepd: [7.batch]")
        proc.add(name[:15], parent, 54321, **files)
    node = backend("node")
    with mock.patch("time.sleep"):
        survey = Surveyor(proc, "/dev/null", 1000, 60, None).survey()
    answers = [Answer("survey", json.dumps(survey).encode())]
    poll = pipeline(Fixed(node, Asked(answers, 900))).poll()
    assert not poll.error and not any("job record" in line for line in poll.problems)
    ids = [job.id for job in poll.jobs] + [fields[1] for fields in survey["stray_jobs"]]
    assert all(map(NODE_JOB.fullmatch, ids))
    assert all(0 < job.cores <= survey["most_cores"] for job in poll.jobs if job.cores is not None)
    metrics = encoder(node, monarch=False).encode(poll)
    strings = [metric for metric in metrics if metric.label.type == "string"]
    assert sanitize(strings) == strings
    assert len({metric.name for metric in metrics}) == len(metrics)


def _stretched(text, length):
    return re.sub(r"\{([^{}]+)\}", lambda part: part[1] * (length // len(part[1])), text, count=1)


class MadeUpProc(procfs.Proc):
    """It opens no file, so that an input cannot name a real one."""

    def __init__(self, named_file):
        super().__init__("/dev/null")
        self._named_file, self._files = named_file, {}

    def add(self, name, parent, uid, **files):
        pid = len(self._files) + 1
        stat = f"{pid} ({name}) S {parent} {'0 ' * 15}1 0 0 0 0 0"
        self._files[pid] = {"stat": stat, "status": f"Uid: {uid}", **files}
        return pid

    def processes(self):
        return {pid: self.stat(pid) for pid in self._files}

    def uptime(self):
        return 1000

    def users_file(self, path):
        return self._named_file

    def _read(self, file, pid, tid=None):
        return self._files[pid].get(file)


def nvidia_smi(data):
    """Its two answers, with a blank line between them."""
    cards, _, processes = data.decode(errors="replace").partition("\n\n")
    with contextlib.suppress(JobmondError):
        assert all(0 <= (card.busy or 0) <= 1 for card in nvidia.parse(cards, processes))


def state(data):
    """A damaged state file costs what it held, and never a poll."""
    slurm = backend("slurm")
    output = Ganglia(encoder(slurm, cap=100), Sender(Route(), 60, 10**6))
    listed = Fixed(slurm, Asked(listings([a_job(account="a")], []), 9))
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "slurm.json").write_bytes(data)
        polled = Pipeline.of(Poller(listed, ""), [output], StateFolder(folder))
        poll = polled.poll()
        assert not (poll.error or polled.deliver(poll)["Ganglia"] or polled.save_state())


def mail_template(data):
    with tempfile.NamedTemporaryFile() as wording, contextlib.suppress(JobmondError):
        Path(wording.name).write_bytes(data)
        waste = Digest("user1", [Row(None, a_job(run_seconds=9))], 1, 200, 0)
        bytes(digest.as_mail(waste, template.load(wording.name), Config()))


def slurm_limits(data):
    """What scontrol, sacctmgr and sprio say of limits and priorities, up to the advice."""
    snapshot, slurm = Snapshot(), backend("slurm")
    assoc_mgr.add(snapshot, data.decode(errors="replace"))
    with contextlib.suppress(JobmondError):
        snapshot.facts += priorities.Sprio(slurm).read([Answer("sprio", data)], 9).facts
    jobs = limits.with_limits(_waiting_at_limits(), snapshot.facts)
    for job in priorities.with_priorities(jobs, snapshot.facts):
        assert all(outlook.cause_and_advice(job, slurm))


@functools.cache
def _waiting_at_limits():
    return [*waiting().values(), a_job(7, "queued", queue="a,b", queue_priorities=(1, 1))]


def profiles(data):
    """Two stored profiles, a line each. It does not matter which is laid over which."""
    first, _, second = data.decode(errors="replace").partition("\n")
    both = profile.overlaid(first, second)
    if profile.Profile.parse(first) and profile.Profile.parse(second):
        assert profile.Profile.parse(both) and both == profile.overlaid(second, first)
    job = a_job(profile=both, start_time=100, end_time=100 + len(data) ** 3, cores=2, gpus=1)
    job_detail.in_detail(Row(Poll("slurm", 9, 9), job), Screen(80))


def prometheus_file(data):
    """What a daemon keeps of another's part of the file, it can read again."""
    samples = prometheus_text.read(data.decode(errors="replace"))
    assert sorted(prometheus_text.read(prometheus_text.written(samples))) == sorted(samples)


def typed_words(data):
    """Two of a user's, a line each: as times, groupings, ids, and a job's way to ask."""
    first, _, second = data.decode(errors="replace").partition("\n")
    for parse in (periods.parse_future, periods.parse_month, periods.parse_year):
        with contextlib.suppress(JobmondError):
            parse(first)
    with contextlib.suppress(JobmondError):
        assert all(0 <= time < store.LATEST_TIME for time in periods.parse_period(first, second))
    with contextlib.suppress(JobmondError):
        parse_by([first, second])
    job_ids.is_part(a_job(first), second)
    job = a_job(dialect=first, cores=4, nodes=2, gpus=2, tasks=len(second), memory_bytes=1 << 30)
    for name in ("slurm", "torque", "sge", "lsf"):
        backend(name).flags_for(job, Request(600, 2, 1 << 20, 1))


def grammars(data):
    for parse in GRAMMARS:
        with contextlib.suppress(ValueError):
            parse(data.decode(errors="replace"))


def gate(data):
    name, value, *label = (data.decode(errors="surrogateescape").split("|") + [""] * 4)[:5]
    [metric] = sanitize([Metric(name, value, Label("string", *label))])
    assert not UNSAFE.search("".join([metric.name, metric.value, *metric.label]))
    assert len(metric.name + metric.value + metric.label.units) <= MAX_BYTES
    assert all(len(packet) % 4 == 0 for packet in wire.packets([metric], name, value, 60))


def configuration(data):
    """As jobmond.conf, and as gmond.conf, but without includes: those could name any file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "conf"
        path.write_bytes(re.sub(rb"\(", b"", data))
        with contextlib.suppress(JobmondError):
            config = file.load(str(path))
            file.unknown_keys(config, settings.ALL)
            for setting in settings.ALL:
                config[setting]
        with contextlib.suppress(JobmondError):
            find_route(Config({"GMOND_CONF": Entry(str(path), "test")}), [])


TARGETS = {
    target.__name__: target
    for target in (
        listing,
        grid_engine_poll,
        accounting,
        collectors,
        records,
        node_reports,
        node_processes,
        nvidia_smi,
        state,
        mail_template,
        slurm_limits,
        profiles,
        prometheus_file,
        typed_words,
        socket_question,
        damaged_history,
        grammars,
        gate,
        configuration,
    )
}
