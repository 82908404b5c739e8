"""Writes page/schema.json, from which the PHP and the JavaScript take all their vocabulary.

The graphs come from graphs.py, and the rest from jobmond's own declarations. After a change to
either, run this. A test compares the two.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, get_args

import graphs

from jobmond import fields, model
from jobmond.analysis import cluster, emptying, verdicts
from jobmond.ganglia.records import keys, overview
from jobmond.history import period
from jobmond.polling import bundled, registry


def schema() -> dict[str, Any]:
    backends = {name: registry.find(name) for name in bundled.BUNDLED}
    lists = {key: "encoded_list" for backend in backends.values() for key in backend.list_details}
    return {
        "backends": {
            name: {"title": backend.title, "kind": backend.kind}
            for name, backend in backends.items()
        },
        "job_states": {keys.STATUS_LETTERS[state]: state for state in model.STATES_IN_ORDER},
        "waiting_states": model.WAITING,
        "open_states": (*model.HOLDING, *model.WAITING),
        "node_states": get_args(model.NodeState),
        "reason_classes": get_args(model.ReasonClass),
        "not_in_line": cluster.NOT_IN_LINE,
        "not_yet_eligible": cluster.NOT_YET_ELIGIBLE,
        "grace_seconds": emptying.GRACE_SECONDS,
        "keys": {**keys.FORMS, **lists},
        "labels": {key: field.label for key, field in fields.BY_KEY.items() if field.label},
        "size_units": keys.SIZE_UNITS,
        "outcomes": get_args(model.Outcome),
        "verdicts": list(verdicts.KINDS),
        "groupings": list(period.GROUPINGS),
        "overview": {
            name: {field: "text" if field in overview.TEXTS else "number" for field in row._fields}
            for name, row in overview.ROWS.items()
            if name not in ("licences", "reservations", "callers")  # which the page does not show
        },
        **graphs.schema(),
    }


def as_text(value: Any, indent: str = "") -> str:
    """JSON with each short value on one line, so that a change is easy to review."""
    line = json.dumps(value)
    if len(indent + line) <= 100 or not isinstance(value, (dict, list, tuple)):
        return line
    deeper = indent + "  "
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {as_text(item, deeper)}" for key, item in value.items()]
    else:
        items = [as_text(item, deeper) for item in value]
    return f"{line[0]}\n{deeper}" + f",\n{deeper}".join(items) + f"\n{indent}{line[-1]}"


if __name__ == "__main__":
    (Path(__file__).parent / "page" / "schema.json").write_text(as_text(schema()) + "\n")
