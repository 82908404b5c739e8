"""Holds a result against what the release gave. Additions pass; a loss or a change fails.

`scripts/test tests/released --refresh-golden` takes over changed values and additions, for a
result that was wrong. Even then a loss fails.
"""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "golden"


def differences(released, now, path=""):
    """Yields ("lost" or "changed", what) for each part of `released` that `now` does not have."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            if key in now:
                yield from differences(value, now[key], f"{path}/{key}")
            else:
                yield "lost", f"{path}/{key}"
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for index, pair in enumerate(zip(released, now)):
            yield from differences(*pair, f"{path}/{index}")
    elif released != now:
        yield "changed", f"{path}: {released!r} is now {now!r}"


def check(name, result, refresh):
    """`result` is a dict, of which each item gets a line of the golden file."""
    path = FOLDER / f"{name}.json"
    result = json.loads(json.dumps(result))
    released = json.loads(path.read_text()) if path.exists() or not refresh else {}
    faults = [one for one in differences(released, result) if one[0] == "lost" or not refresh]
    assert not faults, "\n".join(f"{kind} {what}" for kind, what in faults[:20])
    if refresh:
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in result.items()]
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
