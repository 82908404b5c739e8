"""Asks nvidia-smi, in a thread, since a sick driver can hang it beyond any kill."""

from __future__ import annotations

import re
import threading
from collections import deque
from typing import NamedTuple

from jobmond.errors import ReadError, excerpt, explain
from jobmond.toolkit import threads
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.runner import CommandError, Runner

COMMAND = "nvidia-smi"
CARDS = "--query-gpu=uuid,pci.bus_id,utilization.gpu,memory.used,memory.total,power.draw"
PROCESSES = "--query-compute-apps=gpu_uuid,pid,used_gpu_memory"
NO_DRIVER_OR_CARD = (6, 9, 12)  # its exit statuses
MIB = 1 << 20

# Held for as long as an nvidia-smi runs, even across a reload, so that only one runs at a time.
_asking = threading.Lock()


class Card(NamedTuple):
    uuid: str
    bus: str  # as in /proc/driver/nvidia/gpus
    busy: float | None  # from 0 to 1; unknown under MIG
    memory_bytes: int | None
    watts: float | None
    processes: tuple[tuple[int | None, int | None], ...]  # each one's pid and memory


class Smi:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._results: deque[list[Card] | str] = deque(maxlen=1)
        self._has_seen_cards = False

    def cards(self, patience: float) -> list[Card] | None:
        """In the order of their buses; None on a node without any. Raises ReadError.

        An answer that comes after `patience` seconds serves the next poll.
        """
        if not self._runner.find(COMMAND):
            return None
        if _asking.acquire(blocking=False):
            threads.start(self._ask).join(patience)
        if not self._results:
            raise ReadError(f"{COMMAND} has not answered; is the driver well?")
        result = self._results.pop()
        if isinstance(result, str):
            raise ReadError(result)
        return result or None

    def _ask(self) -> None:
        try:
            cards = parse(self._run(CARDS), self._run(PROCESSES))
            self._has_seen_cards |= bool(cards)
            self._results.append(cards)
        except Exception as error:
            # Having no GPU is no fault: one image often serves nodes with and without them.
            is_absent = isinstance(error, CommandError) and error.status in NO_DRIVER_OR_CARD
            self._results.append([] if is_absent and not self._has_seen_cards else explain(error))
        finally:
            self._runner.await_leftovers()
            _asking.release()

    def _run(self, query: str) -> str:
        output = self._runner.run([COMMAND, query, "--format=csv,noheader,nounits"])
        return output.decode(errors="replace")


def parse(cards: str, processes: str) -> list[Card]:
    running: dict[str, list[tuple[int | None, int | None]]] = {}
    for uuid, pid, memory in _rows(processes, 3):
        running.setdefault(uuid, []).append((parse_int(pid), _bytes(memory)))
    parsed = []
    for uuid, bus, percent, memory, _, watts in _rows(cards, 6):
        busy = _number(percent)
        busy = None if busy is None or busy > 100 else busy / 100
        users = tuple(running.get(uuid, ()))
        parsed.append(Card(uuid, bus[-12:].lower(), busy, _bytes(memory), _number(watts), users))
    return sorted(parsed, key=lambda card: card.bus)


def _rows(text: str, width: int) -> list[list[str]]:
    """One bad line fails the whole answer, as a missing card would shift the others' numbers."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("No ")]
    rows = [[cell.strip() for cell in line.split(",")] for line in lines]
    for line, row in zip(lines, rows):
        if len(row) != width or not row[0].startswith("GPU-"):
            raise ReadError(f"{COMMAND} says {excerpt(line, 100)}")
    return rows


def _number(text: str) -> float | None:
    """None for what is no number, such as [N/A] or [GPU is lost]."""
    return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) else None


def _bytes(text: str) -> int | None:
    mebibytes = _number(text)
    return None if mebibytes is None else int(mebibytes * MIB)
