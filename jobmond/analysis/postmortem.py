"""Why a job ended, and what it should ask for next time."""

from __future__ import annotations

import math
import posixpath
import signal
from typing import NamedTuple

from jobmond.analysis.verdicts import Effect, effects_on
from jobmond.backend import Backend
from jobmond.model import Job, Request
from jobmond.toolkit.terminal import counted, duration, size

MIB, GIB = 1 << 20, 1 << 30
TIME_MARGIN, MEMORY_MARGIN, CORES_MARGIN = 1.5, 1.25, 1.2
WORTH_LOWERING = 0.75  # a need below this share of the request
NEAR_THE_LIMIT = 0.95
SHORTEST_MEASURED = 60  # seconds; a scheduler's samples of a shorter run can miss nearly all of it
ONE_CORE = 1.05
SHORTEST_FOR_GPUS = 600  # seconds
MOST_OF_THE_RUN = 0.75
_EXIT_CODES = {126: "a command could not be run", 127: "a command was not found"}
_SIGNALS = {signal.SIGSEGV: "a program crashed", signal.SIGKILL: "often for lack of memory"}
_CUT_SHORT = {
    "timeout": "Ask for more time. The run was cut short, so it does not tell how much.",
    "out_of_memory": "Ask for more memory. The run was cut short, so it does not tell how much.",
}


class PostMortem(NamedTuple):
    why: str
    errors: str | None  # where they went
    advice: str  # in words
    flags: str | None  # the request for next time
    request: Request | None = None  # the same, as data


def examine(job: Job, backend: Backend) -> PostMortem:
    why = backend.why_it_ended(job) or _why(job)
    errors = job.error_file
    if errors and job.work_dir and ":/" not in errors:
        errors = posixpath.join(job.work_dir, errors)
    if job.outcome != "completed" or job.run_seconds is None:
        return PostMortem(why, errors, _without_a_request(job), None)
    request = _next_request(job, job.run_seconds)
    advice = _in_words(job, request)
    if request == Request():
        return PostMortem(why, errors, advice, None)
    return PostMortem(why, errors, advice, backend.flags_for(job, request), request)


def _without_a_request(job: Job) -> str:
    if not job.outcome:
        return "No advice: no whole run is known."
    cause = "the run did not complete" if job.start_time else "it never ran"
    return _CUT_SHORT.get(job.outcome, f"No advice: {cause}.")


def _why(job: Job) -> str:
    if job.outcome == "completed":
        return "It completed normally."
    if job.outcome == "timeout":
        limit = f" of {duration(job.time_limit_seconds)}" if job.time_limit_seconds else ""
        return f"It reached its time limit{limit}, and was stopped."
    if job.outcome == "out_of_memory":
        asked = f"the {size(job.memory_bytes)}" if job.memory_bytes else "what"
        return f"It ran out of memory: it needed more than {asked} it asked for, and was killed."
    if job.outcome == "cancelled":
        return f"It was cancelled {'while it ran' if job.start_time else 'before it started'}."
    if job.outcome == "requeued":
        return "It was stopped and requeued, to run again."
    if not job.outcome:
        return "Unknown: it left the queue, and no record says how it ended."
    if job.signal:
        return f"It failed: it was killed by {_signal(job.signal)}."
    if not job.exit_code:
        said = f"gives the reason {job.reason}" if job.reason else "does not say why"
        return f"It failed, and the scheduler {said}."
    killed = f"a command was killed by {_signal(job.exit_code - 128)}"
    meaning = killed if 128 < job.exit_code < 160 else _EXIT_CODES.get(job.exit_code)
    usually = f", which usually means that {meaning}" if meaning else ""
    return f"It failed: its script ended with exit code {job.exit_code}{usually}."


def _signal(number: int) -> str:
    known = next((named for named in signal.Signals if named == number), None)
    notes = ", ".join(filter(None, (known.name, _SIGNALS.get(known)))) if known else ""
    return f"signal {number} ({notes})" if notes else f"signal {number}"


