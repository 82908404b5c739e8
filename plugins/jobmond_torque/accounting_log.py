"""The server's accounting log: `MM/DD/YYYY HH:MM:SS;type;id;key=value ...`.

These types matter: Q (queued), S (started), R (rerun), E (ended), D (deleted) and A (aborted).
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from jobmond.backend import BadLine
from jobmond.errors import excerpt
from jobmond.model import JobState, Run
from jobmond.toolkit import hostlist
from jobmond.toolkit.cache import cached
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.runs import covers_every_node
from jobmond_torque import flags, sizes, slots
from jobmond_torque.jobs import ending, final_use, restarts
from jobmond_torque.sizes import Size
from jobmond_torque.values import parse_size, seconds, signed

MAX_UNFINISHED = 50_000  # jobs remembered until they end; beyond that, the oldest are dropped
_RECORD = re.compile(r"^ *(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d);([A-Za-z]);([^;\n]*);", re.M)
_KEY = re.compile(r" ([A-Za-z_][A-Za-z0-9_.]*)=")
# PBS Pro quotes a resource that has blanks. It follows the server's keys, and may imitate them.
_QUOTED_REQUEST = re.compile(r""" Resource_List\.[\w-]+=(?:"[^" ]* [^"]*"|'[^' ]* [^']*')(?= )""")
_SIZE_REQUEST = re.compile(r" Resource_List\.(?!walltime=)[\w.]+=\S*")
_REQUEST = "the request"  # our own key for those matches as one text, which many jobs share
_JOB_ID = re.compile(r"[0-9]+(?:\[[0-9]+\]|-[0-9]+)?(?=[.@]|\Z)")  # not a parent, nor a reservation
_uncached_seconds = inspect.unwrap(seconds)  # durations that never repeat would flush the cache
Record = tuple[str, str, str]  # its type, time stamp and text


def recognise(start: str) -> bool:
    return bool(_RECORD.search(start))


def runs(lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
    unfinished: dict[str, Record] = {}  # each job's last record
    for number, line in enumerate(lines, 1):
        record = _RECORD.match(line)
        if not record:
            if line.strip():
                bad_line(number, f"{excerpt(line)} is no accounting record")
            continue
        stamp, kind, whole_id = record.groups()
        if kind not in "QSREDA" or not (short_id := _JOB_ID.match(whole_id)):
            continue
        job_id, text = short_id[0], line[record.end() :]
        before = unfinished.pop(job_id, ("", "", ""))
        try:
            if kind == "E":
                yield _ended(job_id, _attributes(text))
            elif kind == "R":
                yield from _rerun(job_id, stamp, _attributes(text), before)
        except ValueError as error:
            bad_line(number, error)
        if kind in "QSR":
            unfinished[job_id] = kind, stamp, text if kind == "S" else ""
        elif kind in "DA" and before[0]:
            unfinished[job_id] = kind, *before[1:]
        if len(unfinished) > MAX_UNFINISHED:
            for oldest in list(unfinished)[: MAX_UNFINISHED // 10]:
                yield _unfinished(oldest, *unfinished.pop(oldest))
    for job_id, last in unfinished.items():
        yield _unfinished(job_id, *last)


def _attributes(text: str) -> dict[str, str]:
    """A job's name may imitate keys. The server's own come later, and win; only `user` is first."""
    if '"' in text or "'" in text:
        text = _QUOTED_REQUEST.sub("", text)
    text = f" {text.rstrip()}"
    parts = _KEY.split(text)
    attributes = dict(zip(parts[1::2], parts[2::2]))
    attributes[_REQUEST] = "".join(_SIZE_REQUEST.findall(text))
    if parts[1:2] == ["user"]:
        attributes["user"] = parts[2]
    return attributes


def _ended(job_id: str, attributes: dict[str, str]) -> Run:
    end = parse_int(attributes.get("end"))
    if not end or parse_int(attributes.get("start", "0")) is None:
        raise ValueError("it has no start and end")
    return _to_run(job_id, attributes, end)


def _to_run(job_id: str, attributes: dict[str, str], end: int | None) -> Run:
    """Without an end, the run is still going."""
    get = attributes.get
    start = parse_int(get("start")) or None
    size, hosts = _size(attributes, is_placed=bool(start or not end))
    limit = seconds(get("Resource_List.walltime"))
    pbs_pro = sizes.is_pbs_pro(attributes)
    tasks, dialect = flags.style(attributes)
    run_seconds = cpu_seconds = measured = peak = None
    if start and end:
        run_seconds, cpu_seconds, measured, peak = _usage(attributes, max(end - start, 0), size)
    status = signed(get("Exit_status"))
    if not start and status == 0:  # deleted while it waited
        status = None
    state: JobState = "unknown" if end else "running"
    outcome = signal = None
    if end and (status is not None or not start):
        has_pbs_pro_status = "run_count" in attributes or "exec_vnode" in attributes
        state, outcome, signal = ending(status, has_pbs_pro_status, run_seconds, limit)
    return Run(
        job_id,
        state,
        outcome,
        status,
        signal,
        submit_time=parse_int(get("qtime") or get("ctime")) or None,
        start_time=start,
        end_time=end,
        run_seconds=run_seconds,
        owner=get("user", "").strip('"').partition("@")[0] or None,
        account=get("account", "").strip('"') or None,
        queue=get("queue"),
        cores=(start and parse_int(get("total_execution_slots"))) or size.cores,
        gpus=size.gpus,
        cpu_seconds=cpu_seconds,
        measured_seconds=measured,
        peak_memory_bytes=peak,
        memory_bytes=sizes.memory(attributes, size, pbs_pro),
        nodes=size.nodes,
        time_limit_seconds=limit,
        restarts=restarts(attributes, waits=False),
        name=get("jobname", "").strip('"') or None,
        qos=get("Resource_List.qos"),
        hosts=hostlist.fold(hosts) or None,
        eligible_time=parse_int(get("etime")) or None,
        dialect=dialect,
        tasks=tasks,
        peak_virtual_bytes=sizes.limited_virtual_size(attributes),
    )


def _usage(attributes: dict[str, str], elapsed: int, size: Size) -> tuple[int | None, ...]:
    """The seconds run, the CPU seconds, the seconds that those cover, and the peak memory."""
    walltime = _uncached_seconds(attributes.get("resources_used.walltime"))
    used = _uncached_seconds(attributes.get("resources_used.cput"))
    run_seconds, cpu = final_use(walltime, used, elapsed, size.cores)
    peak = parse_size(attributes.get("resources_used.mem"))
    if not run_seconds or cpu is None or not (cpu or peak):  # it was never sampled
        return run_seconds, cpu, None, peak
    is_whole = covers_every_node(cpu, run_seconds, size.cores, size.nodes or 1)
    return run_seconds, cpu, run_seconds if is_whole else None, peak


def _size(attributes: dict[str, str], is_placed: bool) -> tuple[Size, list[str]]:
    """The job's size and its hosts. What cannot be read is unknown."""
    asked = _requested(attributes[_REQUEST])
    if is_placed and attributes.get("exec_host"):
        try:
            places = slots.exec_host(attributes["exec_host"])
        except ValueError:
            return asked, []
        return sizes.held_on(places, attributes, asked, asked.gpus), list(places)
    return asked, []


@cached
def _requested(request: str) -> Size:
    try:
        return sizes.requested(dict(item.split("=", 1) for item in request.split()))
    except ValueError:
        return Size()


def _rerun(job_id: str, stamp: str, attributes: dict[str, str], before: Record) -> Iterator[Run]:
    """The lost run. PBS Pro's R record describes it; Torque's is empty, so its S record is used."""
    if "end" not in attributes:
        kind, started_at, text = before
        if kind != "S":
            return
        attributes = _attributes(text)
        lasted = max(int((_time(stamp) - _time(started_at)).total_seconds()), 0)
        attributes["end"] = str((parse_int(attributes.get("start")) or 0) + lasted)
    run = _ended(job_id, attributes)
    if run.start_time and run.outcome == "node_failure":
        yield run
    elif run.start_time:
        yield run._replace(state="failed", outcome="requeued", exit_code=None, signal=None)


def _time(stamp: str) -> datetime:
    return datetime.strptime(stamp, "%m/%d/%Y %H:%M:%S")


def _unfinished(job_id: str, kind: str, stamp: str, text: str) -> Run:
    run = _to_run(job_id, _attributes(text), None) if text else Run(job_id, "queued")
    return run._replace(state="unknown") if kind in "DA" else run
