"""The processes under watch: those named, and every descendant that a sample finds."""

from __future__ import annotations

import contextlib
import os
import socket
from collections import defaultdict
from collections.abc import Iterable

import psutil

from jobmond.topology.report import Node, node_of
from jobmond.topology.tracks import UNREADABLE, ProcessTrack, clock

MAX_ENDED_THREADS = 20_000  # bounds the memory of a long watch, and the size of its report


class Family:
    def __init__(self) -> None:
        self.start = clock()
        self.living: dict[int, ProcessTrack] = {}
        self.ended: list[ProcessTrack] = []
        self.samples = 0
        self.is_abridged = False
        self._room = MAX_ENDED_THREADS  # for how many more ended threads
        self._peak_memory = 0
        self._known_pids: set[int] = set()

    @property
    def running(self) -> list[ProcessTrack]:
        return [track for track in self.living.values() if not track.is_zombie]

    def add(self, pids: Iterable[int]) -> None:
        for pid in pids:
            if pid not in self.living and pid != os.getpid():
                with contextlib.suppress(*UNREADABLE):
                    self.living[pid] = ProcessTrack(pid, self.start)

    def ignore_present_processes(self) -> None:
        """Call this before starting a command: no present process can descend from it."""
        self._known_pids = set(psutil.pids())

    def sample(self) -> None:
        self._add_descendants()
        # Parents first: once one has a child's CPU time, the same sample finds that child gone.
        tracks = sorted(self.living.values(), key=lambda track: (track.born, track.task.pid))
        gone = [track for track in tracks if not track.sample()]
        for track in tracks:
            if track.parent is None or track.parent.task.pid != track.parent_pid:
                track.parent = self.living.get(track.parent_pid)
        for track in gone:
            del self.living[track.task.pid]
            self._known_pids.discard(track.task.pid)
        for track in gone:
            self._retire(track)
        for track in self.living.values():
            if self._make_room(len(track.just_ended)):
                track.ended_threads += track.just_ended
            track.just_ended = []
        in_use = sum(track.memory_bytes for track in self.living.values())
        self._peak_memory = max(self._peak_memory, in_use)
        self.samples += 1

    def report(self, elapsed: float) -> Node:
        tracks = [*self.ended, *self.living.values()]
        tracks.sort(key=lambda track: (track.start, track.task.pid))
        node = node_of(socket.gethostname(), [track.report() for track in tracks if track.name])
        node.elapsed_seconds = round(elapsed, 2)
        peaks = [process.peak_memory_bytes or 0 for process in node.processes]
        node.peak_memory_bytes = max([self._peak_memory, *peaks]) or None
        return node

    def _add_descendants(self) -> None:
        """Asks only new pids for their parent: psutil's children() reads every process."""
        pids = set(psutil.pids())
        children = defaultdict(list)
        for pid in sorted(pids - self._known_pids):
            with contextlib.suppress(*UNREADABLE):
                children[psutil.Process(pid).ppid()].append(pid)
        self._known_pids = pids
        watched = (pid for pid in children if pid in self.living)
        parents = [pid for pid in watched if self.living[pid].task.is_running()]
        for parent in parents:  # which grows as we go
            newcomers = children.pop(parent, [])
            self.add(newcomers)
            parents += newcomers

    def _retire(self, track: ProcessTrack) -> None:
        """Books an ended process, whose CPU time the kernel has moved to its parent, just once."""
        has_heir = any(self.living.get(above.task.pid) is above for above in track.ancestors())
        # A process without a row shows in its heir's ended children instead. One that ended
        # between being found and its first sample has no name, and gets no row.
        has_row = bool(track.name) and (self._make_room(len(track.threads)) or not has_heir)
        if has_row:
            self.ended.append(track)
        track.retire(has_row)

    def _make_room(self, threads: int) -> bool:
        if threads > self._room:
            self.is_abridged = True
            return False
        self._room -= threads
        return True
