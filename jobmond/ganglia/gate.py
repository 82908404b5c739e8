"""The one place that makes text safe and keeps sizes in bounds. Every packet passes through it.

One byte that is not printable ASCII, one of `< > & " '`, or one metric of more than about 1,000
bytes makes the XML of a whole cluster ill-formed, and any user can choose a job's name.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

MAX_BYTES = 900  # of name, units and value; gmond's whole <METRIC> tag has to fit 1,024
MAX_NAME = 128
MAX_LABEL = 100  # of units, a title, a group or a description
MAX_NUMBER = 1e30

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
    safe = []
    of_records, room = None, 0  # the label of the last string, and what it leaves of MAX_BYTES
    for metric in metrics:
        name, value, label = metric
        # Nearly all are records that need no change, so those take a short way.
        if label is of_records and isinstance(value, str) and _is_safe(name, value, room):
            safe.append(metric)
            continue
        name = safe_name(name)[:MAX_NAME]
        label = _safe_label(label)
        if label.type == "string":
            value = safe_text(str(value))[: MAX_BYTES - len(name) - len(label.units)]
            if label == metric.label:
                of_records, room = metric.label, MAX_BYTES - len(label.units)
        elif not isinstance(value, (int, float)) or not abs(value) < MAX_NUMBER:
            continue
        elif isinstance(value, bool):
            value = int(value)
        elif label.type == "uint32" and not (isinstance(value, int) and 0 <= value < 2**32):
            label = label._replace(type="double")  # Ganglia has no 64-bit integer
        unchanged = value is metric.value and (name, value, label) == metric
        safe.append(metric if unchanged else Metric(name, value, label))
    return safe


def _is_safe(name: str, value: str, room: int) -> bool:
    return (
        len(name) <= MAX_NAME
        and len(name) + len(value) <= room
        and name.isascii()
        and value.isascii()
        and not name.encode().translate(None, _SAFE_IN_NAME)
        and not value.encode().translate(None, _SAFE)
    )


@functools.lru_cache(4096)
def _safe_label(label: Label) -> Label:
    return Label(*(safe_text(text)[:MAX_LABEL] for text in label))
