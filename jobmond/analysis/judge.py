"""Names the waste in what a job uses of what it holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jobmond.analysis.efficiency import peak_memory
from jobmond.analysis.measuring import Use, measure
from jobmond.analysis.usage import Samples
from jobmond.analysis.verdicts import KINDS
from jobmond.config import verdict_settings as limits
from jobmond.config.setting import Config
from jobmond.model import BLAMELESS, Figures, Job, Run, Verdict
from jobmond.toolkit import hostlist, measures, runs
from jobmond.toolkit.cache import cached
from jobmond.toolkit.numbers import known_sum, percent
from jobmond.toolkit.terminal import counted, size, span

ONE_CORE = 1.01  # the accounting of a fully busy core can come out a little above 1
MOSTLY = 0.8
SAMPLE_SECONDS = 60  # between a node's polls, on the safe side
SELDOM_PERCENT = 10  # of the polls; a serial job has two threads at work as a command starts
WAITING_SERIAL = 0.25  # of one core; a lone thread that does less has low efficiency instead
_NEED_WATCHING = [name for name, kind in KINDS.items() if kind.needs_watching]


class Judge:
    def __init__(self, config: Config) -> None:
        self.min_seconds = config[limits.MIN_SECONDS]
        self.idle = config[limits.IDLE_PERCENT] / 100
        self.serial = config[limits.SERIAL_PERCENT] / 100
        self.load = config[limits.LOAD_PERCENT] / 100
        self.memory = config[limits.MEMORY_PERCENT] / 100
        self.memory_bytes = config[limits.MEMORY_MB] << 20
        self.efficiency = config[limits.EFFICIENCY_PERCENT] / 100
        self.stalled_seconds = config[limits.STALLED_SECONDS]
        self.gpu = config[limits.GPU_PERCENT] / 100
        self.gpu_samples = config[limits.GPU_SAMPLES]
        self.gpu_weight = config[limits.GPU_WEIGHT]
        self.time = config[limits.TIME_PERCENT] / 100
        self.time_seconds = config[limits.TIME_SECONDS]
        self.exempt = [
            set(config[setting])
            for setting in (limits.EXEMPT_USERS, limits.EXEMPT_ACCOUNTS, limits.EXEMPT_QUEUES)
        ]

    def judge(self, jobs: Sequence[Job], samples: Samples, now: float) -> tuple[list[Job], Figures]:
        """The jobs, with use and verdicts added to those that run; and the sums of those."""
        judged, measured = list(jobs), []
        for index, job in enumerate(jobs):
            if job.state != "running" or job.is_ending or job.down_hosts or not job.cores:
                continue
            if measurement := measure(job, samples.of(job), now):
                job, use = measurement
                judged[index] = self._with_verdicts(job, use, tuple(self._verdicts(job, use)))
                measured.append((judged[index], use))
        return judged, _figures(measured) if measured else {}

    def judge_ended(self, job: Job, was_cleared: bool = False) -> Job:
        """By its final figures, unless it got its verdicts while it ran.

        `was_cleared` means that it was measured then, and got none. A busy node may have starved
        it, so low efficiency is not held against it.
        """
        if self._is_spared(job):
            return job._replace(verdicts=())
        if use := _final_use(job, len(job.hosts)):
            final = job.verdicts or tuple(self._of_final_use(job, use, was_cleared))
            job = self._with_verdicts(job, use, final)
        return job._replace(verdicts=(*job.verdicts, *self._of_time_limit(job, job.run_seconds)))

    def verdicts_of(self, run: Run) -> Iterator[Verdict]:
        """Those that `judge_ended` gives its job, but far sooner if only one is needed."""
        if self._is_spared(run):
            return
        yield from run.verdicts or ()
        yield from self._of_time_limit(run, runs.seconds_run(run))
        if not run.verdicts and (use := _final_use(run, _count_hosts(run.hosts))):
            yield from self._of_final_use(run, use, was_cleared=run.verdicts == ())

    def _is_spared(self, job: Job | Run) -> bool:
        """A blameless job's figures may lack what a dead node never reported."""
        return job.outcome in BLAMELESS or self._is_exempt(job)

    def _of_final_use(self, job: Job | Run, use: Use, was_cleared: bool) -> Iterator[Verdict]:
        unsafe = (*_NEED_WATCHING, "low_efficiency" if was_cleared else None)
        return (verdict for verdict in self._verdicts(job, use) if verdict.name not in unsafe)

    def _is_exempt(self, job: Job | Run) -> bool:
        users, accounts, queues = self.exempt
        return job.owner in users or job.account in accounts or job.queue in queues

    def _with_verdicts(self, job: Job, use: Use, verdicts: tuple[Verdict, ...]) -> Job:
        if not verdicts or self._is_exempt(job):
            return job
        idle_cores = max((job.cores or 0) - sum(use.busy), 0)
        core_hours, gpu_hours = round(idle_cores * use.seconds / 3600, 2), None
        if watched := job.gpu_measured_seconds:
            gpu_hours = round(max(watched - (job.gpu_seconds or 0), 0) / 3600, 4)
        return job._replace(
            verdicts=verdicts,
            wasted_core_hours=core_hours,
            wasted_gpu_hours=gpu_hours,
            waste_score=round(core_hours + self.gpu_weight * (gpu_hours or 0), 2),
        )

    def _verdicts(self, job: Job | Run, use: Use) -> Iterator[Verdict]:
        if use.seconds < self.min_seconds:
            return
        # Under MIG or on a shared GPU, nobody knows how busy it keeps the one that it has opened.
        feeds_gpus = use.has_opened_gpus if use.gpus_busy is None else use.gpus_busy >= self.idle
        busy, cores = sum(use.busy), counted(job.cores or 0, "core")
        if busy < self.idle and not feeds_gpus:
            yield Verdict("idle", f"idle job: {busy:.2f} of {cores} busy")
            yield from self._of_gpus(job, use)
        elif (quiet := _quiet_seconds(use)) >= self.stalled_seconds:
            yield Verdict("stalled", f"stalled: no work for the last {span(quiet)}")
        else:
            yield from self._of_cores(job, use, feeds_gpus)
            yield from self._of_memory(job)
            yield from self._of_gpus(job, use)

    def _of_cores(self, job: Job | Run, use: Use, feeds_gpus: bool) -> Iterator[Verdict]:
        cores, busy, in_words = job.cores or 0, sum(use.busy), counted(job.cores or 0, "core")
        pinned = [
            usage.busy_processes or 0
            for usage, mean in zip(use.usages, use.busy)
            if (usage.busy_processes or 0) > 1 and usage.busy_cpus_allowed == 1
            if cores > len(use.busy) and mean < 2 * ONE_CORE
        ]
        unused = self._unused_nodes(use)
        load = sum(usage.load or 0 for usage in use.usages)
        is_for_cores = not (job.gpus or feeds_gpus)
        # If its threads are ready to run, it is the node that does not give it its cores.
        is_starved = (use.total("load_mean") or 0) >= MOSTLY * cores
        is_inefficient = busy < self.efficiency * cores and not (unused or is_starved)
        if pinned:
            sharing = f"{max(pinned):.0f} busy processes share it"
            yield Verdict("pinned", f"ranks pinned to one core: {sharing}")
        elif is_for_cores and cores > 1 and self._is_serial(use):
            yield Verdict("serial", f"serial code on many cores: {busy:.1f} of {in_words} busy")
        elif is_for_cores and is_inefficient:
            share = f"{100 * busy / cores:.{0 if busy >= 0.1 * cores else 1}f}%"
            yield Verdict("low_efficiency", f"low efficiency: {share} of {in_words} busy")
        if unused:
            yield Verdict("unused_node", f"unused node: {unused} of {len(use.busy)} nodes idle")
        lasts = (use.total("load_mean") or load) > self.load * cores  # one poll is not enough
        if load > self.load * cores and lasts and use.seconds >= 2 * self.min_seconds:
            yield Verdict("oversubscribed", f"oversubscribed: load {load:.0f} on {in_words}")

    def _unused_nodes(self, use: Use) -> int:
        on_gpus = [bool(usage.gpu_memory_bytes) for usage in use.usages] or [False] * len(use.busy)
        idle = sum(busy < self.idle and not is_fed for busy, is_fed in zip(use.busy, on_gpus))
        return idle if len(use.busy) > 1 else 0

    def _is_serial(self, use: Use) -> bool:
        """It keeps about one core busy; or less, if its node sees only one thread at work."""
        if len(use.busy) > 1 or use.busy[0] > ONE_CORE:
            return False
        parallel = use.total("parallel_percent")
        is_alone = parallel is not None and parallel < SELDOM_PERCENT
        is_eager = use.busy[0] >= WAITING_SERIAL or (use.total("load_mean") or 0) >= MOSTLY
        return use.busy[0] >= self.serial or (is_alone and is_eager)

    def _of_memory(self, job: Job | Run) -> Iterator[Verdict]:
        peak, asked = peak_memory(job) or 0, job.memory_bytes or 0
        is_far = peak < self.memory * asked and asked - peak >= self.memory_bytes
        if peak and asked and is_far:
            share = f"peak {size(peak)} of {size(asked)}"
            yield Verdict("memory", f"memory far below the request: {share}")

    def _of_gpus(self, job: Job | Run, use: Use) -> Iterator[Verdict]:
        """One sample covers less than a second, so a verdict needs many."""
        on_each_node = [usage.gpu_samples or 0 for usage in use.usages if usage.gpus_held]
        samples = min(on_each_node, default=0)
        watched = job.gpu_measured_seconds or 0
        if not use.usages:  # the history does not keep their number
            samples = int(watched / (job.gpus or 1) / SAMPLE_SECONDS)
        if not job.gpus or watched < job.gpus * self.min_seconds or samples < self.gpu_samples:
            return
        gpus, share = counted(job.gpus, "GPU"), (job.gpu_seconds or 0) / watched
        if job.gpus_used is not None and job.gpus_used < job.gpus:
            unused = job.gpus - job.gpus_used
            yield Verdict("idle_gpu", f"idle GPU: {unused} of {gpus} never seen at work")
        elif share < self.idle:
            yield Verdict("idle_gpu", f"idle GPU: {share:.1%} of {gpus} busy")
        elif share < self.gpu:
            yield Verdict("low_gpu", f"low GPU use: {share:.0%} of {gpus} busy")

    def _of_time_limit(self, job: Job | Run, run_seconds: int | None) -> Iterator[Verdict]:
        limit, ran = job.time_limit_seconds or 0, run_seconds or 0
        is_far = ran < self.time * limit and limit - ran >= self.time_seconds
        if job.outcome == "completed" and ran >= self.min_seconds and is_far:
            share = f"{span(ran)} of {span(limit)}"
            yield Verdict("time_limit", f"time limit far above the run: {share}")


