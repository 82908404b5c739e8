"""The keys of a job's record that are not simply one of its fields, which fields.py has."""

from __future__ import annotations

from jobmond.analysis.efficiency import Shares
from jobmond.fields import BY_KEY
from jobmond.model import JobState

STATUS_LETTERS: dict[JobState, str] = {
    "running": "R",
    "queued": "Q",
    "held": "H",
    "suspended": "S",
    "completed": "C",
    "failed": "F",
    "unknown": "U",
}
SIZE_UNITS = ("b", "kb", "mb", "gb")  # Torque's notation: each is 1,024 of the one before
# An encoded list's items are percent-encoded. So are the fields of a table's items.
LIST_FORMS = ("list", "encoded_list", "table")

# The form of each key that any backend's record may have.
FORMS: dict[str, str] = {
    "status": "word",
    "reported": "number",
    "chunks": "number",
    "backend": "word",
    "poll_interval": "number",
    "domain": "text",
    "ppn": "number",
    "nodes": "list",  # the hosts; but for a waiting job, how many it asks for
    "places": "list",  # each is PLACE/OUT_OF, in the order of the job's queues
    "categories": "table",
    "verdict": "text",
    "verdict_text": "encoded_list",
    **dict.fromkeys(Shares._fields, "number"),
    **{key: field.form for key, field in BY_KEY.items()},
}
