"""gmetric's packets, for Ganglia 3.1 and later. XDR: big-endian words, strings padded to four."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from jobmond.ganglia.gate import MAX_BYTES, Label, Metric, safe_text, sanitized_batches

METADATA, STRING_VALUE = 128, 133
SLOPE_BOTH = 3  # a gauge
TMAX = 60
# By the length of a string that has passed the gate.
_SIZES = [size.to_bytes(4, "big") for size in range(MAX_BYTES + 1)]
_PADDINGS = [bytes(-size % 4) for size in range(MAX_BYTES + 1)]


def packets(metrics: Iterable[Metric], host: str, spoof: str | None, dmax: int) -> Iterator[bytes]:
    """Two for each metric. Metadata goes every time: dmax counts from it, and gmond may be new.

    With `spoof`, as "address:name", gmond files the metrics under that host, not the sender.
    """
    sender = _string(safe_text(spoof or host))
    metadata_start, value_start = _word(METADATA) + sender, _word(STRING_VALUE) + sender
    spoofed = _word(bool(spoof))
    value_format = spoofed + _string("%s")
    last_label, before, after = None, b"", b""
    for batch in sanitized_batches(metrics):
        if (label := batch[0].label) != last_label:  # thousands of records share one
            before, after = spoofed + _string(label.type), _described(label, spoof, dmax)
        last_label = label
        for name, value, _ in batch:  # as `_string`, whose calls would take a third of the time
            packed = _SIZES[len(name)] + name.encode() + _PADDINGS[len(name)]
            text = str(value).encode()
            size = len(text)
            yield b"".join((metadata_start, packed, before, packed, after))
            yield b"".join((value_start, packed, value_format, _SIZES[size], text, _PADDINGS[size]))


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
    return _word(len(text)) + text.encode() + bytes(-len(text) % 4)
