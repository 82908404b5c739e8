"""One look at the whole node: its jobs with their figures, and what belongs to no job."""

from __future__ import annotations

import os
import pwd
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from jobmond.errors import ReadError
from jobmond.toolkit.numbers import known_sum
from jobmond_node import gpus, stray_names
from jobmond_node.gpus import Share
from jobmond_node.membership import Census, Finder, JobKey, Member, owner_uid
from jobmond_node.meter import BELIEVED_CORES, Meter
from jobmond_node.nvidia import Card, Reading, Smi
from jobmond_node.procfs import TICKS_PER_SECOND, Proc
from jobmond_node.strays import StrayJobs

FIRST_INTERVAL_SECONDS = 1.0
REMEMBER_SECONDS = 24 * 3600  # a job may have no process here between two of its steps
REMEMBER_JOBS = 1000
DEPARTED_JOBS = 25  # as many as fit one metric
DEPARTED_CPU_SECONDS = 5
NOBODY = 65534
NAMED_STRAYS = 10
GPU_SECONDS = 5  # for which a poll waits for nvidia-smi
MAX_GAP_INTERVALS = 3


class Surveyor:
    def __init__(
        self, proc: Proc, cgroup_root: str, first_user_uid: int, interval: int, smi: Smi | None
    ) -> None:
        self.proc = proc
        self.cgroup_root = cgroup_root
        self.first_user_uid = first_user_uid
        self._interval = interval
        self._smi = smi
        self._finder = Finder(proc)
        self._meters: dict[JobKey, Meter] = {}
        self._stray_jobs = StrayJobs()
        self._has_looked = False

    def survey(self) -> dict[str, Any]:
        if self.proc.stat(1) is None and "CAP_SYS_PTRACE" in self.proc.missing_capabilities():
            raise ReadError(
                f"other accounts' processes are hidden in {self.proc.root}; "
                "join the group in its gid= mount option, or grant CAP_SYS_PTRACE"
            )
        patience = min(self._interval / 4, GPU_SECONDS) if self._has_looked else GPU_SECONDS
        reading = self._smi.read(patience) if self._smi else Reading()
        has_figures = reading.is_current and len(reading.cards) > len(reading.missing)
        cards = reading.cards if has_figures else None
        if not self._has_looked:
            self._has_looked = True
            # Rates need two looks, and a dry run polls only once.
            if self.proc.watchdog.run(lambda: self._look(None))["jobs"]:
                time.sleep(FIRST_INTERVAL_SECONDS)
        survey = self.proc.watchdog.run(lambda: self._look(cards))
        if reading.cards:
            health = {"cards": len(reading.cards), "missing": reading.missing}
            survey["gpu_health"] = {**health, "cause": reading.cause}
        problems = [_gpu_problem(reading, has_figures)] if reading.cause else []
        return {**survey, "problems": problems, "hung": sorted(self.proc.watchdog.hung.copy())}

    def save(self) -> Any:
        jobs = [{**key._asdict(), "meter": meter.save()} for key, meter in self._meters.items()]
        return {"boot": self.proc.boot_id(), "jobs": jobs}

    def restore(self, saved: Any) -> None:
        if saved["boot"] != self.proc.boot_id():  # pids and times since boot mean nothing now
            return
        jobs = saved["jobs"]
        keys = [JobKey(str(job["scheduler"]), str(job["id"]), job["uid"]) for job in jobs]
        meters = [Meter.restored(self.proc, self.cgroup_root, job["meter"]) for job in jobs]
        self._meters = dict(zip(keys, meters))

    def _look(self, cards: Sequence[Card] | None) -> dict[str, Any]:
        census = self._finder.census()
        now, boot_time = self.proc.uptime(), self.proc.boot_time()
        shares = gpus.shares(cards, census.jobs, self.proc) if cards else {}
        strays = list(filter(self._is_stray, census.others))
        jobs = [
            self._job_record(key, census.jobs[key], shares.get(key, []), now, boot_time)
            for key in sorted(census.jobs, key=lambda key: (key.scheduler, key.id, key.uid or 0))
        ]
        self._forget(census, now)
        return {
            "jobs": jobs,
            "most_cores": max(self.proc.cpu_count(), BELIEVED_CORES),
            "nameless": [f"{anchor.scheduler} job of {anchor.place}" for anchor in census.nameless],
            "departed": self._departed(census),
            "stray_processes": len(strays),
            "gpus": _gpu_totals(cards, shares) if cards else {},
            "named_strays": _stray_list(stray_names.groups(strays, census.others, self.proc, now)),
            "stray_jobs": [
                [job.scheduler, job.id, _user_name(uid) or "", processes, cpu_seconds]
                for job, uid, processes, cpu_seconds in self._stray_jobs.update(census, now)
            ],
        }

    def _job_record(
        self, key: JobKey, members: list[Member], held: list[Share], now: float, boot: int | None
    ) -> dict[str, Any]:
        meter = self._meters.get(key)
        restarts = max(member.claims.restarts for member in members)
        if meter is None or restarts > meter.restarts:  # a requeued job starts afresh under its id
            started = members[0].stat.start_tick / TICKS_PER_SECOND
            self._meters[key] = meter = Meter(self.proc, self.cgroup_root, started, restarts)
        record = {
            "scheduler": key.scheduler,
            "id": key.id,
            "owner": _user_name(owner_uid(members)),
            "start_time": None if boot is None else int(boot + meter.started),
            **meter.measure(members, held, now, MAX_GAP_INTERVALS * self._interval),
        }
        return {name: value for name, value in record.items() if value is not None}

    def _absent(self, census: Census) -> list[tuple[JobKey, Meter]]:
        """The jobs that have no process here now, the latest first."""
        absent = [(key, meter) for key, meter in self._meters.items() if key not in census.jobs]
        return sorted(absent, key=lambda pair: -pair[1].last_seen)

    def _departed(self, census: Census) -> str:
        """Jobs that worked here and have no process now, which may just be between two steps."""
        listed = [
            f"{key.scheduler},{key.id},{meter.cpu_seconds:.0f}"
            for key, meter in self._absent(census)
            if meter.cpu_seconds >= DEPARTED_CPU_SECONDS
        ]
        return ";".join(listed[:DEPARTED_JOBS])

    def _is_stray(self, member: Member) -> bool:
        uid = member.claims.uid or 0
        is_a_users = uid >= self.first_user_uid and uid != NOBODY
        return is_a_users and member.stat.pid != os.getpid() and not member.stat.has_ended

    def _forget(self, census: Census, now: float) -> None:
        """Drops the oldest absent jobs."""
        for rank, (key, meter) in enumerate(self._absent(census)):
            if rank >= REMEMBER_JOBS or now - meter.last_seen > REMEMBER_SECONDS:
                del self._meters[key]


