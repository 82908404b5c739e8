"""The one place that makes text safe and keeps sizes in bounds. Every packet passes through it.

One byte that is not printable ASCII, one of `< > & " '`, or one metric of more than about 1,000
bytes makes the XML of a whole cluster ill-formed, and any user can choose a job's name.
"""

from __future__ import annotations

import functools
import itertools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

MAX_BYTES = 900  # of name, units and value; gmond's whole <METRIC> tag has to fit 1,024
MAX_NAME = 128
MAX_LABEL = 100  # of units, a title, a group or a description
MAX_NUMBER = 1e30
BATCH = 128  # metrics that are tested at once

_UNSAFE = re.compile(r"""[^ -~]|[<>&"']""")
# gmond rewrites a colon, gmetad makes file names of names, and the frontend URLs.
_UNSAFE_IN_NAME = re.compile(r"[^A-Za-z0-9_.+\[\]-]")
_PRINTABLE = [chr(code) for code in range(32, 127)]
_SAFE = "".join(char for char in _PRINTABLE if not _UNSAFE.match(char)).encode()
_SAFE_IN_NAME = "".join(char for char in _PRINTABLE if not _UNSAFE_IN_NAME.match(char)).encode()


class Label(NamedTuple):
    """What gmond is told about a metric, apart from its name and value."""

    type: str
    units: str = ""
    title: str = ""
    group: str = ""
    desc: str = ""  # a description; the name is that of gmetric's flag


class Metric(NamedTuple):
    name: str
    value: str | float
    label: Label


def safe_text(text: str) -> str:
    # The test is several times faster than the substitution, and nearly all text passes it.
    if text.isascii() and not text.encode().translate(None, _SAFE):
        return text
    return _UNSAFE.sub("_", text)


def safe_name(name: str) -> str:
    if name.isascii() and not name.encode().translate(None, _SAFE_IN_NAME):
        return name
    return _UNSAFE_IN_NAME.sub("_", name)


def sanitize(metrics: Iterable[Metric]) -> list[Metric]:
    """The metrics as they may be sent. A number that is not finite is unknown, and stays behind."""
    return list(itertools.chain.from_iterable(sanitized_batches(metrics)))


def sanitized_batches(metrics: Iterable[Metric]) -> Iterator[list[Metric]]:
    """The same, a few at a time. Those of a batch share their label."""
    for label, alike in itertools.groupby(metrics, operator.itemgetter(2)):
        while batch := list(itertools.islice(alike, BATCH)):
            if _are_safe_strings(batch, label):  # as nearly all records are
                yield batch
            else:
                yield from ([safe] for safe in map(_made_safe, batch) if safe)


def _made_safe(metric: Metric) -> Metric | None:
    name, value, label = safe_name(metric.name)[:MAX_NAME], metric.value, _safe_label(metric.label)
    if label.type == "string":
        value = safe_text(str(value))[: MAX_BYTES - len(name) - len(label.units)]
    elif not isinstance(value, (int, float)) or not abs(value) < MAX_NUMBER:
        return None
    elif isinstance(value, bool):
        value = int(value)
    elif label.type == "uint32" and not (isinstance(value, int) and 0 <= value < 2**32):
        label = label._replace(type="double")  # Ganglia has no 64-bit integer
    return Metric(name, value, label)


def _are_safe_strings(batch: Sequence[Metric], label: Label) -> bool:
    names, values, _ = zip(*batch)
    if label.type != "string" or label != _safe_label(label) or set(map(type, values)) != {str}:
        return False
    all_names, all_values = "".join(names), "".join(values)
    longest_name = max(map(len, names))
    return (
        longest_name <= MAX_NAME
        and longest_name + max(map(len, values)) + len(label.units) <= MAX_BYTES
        and safe_name(all_names) == all_names
        and safe_text(all_values) == all_values
    )


@functools.lru_cache(4096)
def _safe_label(label: Label) -> Label:
    return Label(*(safe_text(text)[:MAX_LABEL] for text in label))
