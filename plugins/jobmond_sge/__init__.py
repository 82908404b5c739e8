"""Grid Engine and its descendants, from `qstat -xml`, `qhost -xml` and the accounting file."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterable, Iterator, Sequence

from jobmond.backend import Answer, Backend, BadLine, Finding
from jobmond.config.setting import Config
from jobmond.config.settings import QUEUE
from jobmond.errors import NotOffered, ReadError
from jobmond.model import Job, Request, Run, Snapshot
from jobmond.toolkit import ranges
from jobmond.toolkit.listing import add_jobs
from jobmond.toolkit.measures import ENDED_JOBS, PER_MINUTE, PREEMPTED_JOBS
from jobmond.toolkit.runner import Runner
from jobmond.toolkit.terminal import on_hold
from jobmond_sge import accounting, collector, demo, hosts, postmortem, qstat, resources, settings
from jobmond_sge.accounting_file import AccountingFile
from jobmond_sge.checks import findings
from jobmond_sge.client import Client
from jobmond_sge.earlier import EarlierPolls
from jobmond_sge.ended import runs, was_lost
from jobmond_sge.guessed_gpus import GuessedGpus
from jobmond_sge.jobs import ANY_QUEUE, IN_ERROR, JobMaker

__all__ = ["GridEngine"]

# `-u` and `-s` override a .sge_qstat file. `-ext` has the CPU time, but alone it drops all times.
_IN_FULL = ("-f", "-F", "h_rt,s_rt", "-r", "-ext", "-urg", "-xml")
EVERY_JOB = ("-u", "*", "-s", "a", *_IN_FULL)
# Where qstat has `-ectx`, `-s a` would also list all the finished jobs that qmaster keeps.
EVERY_JOB_ON_CLIENT = ("-ectx", "client", "-u", "*", "-s", "prs", *_IN_FULL)
DEFERRED_JOBS = ("-u", "*", "-s", "ha", "-xml")  # nothing else tells that a start time lies ahead
QSTAT = "qstat's output"
ENDED_SECONDS = 300  # for how long a poll lists a job that has ended
ENDED_BYTES = 16 << 20  # the most accounting that a poll reads for that time
UNREAD = "accounting-unread"  # the kind of answer that says why the accounting was not read


class GridEngine(Backend):
    title = "Grid Engine"
    kind = "batch"
    name_on_nodes = "sge"
    commands = ("qstat", "qhost")
    settings = settings.ALL
    collector_types = (collector.AccountingCollector,)
    monarch = True
    how_to_save = (
        "'qstat -u \\* -s a -f -r -ext -urg -xml', 'qhost -xml -q -F' or 'qconf -sc' (Grid Engine)"
    )

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        super().__init__(name, config, runner)
        self.client = Client(runner)  # the collector's too, so that qconf is asked once
        self._resources = resources.Resources(config)
        self._nodes = hosts.NodeMaker()
        self._earlier = EarlierPolls()
        self._guessed_gpus = GuessedGpus()

    def fetch(self) -> Sequence[Answer]:
        client = self.client
        deferred = Answer(qstat.DEFERRED, client.run("qstat", *DEFERRED_JOBS), QSTAT)
        every_job = EVERY_JOB_ON_CLIENT if client.can_print_on_master() else EVERY_JOB
        defined = client.resources()
        site = self._resources_in(defined.text())
        wanted = [resource.name for resource in (*site.memory, *site.gpus)]
        wanted = [name for name in wanted if name in site.defined or not site.defined]
        shown = ",".join(["arch", "mem_total", "slots", *wanted, *site.exclusive])
        return [
            defined,
            deferred,
            Answer(qstat.JOBS, client.stream("qstat", *every_job), QSTAT),
            Answer(hosts.KIND, client.stream("qhost", "-xml", "-q", "-F", shown), "qhost's output"),
            *self._just_ended(),
        ]

    def recognise(self, text: str) -> Sequence[str]:
        return [kind for listing in (resources, qstat, hosts) for kind in listing.recognise(text)]

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        def of_kind(kind: str) -> list[Answer]:
            return [answer for answer in answers if answer.kind == kind]

        snapshot = Snapshot()
        site = self._resources_in("".join(answer.text() for answer in of_kind(resources.KIND)))
        deferred = qstat.job_numbers(of_kind(qstat.DEFERRED))
        maker = JobMaker(site, now is not None, deferred, self.config[QUEUE])
        time_limits: qstat.TimeLimits = {}
        for answer in of_kind(qstat.JOBS):
            listing = qstat.Listing(answer, snapshot)
            add_jobs(snapshot, listing.jobs(), functools.partial(maker.job, queues=listing.queues))
            time_limits.update(listing.time_limits)
        for answer in of_kind(hosts.KIND):
            self._nodes.add(snapshot, answer, site, maker.held)
        if snapshot.jobs is None and snapshot.nodes is None:
            raise ReadError("the output of qconf has no jobs; give that of qstat or qhost with it")
        if snapshot.jobs is not None:
            snapshot.jobs = self._earlier.complete_listed(snapshot.jobs, now or 0)
            self._add_ended(snapshot, of_kind(collector.KIND), now or 0, time_limits)
        if snapshot.nodes and any(job.queue == ANY_QUEUE for job in snapshot.jobs or ()):
            snapshot.nodes = [
                node._replace(queues=(*node.queues, ANY_QUEUE)) for node in snapshot.nodes
            ]
        snapshot.problems += [answer.text() for answer in of_kind(UNREAD)] + maker.caveats()
        return snapshot

    def is_accounting(self, start: str) -> bool:
        return accounting.recognise(start)

    def read_accounting(self, lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
        for run in runs(accounting.entries(lines, bad_line), self._resources):
            self._guessed_gpus.note(run)
            yield run

    def take_doubts(self) -> list[str]:
        """What had to be guessed in the accounting files read since the last call."""
        guessed, self._guessed_gpus = self._guessed_gpus, GuessedGpus()
        is_told = self._resources.defined or self.config.is_set(settings.PER_JOB)
        return [] if is_told else guessed.warnings()

    def flags_for_tasks(self, job: Job, tasks: Sequence[int]) -> Sequence[str]:
        return [f"-t {span}" for span in ranges.fold(tasks, with_steps=True)]  # qsub takes no list

    def why_it_waits(self, job: Job) -> tuple[str, str] | None:
        number = job.id.partition(".")[0]
        if job.reason == IN_ERROR:
            advice = f"qstat -j {number} says why. Mend that, and then run qmod -cj {number}."
            return "It is in error, and will not be tried again.", advice
        if job.state == "held" and job.reason_class != "dependency":
            return on_hold(f"release it with qrls {number}")
        if job.reason_class == "unstated":
            advice = f"qalter -w p {number} says why it cannot start."
            return "Grid Engine lists no reasons.", advice
        return None

    def why_it_ended(self, job: Job) -> str | None:
        return postmortem.why_it_ended(job)

    def flags_for(self, job: Job, request: Request) -> str | None:
        return postmortem.flags_for(job, request)

    def redact(self, answer: Answer) -> bytes:
        return collector.without_secrets(answer)

    def demo(self, now: float) -> Sequence[Answer]:
        return demo.answers(now)

    def check(self) -> Iterable[Finding]:
        return findings(self.client, self._resources, self.config)

    def _resources_in(self, listing: str) -> resources.Resources:
        if listing != self._resources.listing:
            self._resources = resources.Resources(self.config, listing)
        return self._resources

    def _just_ended(self) -> Sequence[Answer]:
        since = time.time() - ENDED_SECONDS
        try:
            lines = AccountingFile(self.config).period(since, None, ENDED_BYTES)
        except NotOffered:
            return []
        except ReadError as error:
            return [Answer(UNREAD, f"ended jobs are not counted: {error}".encode())]
        return [Answer(collector.KIND, lines, "the accounting file")]

    def _add_ended(
        self, snapshot: Snapshot, answers: Sequence[Answer], now: float, limits: qstat.TimeLimits
    ) -> None:
        """Jobs leave qstat as they end. Without the accounting their number is unknown, not 0."""
        snapshot.figures.update(dict.fromkeys(PREEMPTED_JOBS))
        if not answers:
            # The rate of submissions is unknown too: a job may come and go between two polls.
            snapshot.figures.update(dict.fromkeys([*ENDED_JOBS, PER_MINUTE["submitted"]]))
            return
        listed = {job.id for job in snapshot.jobs or ()}  # if one of these ended, it runs again
        recent = collector.runs_in(answers[0].text(), self._resources, snapshot)
        recent = [self._earlier.with_times(run) if was_lost(run) else run for run in recent]
        last_runs = {run.id: run for run in recent if (run.end_time or 0) > now - ENDED_SECONDS}
        snapshot.jobs = (snapshot.jobs or []) + [
            self._earlier.complete_ended(run, limits)
            for run in last_runs.values()
            if run.id not in listed and run.outcome != "requeued"
        ]