def _gpu_problem(reading: Reading, has_figures: bool) -> str:
    if not has_figures:
        return f"the GPUs' figures are left out: {reading.cause}"
    if reading.missing:
        share = f"{len(reading.missing)} of {len(reading.cards)} GPUs"
        return f"no answer from {share} ({', '.join(reading.missing)}): {reading.cause}"
    return reading.cause


def _gpu_totals(cards: Sequence[Card], by_job: Mapping[JobKey, list[Share]]) -> dict[str, Any]:
    held = {share.uuid for shares in by_job.values() for share in shares}
    return {
        "gpus_allocated": min(len(held), len(cards)),
        "gpus_busy": known_sum(map(gpus.busy, cards)),
        "gpu_watts": known_sum(card.watts for card in cards),
    }


def _stray_list(groups: Sequence[stray_names.Group]) -> dict[str, Any]:
    listed = []
    for (uid, command, job, is_login), processes, age in groups[:NAMED_STRAYS]:
        claimed = (job.scheduler, job.id) if job else ("", "")
        listed.append([_user_name(uid) or "", command, age, processes, int(is_login), *claimed])
    logins = sum(group.processes for group in groups if group.kind.is_login)
    return {"logins": logins, "listed": listed}


@lru_cache(maxsize=1024)  # each look-up may be a query to a directory server
def _user_name(uid: int | None) -> str | None:
    try:
        return None if uid is None else pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
