"""Holds a result against what a release gave. Additions pass; a loss or a change fails.

`scripts/test tests/released --refresh-golden` writes the files that a release still lacks. In the
others it takes over changed values, for a result that was wrong. Even then a loss fails.
"""

import json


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


def without_additions(released, now):
    if isinstance(released, dict) and isinstance(now, dict):
        return {key: without_additions(value, now[key]) for key, value in released.items()}
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return list(map(without_additions, released, now))
    return now


def check(path, result, refresh, takes_additions=False):
    """`result` is a dict, of which each item gets a line of the golden file."""
    result = json.loads(json.dumps(result))
    released = json.loads(path.read_text()) if path.exists() or not refresh else result
    faults = [
        f"{kind} {what}"
        for kind, what in differences(released, result)
        if kind == "lost" or not refresh
    ]
    assert not faults, "\n".join(faults[:20])
    if refresh:
        kept = result if takes_additions else without_additions(released, result)
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in kept.items()]
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
