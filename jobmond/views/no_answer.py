"""The JSON of a command that has found nothing, so that a program still has a document to read."""

from __future__ import annotations

import json
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.views.json_objects import about


def as_json(failures: Sequence[str], polls: Sequence[Poll] = (), empty: Sequence[str] = ()) -> str:
    """`empty` names the lists that are known to be so. One that is unknown is left out."""
    document = about(polls)
    document["problems"] = [*failures, *document["problems"]]
    return json.dumps({**{name: [] for name in empty}, **document})
