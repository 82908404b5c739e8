"""One look at the whole node: its jobs with their figures, and what belongs to no job."""

from __future__ import annotations

import os
import pwd
import time
from functools import lru_cache
from typing import Any

from jobmond.errors import ReadError
from jobmond_node.membership import Census, Finder, JobKey, owner_uid
from jobmond_node.meter import BELIEVED_CORES, Meter, restarts
from jobmond_node.procfs import TICKS_PER_SECOND, Proc
from jobmond_node.strays import StrayJobs

FIRST_INTERVAL_SECONDS = 1.0
REMEMBER_SECONDS = 24 * 3600  # a job may have no process here between two of its steps
REMEMBER_JOBS = 1000
DEPARTED_JOBS = 25  # as many as fit one metric
DEPARTED_CPU_SECONDS = 5
NOBODY = 65534


class Surveyor:
    def __init__(self, proc: Proc, cgroup_root: str, first_user_uid: int) -> None:
        self.proc = proc
        self.cgroup_root = cgroup_root
        self.first_user_uid = first_user_uid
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
        if not self._has_looked:
            self._has_looked = True
            # Rates need two looks, and a dry run polls only once.
            if self.proc.watchdog.run(self._look)["jobs"]:
                time.sleep(FIRST_INTERVAL_SECONDS)
        survey = self.proc.watchdog.run(self._look)
        return {**survey, "hung": sorted(self.proc.watchdog.hung.copy())}

    def save(self) -> Any:
        jobs = [{**key._asdict(), "meter": meter.save()} for key, meter in self._meters.items()]
        return {"boot": self.proc.boot_id(), "jobs": jobs}

    def restore(self, saved: Any) -> None:
        if saved["boot"] != self.proc.boot_id():  # pids and times since boot mean nothing now
            return
        jobs = {
            JobKey(str(job["scheduler"]), str(job["id"]), job["uid"]): job for job in saved["jobs"]
        }
        self._meters = {
            key: Meter.restored(self.proc, self.cgroup_root, job["meter"])
            for key, job in jobs.items()
        }

    def _look(self) -> dict[str, Any]:
        census = self._finder.census()
        now, boot_time = self.proc.uptime(), self.proc.boot_time()
        jobs = []
        for key, members in sorted(
            census.jobs.items(), key=lambda one: (one[0][:2], one[0].uid or 0)
        ):
            meter = self._meters.get(key)
            if meter is None or restarts(members) > meter.restarts:
                started = members[0].stat.start_tick / TICKS_PER_SECOND
                meter = Meter(self.proc, self.cgroup_root, started, restarts(members))
                self._meters[key] = meter
            job = {
                "scheduler": key.scheduler,
                "id": key.id,
                "owner": _user_name(owner_uid(members)),
                "start_time": None if boot_time is None else int(boot_time + meter.started),
                **meter.measure(members, now),
            }
            jobs.append({name: value for name, value in job.items() if value is not None})
        self._forget(census, now)
        return {
            "jobs": jobs,
            "most_cores": max(self.proc.cpu_count(), BELIEVED_CORES),
            "nameless": [f"{anchor.scheduler} job of {anchor.place}" for anchor in census.nameless],
            "departed": self._departed(census),
            "stray_processes": self._count_strays(census),
            "stray_jobs": [
                [
                    one.job.scheduler,
                    one.job.id,
                    _user_name(one.uid) or "",
                    one.processes,
                    one.cpu_seconds,
                ]
                for one in self._stray_jobs.update(census, now)
            ],
        }

    def _absent(self, census: Census) -> list[tuple[JobKey, Meter]]:
        """The jobs that have no process here now, the latest first."""
        absent = [(key, meter) for key, meter in self._meters.items() if key not in census.jobs]
        return sorted(absent, key=lambda one: -one[1].last_seen)

    def _departed(self, census: Census) -> str:
        """Jobs that worked here and have no process now. One that still runs did use this node."""
        listed = [
            f"{key.scheduler},{key.id},{meter.cpu_seconds:.0f}"
            for key, meter in self._absent(census)
            if meter.cpu_seconds >= DEPARTED_CPU_SECONDS
        ]
        return ";".join(listed[:DEPARTED_JOBS])

    def _count_strays(self, census: Census) -> int:
        return sum(
            (member.claims.uid or 0) >= self.first_user_uid
            and member.claims.uid != NOBODY
            and member.stat.pid != os.getpid()
            and not member.stat.has_ended
            for member in census.others
        )

    def _forget(self, census: Census, now: float) -> None:
        """Drops the oldest absent jobs."""
        for rank, (key, meter) in enumerate(self._absent(census)):
            if rank >= REMEMBER_JOBS or now - meter.last_seen > REMEMBER_SECONDS:
                del self._meters[key]


@lru_cache(maxsize=1024)  # each look-up may be a query to a directory server
def _user_name(uid: int | None) -> str | None:
    try:
        return None if uid is None else pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
