"""Measures what one job uses on this node, from poll to poll."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from jobmond_node import cgroups
from jobmond_node.gpus import GpuMeter, Share
from jobmond_node.habits import Habits
from jobmond_node.ledger import Entry, Ledger, Odometer, identity_from
from jobmond_node.membership import Member
from jobmond_node.memory import Peaks
from jobmond_node.procfs import TICKS_PER_SECOND, Identity, Proc, Stat

BUSY_SHARE = 0.1  # of one core
REREADS = 4
BELIEVED_CORES = 64  # a small or virtual node may be declared with more cores than it has

Figures = dict[str, "float | None"]


class Meter:
    """Times are seconds since boot, which no change of the clock disturbs."""

    def __init__(self, proc: Proc, cgroup_root: str, started: float, restarts: int) -> None:
        self.proc = proc
        self.cgroup_root = cgroup_root
        self.started = started
        self.restarts = restarts
        self.last_seen = self.started
        self.cpu_seconds = 0.0
        self._own_ticks: dict[Identity, int] = {}
        self._cores = 0
        self._peaks = Peaks()
        self._cpu, self._read, self._written = Ledger(), Ledger(), Ledger()
        self._ledgers = {"cpu": self._cpu, "read": self._read, "written": self._written}
        self._cgroup_cpu = Odometer()
        self._gpus = GpuMeter()
        self._habits: Habits | None = None

    def save(self) -> Any:
        return {
            "started": self.started,
            "restarts": self.restarts,
            "last_seen": self.last_seen,
            "cpu_seconds": self.cpu_seconds,
            "cores": self._cores,
            "peak_memory": self._peaks.with_cache,  # as earlier releases have it
            "peaks": asdict(self._peaks),
            "own_ticks": list(self._own_ticks.items()),
            "gpus": asdict(self._gpus),
            "habits": self._habits and asdict(self._habits),
            **{name: ledger.save() for name, ledger in self._ledgers.items()},
            "cgroup_cpu": self._cgroup_cpu.save(),
        }

    @classmethod
    def restored(cls, proc: Proc, cgroup_root: str, saved: Any) -> Meter:
        meter = cls(proc, cgroup_root, float(saved["started"]), int(saved["restarts"]))
        meter.last_seen, meter.cpu_seconds = float(saved["last_seen"]), float(saved["cpu_seconds"])
        meter._cores, peak = int(saved["cores"]), int(saved["peak_memory"])
        peaks = saved.get("peaks", {"with_cache": peak, "unexplained": peak})
        meter._peaks = Peaks(**{name: int(size) for name, size in peaks.items()})
        meter._own_ticks = {identity_from(key): int(ticks) for key, ticks in saved["own_ticks"]}
        meter._gpus = GpuMeter.restored(saved["gpus"])
        meter._habits = saved["habits"] and Habits.restored(saved["habits"])
        for name, ledger in meter._ledgers.items():
            ledger.restore(saved[name])
        meter._cgroup_cpu.restore(saved["cgroup_cpu"])
        return meter

    def measure(
        self, members: list[Member], gpus: Sequence[Share], now: float, longest_gap: float
    ) -> Figures:
        """GPU totals leave out the time since the last poll if it is over `longest_gap` seconds."""
        cgroup = self._cgroup_counters(members)
        self._cores = max(self._cores, self._stated_cores(members))
        helpers = {member.stat.pid for member in members if member.is_helper}
        stats = self._reread([member.stat for member in members])
        working = [stat for stat in stats if stat.pid not in helpers and not stat.has_ended]

        ticks, read, written = self._totals(stats, helpers)
        cpu_seconds = _first_known(
            self._cgroup_cpu.update(cgroup.cpu_seconds, cgroup.inode),
            None if ticks is None else ticks / TICKS_PER_SECOND,
        )
        figures: Figures = {
            "cores": cgroup.cores or self._cores or None,
            "cpu_seconds": cpu_seconds,
            "disk_read_bytes": _first_known(cgroup.disk_read_bytes, read),
            "disk_written_bytes": _first_known(cgroup.disk_written_bytes, written),
            "processes": len(working),
            "threads": sum(stat.threads for stat in working),
            **self._peaks.update(cgroup, [(stat, self.proc.status(stat.pid)) for stat in working]),
            **self._activity(working, now),
        }
        seconds = max(now - self.last_seen, 0)
        if cpu_seconds is not None and seconds:
            figures["cores_busy"] = round(max(cpu_seconds - self.cpu_seconds, 0) / seconds, 2)
            self.cpu_seconds = cpu_seconds
        figures.update(self._gpus.measure(gpus, seconds if seconds <= longest_gap else 0))
        self._habits = self._habits or Habits(now)
        is_stopped = all(stat.state == "T" for stat in working)
        figures.update(self._habits.update(figures, now, seconds, is_stopped))
        self._own_ticks = {stat.identity: stat.own_ticks for stat in working}
        self.last_seen = now
        return figures

    def _cgroup_counters(self, members: list[Member]) -> cgroups.Counters:
        in_use = (member.cgroup for member in members if member.cgroup)
        paths = {controller: path for cgroup in in_use for controller, path in cgroup.paths.items()}
        stacked = self.proc.stacked_majors() if paths else ()
        return cgroups.counters(self.cgroup_root, paths, stacked)

    def _stated_cores(self, members: list[Member]) -> int:
        """What the scheduler told each step's first process. Capped, since users can alter it."""
        with_cores = (member for member in reversed(members) if member.claims.cores)
        by_step = {member.ancestor: member.claims.cores or 0 for member in with_cores}
        cores = max(by_step.values(), default=0)
        return cores if cores <= BELIEVED_CORES else min(cores, self.proc.cpu_count())

    def _reread(self, stats: list[Stat]) -> list[Stat]:
        """Rereads until no process ends during a pass: its time would move to its parent midway."""
        for _ in range(REREADS):
            fresh = [
                new
                for old in stats
                if (new := self.proc.stat(old.pid)) and new.identity == old.identity
            ]
            if len(fresh) == len(stats):
                return fresh
            stats = fresh
        return stats

    def _totals(self, stats: list[Stat], helpers: set[int]) -> tuple[int | None, ...]:
        """CPU ticks, bytes read and bytes written."""
        identities: dict[int, Identity] = {}
        cpu: dict[Identity, Entry | None] = {}
        read: dict[Identity, Entry | None] = {}
        written: dict[Identity, Entry | None] = {}
        for stat in stats:
            parent = identities.get(stat.parent)
            identities[stat.pid] = stat.identity
            own = 0 if stat.pid in helpers else stat.own_ticks
            cpu[stat.identity] = Entry(parent, own + stat.children_ticks, stat.children_ticks)
            for entries, size in zip((read, written), self.proc.disk_bytes(stat.pid)):
                entries[stat.identity] = None if size is None else Entry(parent, size, size)
        return self._cpu.update(cpu), self._read.update(read), self._written.update(written)

    def _activity(self, working: list[Stat], now: float) -> Figures:
        load = busy = 0
        allowed: set[int] = set()
        for stat in working:
            ticks = stat.own_ticks - self._own_ticks.get(stat.identity, 0)
            seconds = now - max(self.last_seen, stat.start_tick / TICKS_PER_SECOND)
            threads = self.proc.threads(stat.pid) if ticks and stat.threads > 1 else [stat]
            runnable = [thread.pid for thread in threads if thread.state == "R"]
            load += len(runnable)
            # Many ranks pinned to one core each get a small share of it, but are always runnable.
            if ticks and (runnable or ticks / TICKS_PER_SECOND >= BUSY_SHARE * seconds):
                busy += 1
                for tid in {stat.pid, *runnable}:
                    allowed |= self.proc.status(stat.pid, tid).cpus_allowed
        return {"load": load, "busy_processes": busy, "busy_cpus_allowed": len(allowed) or None}


def _first_known(preferred: float | None, fallback: float | None) -> float | None:
    return fallback if preferred is None else preferred
