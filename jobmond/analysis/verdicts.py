"""The table of verdicts. judge.py has the rules that give them, and docs/waste.md explains each."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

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


KINDS = {
    "idle": Kind(
        "End a session when you leave it, and check that the program does start.",
        Effect.KEEP_CORES,
    ),
    "stalled": Kind("See whether it hangs, and cancel it if so.", Effect.MEND_FIRST),
    "serial": Kind("Ask for one core, or tell the program to use more."),
    "pinned": Kind("Check how its processes are bound to cores.", Effect.MEND_FIRST),
    "low_efficiency": Kind("Try fewer cores, with enough time for them.", Effect.FEWER_NODES),
    "unused_node": Kind(
        "Ask for fewer nodes, or start the program on all of them.", Effect.FEWER_NODES
    ),
    "oversubscribed": Kind("Start no more threads than it has cores."),
    "memory": Kind("Ask for less memory.", yields_to_advice=True),
    "idle_gpu": Kind(
        "Ask for fewer GPUs, or check that the program finds them.", Effect.FEWER_GPUS
    ),
    "low_gpu": Kind("Give the GPUs more work at a time.", Effect.FEED_GPUS),
    # It wastes nothing itself.
    "time_limit": Kind("Ask for less time.", is_worth_a_mail=False, yields_to_advice=True),
}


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