@cached
def _count_hosts(hosts: str | None) -> int:
    return len(hostlist.readable(hosts))


def _final_use(job: Job | Run, hosts: int) -> Use | None:
    seconds = job.measured_seconds
    if not (seconds and job.cores) or job.cpu_seconds is None:
        return None
    nodes = max(hosts, 1)  # of which only the mean is known
    watched = job.gpu_measured_seconds
    gpus_busy = (job.gpus or 1) * (job.gpu_seconds or 0) / watched if watched else None
    busy = [job.cpu_seconds / seconds / nodes] * nodes
    return Use(seconds, busy, (), bool(job.peak_gpu_memory_bytes), gpus_busy)


def _quiet_seconds(use: Use) -> int:
    """For how long no node has worked. One that has no process of the job need not say."""
    present = [
        usage
        for usage in use.usages
        if usage.processes or usage.quiet_seconds or usage.cores_busy != 0
    ]
    return min((usage.quiet_seconds or 0 for usage in present), default=0)


def _figures(measured: Sequence[tuple[Job, Use]]) -> Figures:
    cores = sum(job.cores or 0 for job, _ in measured)
    busy = sum(min(use.busy_now, job.cores or 0) for job, use in measured)
    figures: Figures = {
        measures.CORES_MEASURED: cores,
        measures.CORES_BUSY: busy,
        measures.CORES_IDLE: cores - busy,
        measures.CPU_EFFICIENCY: percent(busy, cores),
        measures.JOBS_WASTEFUL: sum(bool(job.verdicts) for job, _ in measured),
    }
    on_gpus = [
        usage
        for job, use in measured
        if job.gpu_seconds is not None
        for usage in use.usages
        if usage.gpus_held and usage.gpus_busy is not None
    ]
    if gpus := sum(usage.gpus_held or 0 for usage in on_gpus):
        at_work = sum(min(usage.gpus_busy or 0, usage.gpus_held or 0) for usage in on_gpus)
        figures[measures.GPUS_MEASURED] = gpus
        figures[measures.GPUS_BUSY] = at_work
        figures[measures.GPUS_IDLE] = gpus - at_work
        figures[measures.GPU_EFFICIENCY] = percent(at_work, gpus)
        figures[measures.GPU_WATTS] = known_sum(usage.gpu_watts for usage in on_gpus)
    return figures
