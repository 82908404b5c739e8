"""Jobs and nodes as the objects of `--format json`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Callable

from jobmond.analysis import efficiency, profile
from jobmond.analysis.alerts import Alert
from jobmond.analysis.poll import Poll
from jobmond.analysis.postmortem import PostMortem
from jobmond.fields import WASTE, details_of
from jobmond.model import Job, Node
from jobmond.toolkit.numbers import percent

_INNER_FIELDS_OF_A_NODE = (
    "cores_open", "queue_limits", "queue_rules", "is_out_by_plan", "has_jobs", "is_saving_power",
)  # fmt: skip


def job_object(poll: Poll, job: Job) -> dict[str, Any]:
    job = efficiency.with_run_time(job, poll.as_of)
    fields = job._asdict()
    del fields["usage"], fields["verdicts"], fields["dialect"], fields["use_now"]
    del fields["queue_priorities"], fields["planned_hosts"]
    waste = {name: value for name in WASTE if (value := fields.pop(name)) is not None}
    return {
        "backend": poll.backend,
        **fields,
        "reason_class": job.reason_class if job.state == "queued" else None,
        "placements": [placement._asdict() for placement in job.placements],
        "categories": [category._asdict() for category in job.categories],
        "details": dict(details_of(job)) | waste,
        "profile": profile_object(job),
        "time_left_seconds": efficiency.time_left(job),
        **efficiency.shares(job)._asdict(),
    }


def profile_object(job: Job) -> dict[str, Any] | None:
    points = profile.points(job.profile, job.start_time, job.end_time)
    return points._asdict() if points else None


def post_mortem_object(post_mortem: PostMortem) -> dict[str, Any]:
    why, errors, advice, flags, _ = post_mortem
    return {"why": why, "errors": errors, "advice": advice, "flags": flags}


def node_object(poll: Poll, node: Node) -> dict[str, Any]:
    fields = node._asdict()
    for name in _INNER_FIELDS_OF_A_NODE:
        del fields[name]
    return {
        "backend": poll.backend,
        **fields,
        "gpu_types": [gpus._asdict() for gpus in node.gpu_types],
        "is_empty": node.is_empty,
        "cores_free": node.cores_free,
        "cores_withheld": node.cores_withheld,
        "memory_free_bytes": node.memory_free_bytes,
        "gpus_free": node.gpus_free,
        "jobs_failed_percent": percent(node.jobs_failed, node.jobs_ended),
    }


def alert_object(backend: str | None, alert: Alert) -> dict[str, Any]:
    fields = alert._asdict()
    del fields["members"]
    return {"backend": backend, **fields}


def rows(polls: Sequence[Poll], of: Callable[[Poll], Iterable[Any]]) -> list[dict[str, Any]]:
    """Named tuples of several polls, each with its backend."""
    return [{"backend": poll.backend, **row._asdict()} for poll in polls for row in of(poll)]


def about(polls: Sequence[Poll]) -> dict[str, Any]:
    """The keys that every command's JSON has beside its own."""
    return {
        "problems": [line for poll in polls for line in (poll.failure, *poll.warnings) if line],
        "from_ganglia": [
            {"backend": poll.backend, "age_seconds": age, "records_omitted": poll.omitted}
            for poll in polls
            if (age := poll.age_seconds) is not None
        ],
    }
