"""The advice for a job's next run, and its evidence, as sentences for its owner."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from jobmond.analysis import advice
from jobmond.analysis.advice import LEAST_RUNS, Evidence
from jobmond.analysis.verdicts import Effect, effects_on, kinds_of
from jobmond.model import Request, Run
from jobmond.toolkit.terminal import counted, duration, size


def for_fault(run: Run) -> str:
    hints = [kind.hint for kind in kinds_of(run) if kind.effect is Effect.MEND_FIRST]
    return " ".join([*hints, "Until that is mended, its use does not tell what it needs."])


def after_a_kill(run: Run, evidence: Evidence, request: Request) -> str:
    if request == Request():
        return "Ask for more memory. The run was cut short, so it does not tell how much."
    sentences = [
        f"Try {_parts(run, request)}, if its queue allows that.",
        "A run that was cut short does not tell how much it needs.",
    ]
    if evidence.completed:
        sentences.append(_figures(Evidence(evidence.completed, ()), "completed run"))
    return " ".join(sentences)


def for_completed(run: Run, evidence: Evidence, request: Request) -> str:
    sentences = [_figures(evidence, "run"), *_cut_short(evidence)]
    if len(evidence.completed) < LEAST_RUNS:
        needs = f"{LEAST_RUNS} such runs that completed well, and has {len(evidence.completed)}"
        sentences.append(f"Advice on the request needs {needs}.")
    elif request == Request():
        sentences.append("No other request is both safe and worth it.")
    else:
        sentences.append(f"For the same work, ask for {_parts(run, request)}.")
    return " ".join([*sentences, *_remarks(run, evidence, request)])


def left_out(parts: Sequence[str]) -> str:
    """For the fields of a Request that its flags do not say."""
    names = dict(zip(Request._fields, ("time", "cores", "memory", "GPUs")))
    listed = " and ".join(names[part] for part in parts)
    return listed and f" The flags lack the {listed}: change that in your script."


def _figures(evidence: Evidence, noun: str) -> str:
    used = duration(evidence.longest) + (f" and {size(evidence.peak)}" if evidence.peak else "")
    if len(evidence.like) == 1:
        return f"Your one {noun} like this took {used}."
    return f"Your {len(evidence.like):,} {noun}s like this took at most {used}."


def _cut_short(evidence: Evidence) -> Iterator[str]:
    counts = {"time": evidence.ended_by("timeout"), "memory": evidence.ended_by("out_of_memory")}
    if told := [f"{len(runs):,} ran out of {what}" for what, runs in counts.items() if runs]:
        yield f"Of those, {' and '.join(told)}."


def _parts(run: Run, request: Request) -> str:
    seconds, cores, memory, gpus = request
    parts = [
        seconds and f"a limit of {duration(seconds)}",
        cores and counted(cores, "core"),
        memory and f"{size(memory)} of memory" + " on each node" * ((run.nodes or 1) > 1),
        gpus is not None and (counted(gpus, "GPU") if gpus else "no GPU"),
    ]
    return ", ".join(part for part in parts if part)


def _remarks(run: Run, evidence: Evidence, request: Request) -> Iterator[str]:
    """What only a trial can settle."""
    effects = effects_on(run)
    if (run.nodes or 1) > 1 and effects & {Effect.FEWER_NODES, Effect.KEEP_CORES}:
        yield "Many of its cores were idle: try fewer nodes, with more time and memory on each."
    elif not request.cores and advice.fewer_cores(run, evidence):
        busy = f"{math.ceil(evidence.busiest - 0.1) or 1} of {run.cores} cores"
        yield f"They did the work of {busy}: if it can run on fewer, try that with more time."
    if Effect.FEED_GPUS in effects:
        yield "Its GPUs mostly waited: give them more work at a time, or take smaller ones."
    if evidence.count(advice.is_measured) < LEAST_RUNS <= len(evidence.completed):
        yield "Too little of their use was measured for advice on cores or memory."
