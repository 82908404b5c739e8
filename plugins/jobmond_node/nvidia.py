"""Asks nvidia-smi, in a thread, since a sick driver can hang it beyond any kill."""

from __future__ import annotations

import re
import threading
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from jobmond.errors import explain
from jobmond.toolkit import threads
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.runner import CommandError, Runner
from jobmond_node.inventory import BUS, Inventory

COMMAND = "nvidia-smi"
CARDS = "--query-gpu=uuid,pci.bus_id,utilization.gpu,memory.used,memory.total,power.draw"
PROCESSES = "--query-compute-apps=gpu_uuid,pid,used_gpu_memory"
# Its exit statuses.
NO_DRIVER_OR_CARD = (6, 9, 12)
NO_USABLE_DRIVER = (9, 12, 18)
ANSWERED = (0, 14)  # the second only warns of a damaged infoROM

MIB = 1 << 20
SILENT_POLLS = 3  # without an answer, before the cards count as missing: it may only be slow
MAX_CAUSE = 160
UNKNOWN_PROCESSES = ((None, None),)

_NO_HANDLE = re.compile(rf"device handle for gpu.*?({BUS})")
_LOST = re.compile(r"GPU is lost|GPU requires reset")

# Held for as long as an nvidia-smi runs, even across a reload, so that only one runs at a time.
_asking = threading.Lock()


class Card(NamedTuple):
    uuid: str
    bus: str  # as in /proc/driver/nvidia/gpus
    busy: float | None = None  # from 0 to 1; unknown under MIG
    memory_bytes: int | None = None
    watts: float | None = None
    processes: tuple[tuple[int | None, int | None], ...] = UNKNOWN_PROCESSES  # pids and memory
    is_missing: bool = False


class Reading(NamedTuple):
    cards: Sequence[Card] = ()  # by bus. Missing ones keep their places, and so the others' numbers
    cause: str = ""  # of whatever is wrong
    is_current: bool = True  # false if it is not known at this poll how the cards are

    @property
    def missing(self) -> list[str]:
        return [card.bus for card in self.cards if card.is_missing]


class _Reply(NamedTuple):
    rows: list[list[str]]
    remarks: list[str]  # its other lines. It prints its errors among the rows
    status: int

    @property
    def cause(self) -> str:
        if self.status:
            return f"{COMMAND} failed (exit {self.status}): {[*self.remarks, 'no message'][0]}"
        return f"{COMMAND} says: {self.remarks[0]}" if self.remarks else ""


