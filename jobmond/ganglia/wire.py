"""gmetric's packets, for Ganglia 3.1 and later. XDR: big-endian words, strings padded to four."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from jobmond.ganglia.gate import Label, Metric, safe_text, sanitize

METADATA, STRING_VALUE = 128, 133
SLOPE_BOTH = 3  # a gauge
TMAX = 60
_PADDING = (b"", b"\0\0\0", b"\0\0", b"\0")


def packets(metrics: Iterable[Metric], host: str, spoof: str | None, dmax: int) -> Iterator[bytes]:
    """Two for each metric. Metadata goes every time: dmax counts from it, and gmond may be new.

    With `spoof`, as "address:name", gmond files the metrics under that host, not the sender.
    """
    sender = _string(safe_text(spoof or host))
    metadata_start, value_start = _word(METADATA) + sender, _word(STRING_VALUE) + sender
    spoofed = _word(bool(spoof))
    value_format = spoofed + _string("%s")
    last_label, before, after = None, b"", b""
    for name, value, label in sanitize(metrics):
        if label is not last_label and label != last_label:  # thousands of records share one
            before, after = spoofed + _string(label.type), _described(label, spoof, dmax)
        last_label = label
        packed = _string(name)
        yield b"".join((metadata_start, packed, before, packed, after))
        yield b"".join((value_start, packed, value_format, _string(str(value))))


def _described(label: Label, spoof: str | None, dmax: int) -> bytes:
    pairs = {
        "SPOOF_HOST": safe_text(spoof or ""),
        "GROUP": label.group,
        "DESC": label.desc,
        "TITLE": label.title,
    }
    given = [_string(key) + _string(text) for key, text in pairs.items() if text]
    numbers = SLOPE_BOTH, TMAX, dmax, len(given)
    return b"".join([_string(label.units), *map(_word, numbers), *given])


def _word(number: int) -> bytes:
    return number.to_bytes(4, "big")


def _string(text: str) -> bytes:
    size = len(text)
    return size.to_bytes(4, "big") + text.encode() + _PADDING[size % 4]