def _is_measured(job: Job) -> bool:
    return (job.measured_seconds or 0) >= max(0.9 * (job.run_seconds or 0), SHORTEST_MEASURED)


def _next_request(job: Job, seconds: int) -> Request:
    cores = memory = None
    nodes = len(job.hosts) or job.nodes or 0
    is_use_known = _is_measured(job) and nodes != 0
    may_lose_cores = is_use_known and nodes == 1 and not job.gpus
    if may_lose_cores and job.cores:
        busy = (job.cpu_seconds or 0) / (job.measured_seconds or 1)
        needed = 1 if busy <= ONE_CORE else math.ceil(CORES_MARGIN * busy)
        cores = needed if needed < WORTH_LOWERING * job.cores else None
    if is_use_known and job.peak_memory_bytes and job.memory_bytes:
        # How the peak was spread is unknown, so each node gets room for all of it.
        needed = _round_up(MEMORY_MARGIN * job.peak_memory_bytes, 256 * MIB, GIB)
        is_tight = nodes == 1 and job.peak_memory_bytes > NEAR_THE_LIMIT * job.memory_bytes
        memory = needed if is_tight or needed * nodes < WORTH_LOWERING * job.memory_bytes else None
    if cores and not memory:  # its memory may have come with its cores
        memory = job.memory_bytes
    # On fewer cores it may run longer: its mean says nothing of short bursts on all of them.
    needed = _round_up((TIME_MARGIN + 0.5 * bool(cores)) * seconds, 600, 3600)
    limit = job.time_limit_seconds
    is_worth_it = not limit or needed < WORTH_LOWERING * limit or seconds > NEAR_THE_LIMIT * limit
    return Request(needed if is_worth_it else None, cores, memory, _gpus(job, nodes))


def _are_gpus_measured(job: Job) -> bool:
    """A sample is of a moment, so a short run may have none that shows its work."""
    is_judged = effects_on(job) & {Effect.FEWER_GPUS, Effect.FEED_GPUS}
    needed = max(MOST_OF_THE_RUN * (job.run_seconds or 0), 0 if is_judged else SHORTEST_FOR_GPUS)
    watched = (job.gpu_measured_seconds or 0) / (job.gpus or 1)
    return watched >= needed > 0


def _gpus(job: Job, nodes: int) -> int | None:
    """Only those that were never at work can go: one that is seldom busy may be full of data."""
    used = max(job.gpus_used or 0, int(bool(job.peak_gpu_memory_bytes)))  # it needs what it opens
    if job.gpus_used is None or not _are_gpus_measured(job) or used >= (job.gpus or 0):
        return None
    return used if nodes == 1 or not used else None


def _round_up(amount: float, small: int, large: int) -> int:
    unit = large if amount > 4 * large else small
    return max(math.ceil(amount / unit), 1) * unit


def _in_words(job: Job, request: Request) -> str:
    seconds, cores, memory, gpus = request
    has_several_nodes, effects = (len(job.hosts) or job.nodes or 1) > 1, effects_on(job)
    parts = [
        seconds and f"a limit of {duration(seconds)}",
        cores and counted(cores, "core"),
        memory and size(memory) + (" on each node" if has_several_nodes else ""),
        gpus is not None and (counted(gpus, "GPU") if gpus else "no GPU"),
    ]
    asked = ", ".join(part for part in parts if part)
    ask = asked and f"For the same work, ask for {asked}."
    if has_several_nodes and Effect.FEWER_NODES in effects:
        # Fewer nodes may need more memory each, and more time. Only a trial can tell.
        remark = "Many of its cores were idle: try fewer nodes."
    elif Effect.FEED_GPUS in effects:
        remark = "Its GPUs mostly waited: give them more work at a time, or take smaller ones."
    elif not _is_measured(job):
        ask = ask or "Its time limit fitted."
        remark = "Too little of its use was measured for advice on cores or memory."
    else:
        ask = ask or "Its request fitted."
        remark = "" if job.peak_memory_bytes else "Its use of memory is unknown."
    return f"{ask} {remark}".strip()