class Smi:
    def __init__(self, runner: Runner, inventory: Inventory) -> None:
        self._runner = runner
        self._inventory = inventory
        self._results: deque[Reading] = deque(maxlen=1)
        self._last = Reading()
        self._silent_polls = 0
        self._uuids: dict[str, str] = {}  # by bus
        self._excluded: frozenset[str] = frozenset()

    def read(self, patience: float) -> Reading:
        """An answer that comes after `patience` seconds serves the next poll."""
        if not self._runner.find(COMMAND):
            return Reading()
        if _asking.acquire(blocking=False):
            threads.start(self._ask).join(patience)
        if self._results:
            self._last, self._silent_polls = self._results.pop(), 0
            return self._last
        self._silent_polls += 1
        cause = f"{COMMAND} has not answered; is the driver well?"
        if self._silent_polls >= SILENT_POLLS:
            return self._reading([], cause)
        return Reading(self._last.cards, self._last.cause or cause, is_current=False)

    def _ask(self) -> None:
        try:
            self._results.append(self._query())
        except Exception as error:
            self._results.append(self._reading([], explain(error)))
        finally:
            self._runner.await_leftovers()
            _asking.release()

    def _query(self) -> Reading:
        reply = self._run(CARDS)
        rows = reply.rows
        said_lost = {bus for line in reply.remarks for bus in _NO_HANDLE.findall(line.lower())}
        expected = self._inventory.buses([*said_lost, *map(_bus, rows)])
        unlisted = expected.difference(map(_bus, rows))
        self._excluded = frozenset(filter(self._inventory.is_excluded, unlisted))
        if not expected - self._excluded and reply.status in (0, *NO_DRIVER_OR_CARD):
            # Having no GPU is no fault: one image often serves nodes with and without them.
            return Reading(cause="" if reply.status else reply.cause)
        if reply.status not in (*ANSWERED, *NO_USABLE_DRIVER):
            # Older drivers give up at a lost card, but can be asked about each of the others.
            others = sorted(unlisted - said_lost - self._excluded)
            rows = rows + [row for bus in others for row in self._run(CARDS, bus).rows]
        faults = [f"{COMMAND} says: {fault}" for fault in map(_fault, rows) if fault]
        cards, problem = self._with_processes([_card(row) for row in rows if not _fault(row)])
        self._uuids.update({card.bus: card.uuid for card in cards})
        return self._reading(cards, next(filter(None, (reply.cause, *faults, problem)), ""))

    def _with_processes(self, cards: Sequence[Card]) -> tuple[list[Card], str]:
        """Also gives the cause, if some card's processes stay unknown."""
        if not cards:
            return [], ""
        of_all = self._run(PROCESSES)
        found, problem = [], ""
        for card in cards:
            reply = of_all if of_all.status in ANSWERED else self._run(PROCESSES, card.bus)
            if reply.status in ANSWERED:
                card = card._replace(processes=_processes(card, reply.rows))
            found.append(card)
            problem = problem or reply.cause
        return found, problem

    def _reading(self, cards: Collection[Card], cause: str) -> Reading:
        """With a card of unknown figures in the place of each that should be there."""
        by_bus = {card.bus: card for card in cards}
        for bus in self._inventory.buses() - self._excluded - by_bus.keys():
            by_bus[bus] = Card(self._uuids.get(bus, bus), bus, is_missing=True)
            cause = cause or f"not listed by {COMMAND}"
        return Reading([by_bus[bus] for bus in sorted(by_bus)], cause[:MAX_CAUSE])

    def _run(self, query: str, bus: str | None = None) -> _Reply:
        argv = [COMMAND, query, "--format=csv,noheader,nounits", *([f"--id={bus}"] if bus else [])]
        output, status, stderr = b"", 0, ""
        try:
            for piece in self._runner.stream(argv):
                output += piece
        except CommandError as error:
            status, stderr = error.status, error.stderr
        lines = f"{output.decode(errors='replace')}\n{stderr}".splitlines()
        return _reply(lines, query.count(",") + 1, status)


def _reply(lines: Iterable[str], width: int, status: int) -> _Reply:
    reply = _Reply([], [], status)
    for line in filter(None, map(str.strip, lines)):
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) == width and (cells[0].startswith("GPU-") or _LOST.search(cells[0])):
            reply.rows.append(cells)
        elif status or not line.startswith("No "):  # such as "No running processes found"
            reply.remarks.append(line)
    return reply


def _bus(row: Sequence[str]) -> str:
    return row[1][-12:].lower()


def _fault(row: Sequence[str]) -> str | None:
    """What a card that is listed but lost has in place of figures. One bad sensor is no loss."""
    if all(cell == "[Unknown Error]" for cell in row[2:]):
        return row[2]
    return next(filter(_LOST.search, row), None)


def _card(row: Sequence[str]) -> Card:
    uuid, _, percent, memory, _, watts = row
    busy = _number(percent)
    busy = None if busy is None or busy > 100 else busy / 100
    return Card(uuid, _bus(row), busy, _bytes(memory), _number(watts))


def _processes(card: Card, rows: list[list[str]]) -> tuple[tuple[int | None, int | None], ...]:
    return tuple((parse_int(pid), _bytes(size)) for uuid, pid, size in rows if uuid == card.uuid)


def _number(text: str) -> float | None:
    """None for what is no number, such as [N/A]."""
    return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) else None


def _bytes(text: str) -> int | None:
    mebibytes = _number(text)
    return None if mebibytes is None else int(mebibytes * MIB)
