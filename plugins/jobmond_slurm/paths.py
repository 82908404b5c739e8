"""The file to which a job writes its errors. Slurm shows it with its placeholders."""

from __future__ import annotations

import re

from jobmond_slurm.resources import EMPTY

_PLACEHOLDER = re.compile(r"%(\d{0,2})(.)")
NO_TASK = "4294967294"  # what Slurm puts for %a outside an array


def error_file(stderr: str, stdout: str, ids: tuple[str, str], owner: str, name: str) -> str | None:
    """Fills in the placeholders that it knows. `ids` are the shown id and the unique id."""
    path = stdout if stderr in EMPTY else stderr
    if path in EMPTY:
        return None
    shown_id, unique_id = ids
    array, _, task = shown_id.partition("_")
    if task and path.endswith(f"/slurm-{unique_id}.out"):  # 22.05 shows a plain job's default
        return f"{path.rpartition('/')[0]}/slurm-{shown_id}.out"
    if "\\" in path:  # which turns the placeholders off
        return path.replace("\\", "")
    numbers = {
        "j": unique_id,
        "J": unique_id,  # a batch script has no step to add
        "A": array if task else unique_id,
        "a": task or NO_TASK,
        "b": (task or NO_TASK)[-1],
    }
    texts = {"%": "%", "u": owner, "x": name}

    def filled(match: re.Match[str]) -> str:
        width, letter = match.groups()
        number = numbers.get(letter)
        return number.zfill(min(int(width or 0), 10)) if number else texts.get(letter) or match[0]

    return _PLACEHOLDER.sub(filled, path) if "%" in path else path
