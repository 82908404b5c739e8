"""Made-up profiles, which agree with the totals of the demo's runs."""

from __future__ import annotations

import functools

from jobmond.analysis.profile import MOST_POINTS, Profile
from jobmond.model import Run

# Phases of a run, of equal length: its busy cores against their mean, and memory against its peak.
_USUAL = ((0.8, 0.3), (1, 0.6), (1, 0.85), (1.1, 0.9), (1.1, 1), (1.1, 1), (1.1, 0.95), (0.8, 0.5))
_STALLED = (*[(1.6, 1)] * 5, *[(0, 1)] * 3)


def added_to(run: Run) -> Run:
    seconds = run.measured_seconds
    if not (seconds and run.cores and run.peak_memory_bytes):
        return run
    gpus = (
        run.gpus * (run.gpu_seconds or 0) / run.gpu_measured_seconds
        if run.gpus and run.gpu_measured_seconds
        else None
    )
    step = 1 << (seconds // MOST_POINTS).bit_length()  # so that many runs share one
    text, busiest = _profile(
        seconds // step * step,
        any(verdict.name == "stalled" for verdict in run.verdicts or ()),
        float(f"{(run.cpu_seconds or 0) / seconds:.2g}"),
        run.cores,
        run.peak_memory_bytes,
        gpus and round(gpus, 1),
    )
    return run._replace(profile=text, busiest_cores=busiest)


@functools.lru_cache(maxsize=4096)
def _profile(
    seconds: int, is_stalled: bool, busy: float, cores: int, memory: int, gpus: float | None
) -> tuple[str, float | None]:
    profile, phases = Profile(), _STALLED if is_stalled else _USUAL
    # The last comes first, since that sets the step once and for all.
    for place, (of_cores, of_memory) in reversed(list(enumerate(phases))):
        since, until = (seconds * end // len(phases) for end in (place, place + 1))
        profile.add(since, until, (min(busy * of_cores, cores), memory * of_memory, gpus))
    return profile.text(), profile.busiest_cores
