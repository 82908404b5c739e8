"""Jobs and nodes as the objects of `--format json`."""

from __future__ import annotations

from typing import Any

from jobmond.analysis import efficiency
from jobmond.analysis.poll import Poll
from jobmond.model import Job, Node
from jobmond.outputs.ganglia.records.keys import further_pairs


def job_object(poll: Poll, job: Job) -> dict[str, Any]:
    job = efficiency.with_run_time(job, poll.as_of)
    fields = job._asdict()
    del fields["usage"], fields["verdicts"], fields["wasted_core_hours"]  # they are in `details`
    del fields["dialect"]
    return {
        "backend": poll.backend,
        **fields,
        "reason_class": job.reason_class if job.state == "queued" else None,
        "placements": [placement._asdict() for placement in job.placements],
        "categories": [category._asdict() for category in job.categories],
        "details": dict(further_pairs(job)),
        **efficiency.shares(job)._asdict(),
    }


def node_object(poll: Poll, node: Node) -> dict[str, Any]:
    fields = node._asdict()
    del fields["cores_open"]
    derived = {"cores_free": node.cores_free, "cores_withheld": node.cores_withheld}
    return {"backend": poll.backend, **fields, **derived}
