"""What only LSF can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job, Request
from jobmond.toolkit.dialect import Dialect, Resource, share_of
from jobmond_lsf.causes import SENTENCES


def why_it_ended(job: Job) -> str | None:
    cause, _, words = (job.reason or "").partition(": ")
    if not words and cause in SENTENCES:  # as lsb.acct has it
        return f"{SENTENCES[cause]} ({cause})."
    return f"LSF says: {words} ({cause})." if cause.startswith("TERM_") and words else None


def dialect(memory_per: str, span: str | None) -> str | None:
    """A new -R replaces the script's, so there is none unless `span` is all else that it said."""
    return None if span is None else str(Dialect(span or "plain", Resource("mem", memory_per)))


def flags_for(job: Job, request: Request, site_per: str) -> str | None:
    """Never -n, which counts tasks; nor -gpu, which would replace the script's mode and model."""
    flags = []
    if request.time_limit_seconds:
        hours, minutes = divmod((request.time_limit_seconds + 59) // 60, 60)
        flags.append(f"-W {hours}:{minutes:02}")
    nodes = len(job.hosts) or job.nodes or 1
    shares = {"host": nodes, "task": job.tasks or job.cores, "job": 1}
    span, asked, _ = Dialect.parse(job.dialect)
    total = (request.memory_bytes_per_node or 0) * nodes
    is_less = 0 < total < (job.memory_bytes or 0)  # more would not lift a limit that -M has set
    if is_less and span and asked and (share := shares.get(asked.per)):
        unit = "" if asked.per == site_per else f"/{asked.per}"
        usage = f"rusage[mem={share_of(total, share, ('MB', 'GB'))}{unit}]"
        flags.append(f'-R "{usage}"' if span == "plain" else f'-R "{usage} {span}"')
    return " ".join(flags) or None
