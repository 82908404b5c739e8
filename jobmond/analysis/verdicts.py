"""The table of verdicts. judge.py has their rules, and docs/reference/waste.md explains each."""

from __future__ import annotations

from collections.abc import Container
from enum import Enum, auto
from typing import NamedTuple

from jobmond.errors import UsageError, excerpt
from jobmond.model import Job, Run


class Effect(Enum):
    """What a verdict does to the advice for a job's next run."""

    NONE = auto()
    FEWER_NODES = auto()  # a job on several nodes is told to try fewer
    KEEP_CORES = auto()  # likewise; and as it did no work, it shows no number of cores
    MEND_FIRST = auto()  # it gets its hint in place of a request, and is no evidence for a cut
    FEWER_GPUS = auto()  # its GPUs count as measured, however short the run
    FEED_GPUS = auto()  # likewise, and it is told to give them more work


class Kind(NamedTuple):
    hint: str  # for the job's owner, in a digest
    effect: Effect = Effect.NONE
    is_worth_a_mail: bool = True  # if it is the job's only verdict
    yields_to_advice: bool = False  # which weighs all like runs, and may ask for more
    needs_watching: bool = False  # an ended run's final figures cannot give it


KINDS = {
    "idle": Kind(
        "End a session when you leave it, and check that the program does start.",
        Effect.KEEP_CORES,
    ),
    "stalled": Kind(
        "See whether it hangs, and cancel it if so.", Effect.MEND_FIRST, needs_watching=True
    ),
    "serial": Kind("Ask for one core, or tell the program to use more."),
    "pinned": Kind(
        "Check how its processes are bound to cores.", Effect.MEND_FIRST, needs_watching=True
    ),
    "low_efficiency": Kind("Try fewer cores, with enough time for them.", Effect.FEWER_NODES),
    "unused_node": Kind(
        "Ask for fewer nodes, or start the program on all of them.",
        Effect.FEWER_NODES,
        needs_watching=True,
    ),
    "oversubscribed": Kind("Start no more threads than it has cores.", needs_watching=True),
    "memory": Kind("Ask for less memory.", yields_to_advice=True),
    "idle_gpu": Kind(
        "Ask for fewer GPUs, or check that the program finds them.", Effect.FEWER_GPUS
    ),
    "low_gpu": Kind("Give the GPUs more work at a time.", Effect.FEED_GPUS),
    # It wastes nothing itself.
    "time_limit": Kind("Ask for less time.", is_worth_a_mail=False, yields_to_advice=True),
}


def parse_names(text: str) -> set[str]:
    """Of a list with commas, as people type it. `any` stands for them all."""
    names = {word.strip().lower().replace("-", "_") for word in text.split(",")}
    if unknown := sorted(names - {*KINDS, "any"}):
        choices = ", ".join(KINDS)
        raise UsageError(f"there is no verdict {excerpt(unknown[0])}; choose from {choices}, any")
    return set(KINDS) if "any" in names else names


def has_one_of(job: Job, names: Container[str]) -> bool:
    return any(verdict.name in names for verdict in job.verdicts)


def kinds_of(job: Job | Run) -> list[Kind]:
    """A record or a history may also hold a verdict of a later release, which has no hint here."""
    return [KINDS.get(verdict.name, Kind("")) for verdict in job.verdicts or ()]


def effects_on(job: Job | Run) -> set[Effect]:
    return {kind.effect for kind in kinds_of(job)}


def hints_for(job: Job, advice: str | None) -> list[str]:
    """Those that neither repeat its advice nor go against it."""
    kinds = kinds_of(job)
    kinds = [kind for kind in kinds if kind.effect is Effect.MEND_FIRST] or kinds
    if advice:
        kinds = [kind for kind in kinds if not (kind.yields_to_advice or kind.hint in advice)]
    return [kind.hint for kind in kinds if kind.hint]
