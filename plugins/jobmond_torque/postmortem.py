"""What only Torque and PBS Pro can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job


def why_it_ended(job: Job) -> str | None:
    if job.outcome == "failed" and (job.exit_code or 0) < 0:
        return f"The server could not start it, or had to stop it (status {job.exit_code})."
    return None
