"""The answers to the jobs page's questions, as the JSON objects that it reads."""

from __future__ import annotations

from typing import Any

from jobmond.analysis import efficiency
from jobmond.analysis.arrays import has_failed
from jobmond.fields import BY_KEY, details_of
from jobmond.history import spans
from jobmond.queries.arrays import Array
from jobmond.queries.job_rows import Row
from jobmond.queries.outages import Outages
from jobmond.queries.public_history import Runs
from jobmond.views import arrays, outages
from jobmond.views.json_objects import post_mortem_object, profile_object

HOSTS_IN_A_LIST = 4
TASKS_IN_A_SUMMARY = 10
MOST_OUTAGES, MOST_VICTIMS = 500, 50  # of a node, and of an outage
TIME_LINE_STEPS = 1000  # gaps that are closer than one of these are drawn as one


def runs(answer: Runs) -> dict[str, Any]:
    return {
        "job": answer.chosen
        and {**_as_record(answer.chosen), "profile": profile_object(answer.chosen.job)},
        "runs": [_as_record(row, HOSTS_IN_A_LIST) for row in answer.rows],
        "has_more": answer.has_more,
        **({"total": answer.total._asdict()} if answer.total else {}),
        **({"array": _array(answer.array)} if answer.array else {}),
    }


def node_outages(answer: Outages) -> dict[str, Any]:
    """The latest first. The time line begins where those that are left out end."""
    shown, omitted = answer.rows[-MOST_OUTAGES:], answer.rows[:-MOST_OUTAGES]
    since = max([answer.since, *(row.outage.until or 0 for row in omitted)])
    gaps = spans.joined(
        (gap for own in answer.unwatched.values() for gap in own if gap[1] > since),
        (answer.until - since) / TIME_LINE_STEPS,
    )
    return {
        "since": since,
        "until": answer.until,
        "outages": [
            {
                **outages.as_object(row),
                "killed": list(map(outages.victim_object, row.killed[:MOST_VICTIMS])),
                "killed_count": len(row.killed),
            }
            for row in reversed(shown)
        ],
        "omitted": len(omitted),
        "killed_without_outage": list(
            map(outages.victim_object, answer.unexplained[-MOST_VICTIMS:])
        ),
        "killed_without_outage_count": len(answer.unexplained),
        "unwatched": [{"since": begin, "until": end} for begin, end in gaps],
    }


def _array(array: Array) -> dict[str, Any]:
    some = sorted(array.rows, key=lambda row: not has_failed(row.job))[:TASKS_IN_A_SUMMARY]
    return {**arrays.as_object(array), "runs": [_as_record(row, HOSTS_IN_A_LIST) for row in some]}


def _as_record(row: Row, most_hosts: int | None = None) -> dict[str, Any]:
    """Under the keys of a job's record, which the page knows, and which hold no path."""
    job = row.job
    values = {
        **{key: getattr(job, field.name) for key, field in BY_KEY.items()},
        **efficiency.shares(job)._asdict(),
        **dict(details_of(job)),
        "outcomes": row.tally and row.tally.outcomes,
        "backend": row.poll.backend,
        "state": job.state,
        "nodes": job.hosts[:most_hosts],
        "node_count": len(job.hosts) or job.nodes,
        "post_mortem": row.post_mortem and post_mortem_object(row.post_mortem),
    }
    return {key: value for key, value in values.items() if value is not None and value is not False}
