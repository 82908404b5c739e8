"""Slurm, at two commands a poll: squeue and sinfo."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Iterable, Iterator, Sequence

from jobmond.backend import Answer, Backend, BadLine, Finding
from jobmond.config.setting import SWITCH, Config, Setting
from jobmond.config.settings import HIDE_JOB_NAMES, HIDE_OWNERS, HISTORY
from jobmond.errors import ReadError
from jobmond.model import Fact, Job, Measure, Request, Run, Snapshot
from jobmond.toolkit import ranges
from jobmond.toolkit.listing import add_jobs, add_nodes
from jobmond.toolkit.runner import Runner
from jobmond_slurm import (
    client,
    collectors,
    columns,
    demo,
    flags,
    jobcomp,
    limits,
    outages,
    postmortem,
    priorities,
    privacy,
    reasons,
    report_page,
    sacct,
    scontrol,
    squeue_json,
)
from jobmond_slurm.jobs import WHOLE_NODES, to_job
from jobmond_slurm.nodes import merged, to_node, with_usable_cores
from jobmond_slurm.sacct_collector import Sacct
from jobmond_slurm.states import is_partly_held

CORE_SPEC = Setting(
    "SLURM_CORE_SPEC",
    SWITCH,
    "0",
    "Ask scontrol once an hour for the nodes' specialised cores, which then do not count as free. "
    "Without this, jobmond begins to ask once it has seen such a node full.",
)
CORE_SPEC_SECONDS = 3600
JOBS_UNCERTAIN = Measure("jobs_uncertain", "jobs", "Array tasks that may be queued or held")
_FULL_WITH_IDLE_CPUS = re.compile(rb"~allocated[\w+]*~\w+~[0-9]+/[1-9]")


class Slurm(Backend):
    title = "Slurm"
    kind = "batch"
    name_on_nodes = "slurm"
    commands = ("squeue", "sinfo")
    settings = (CORE_SPEC,)
    collector_types = (Sacct, *collectors.BY_NAME.values(), priorities.Sprio)
    measures = (JOBS_UNCERTAIN,)
    monarch = True
    how_to_save = "'scontrol -d show job' or 'scontrol -d show node' (Slurm)"
    how_to_see_all_jobs = f"under PrivateData, {privacy.HOW_TO_SEE_ALL}"

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        super().__init__(name, config, runner)
        self._jobs = columns.JobReader(columns.SQUEUE_LAYOUTS, to_job)
        self._nodes = columns.Reader(columns.SINFO_LAYOUTS, to_node)
        self._usable_cores: dict[str, int | None] = {}
        self._has_core_spec = config[CORE_SPEC]
        self._next_core_question = 0.0  # monotonic

    def fetch(self) -> Sequence[Answer]:
        token = columns.fresh_token()
        layout = columns.option(columns.SQUEUE, token)
        # Without --local, fed_display has each member of a federation list the others' jobs too.
        command = "squeue", "-h", "--local", "-a", "-t", "all", "-O", layout
        jobs = client.ask_for_listing(self.runner, *command)
        nodes = self._ask_sinfo(token)
        answers = [Answer("squeue", jobs, "squeue's output", columns.SQUEUE), nodes]
        return answers + self._ask_usable_cores(nodes)

    def recognise(self, text: str) -> Sequence[str]:
        if jobcomp.recognise(text[:20_000]):  # whose lines look like scontrol's
            return []
        if squeue_json.recognise(text):
            return ["squeue-json"]
        if kind := columns.recognise(text):
            return [kind]
        if report_page.recognise(text):
            return ["report-page"]
        return scontrol.recognise(text) or collectors.recognise(text)

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        self._jobs.next_poll()
        self._nodes.next_poll()
        for answer in answers:
            self._add_answer(snapshot, answer, now)
        if now is None and snapshot.jobs:
            # Two saved listings may show an array's record with two ranges; the later one wins.
            # Other jobs are keyed by a tuple, so that none collides with such a record.
            latest = {
                job.node_side_id if "[" in job.id else (job.id,): job for job in snapshot.jobs
            }
            snapshot.jobs = list(latest.values())
        if snapshot.jobs is not None:
            # In a federation, a revoked job is the copy of one that another cluster runs.
            snapshot.jobs = [job for job in snapshot.jobs if job.scheduler_state != "REVOKED"]
            snapshot.figures[JOBS_UNCERTAIN] = sum(
                job.count for job in snapshot.jobs if job.problem and is_partly_held(job.reason)
            )
        if snapshot.nodes and self._usable_cores:
            usable = self._usable_cores.get
            snapshot.nodes = [with_usable_cores(node, usable(node.name)) for node in snapshot.nodes]
        if snapshot.jobs and snapshot.nodes:
            snapshot.jobs = outages.marked(snapshot.jobs, snapshot.nodes)
        _size_whole_node_jobs(snapshot)
        return snapshot

    def is_accounting(self, start: str) -> bool:
        return sacct.recognise(start) or jobcomp.recognise(start)

    def read_accounting(self, lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
        return (run for _, run in self.read_clusters(lines, bad_line))

    def read_clusters(
        self, lines: Iterable[str], bad_line: BadLine
    ) -> Iterator[tuple[str | None, Run]]:
        lines = iter(lines)
        first = list(itertools.islice(lines, 50))
        read = sacct.records if sacct.recognise("\n".join(first)) else jobcomp.records
        return read(itertools.chain(first, lines), bad_line)

    def flags_for_tasks(self, job: Job, tasks: Sequence[int]) -> Sequence[str]:
        return [f"--array={spans}" for spans in ranges.lists(ranges.fold(tasks, with_steps=True))]

    def with_facts(self, jobs: list[Job], facts: Sequence[Fact]) -> list[Job]:
        return limits.with_limits(priorities.with_priorities(jobs, facts), facts)

    def why_it_waits(self, job: Job) -> tuple[str, str] | None:
        return reasons.why_it_waits(job)

    def why_it_ended(self, job: Job) -> str | None:
        return postmortem.why_it_ended(job)

    def flags_for(self, job: Job, request: Request) -> str | None:
        return flags.flags_for(job, request)

    def demo(self, now: float) -> Sequence[Answer]:
        return demo.answers(now)

    def check(self) -> Iterable[Finding]:
        version = self.ask("sinfo", "--version").decode(errors="replace").strip()
        yield Finding("ok", "version", version)
        yield from self._check_visibility()
        asks_sacct = Setting(f"{self.name}_{Sacct.name}".upper(), SWITCH, "1", "")
        if self.config[HISTORY] and self.config[asks_sacct] and Sacct(self).is_hidden():
            yield Finding("warning", "accounting", privacy.HIDDEN_IN_ACCOUNTING)

    def _check_visibility(self) -> Iterator[Finding]:
        config = self.ask("scontrol", "show", "config").decode(errors="replace")
        if not privacy.hides_jobs(config):
            yield Finding("ok", "visibility", "everyone's jobs are shown by squeue")
            return
        hiding = (HIDE_JOB_NAMES, HIDE_OWNERS)
        if unset := [setting.key for setting in hiding if not self.config.is_set(setting)]:
            cause = "PrivateData=jobs hides users' jobs from each other, but Ganglia will show them"
            advice = f"set {' and '.join(unset)} to 1, or to 0 to accept that"
            yield Finding("warning", "privacy", f"{cause}; {advice}")
        if scontrol.is_privileged(config):
            yield Finding("ok", "visibility", "PrivateData=jobs is set, but this account sees all")
        else:
            advice = f"unless it is one already: {self.how_to_see_all_jobs}"
            yield Finding("warning", "visibility", advice)

    def _add_answer(self, snapshot: Snapshot, answer: Answer, now: float | None) -> None:
        if answer.kind == "squeue":
            add_jobs(snapshot, *self._jobs.split_at(answer, now))
        elif answer.kind == "squeue-json":
            squeue_json.add(snapshot, answer)
        elif answer.kind == "sinfo":
            add_nodes(snapshot, *self._nodes.split(answer), merge=merged)
        elif answer.kind in collectors.BY_NAME:
            collectors.BY_NAME[answer.kind].add(snapshot, answer.text())
        elif answer.kind == "usable-cores":
            self._usable_cores = scontrol.usable_cores(answer)
        elif answer.kind == "refusal":
            snapshot.problems.append(f"no nodes: {answer.text()}; {self.how_to_see_all_jobs}")
        elif answer.kind == "scontrol-nodes":
            add_nodes(snapshot, scontrol.node_records(answer), scontrol.read_node)
        elif answer.kind == "report-page":
            add_jobs(snapshot, report_page.captures_by_job(answer), report_page.read_job)
        else:
            add_jobs(snapshot, scontrol.job_records(answer), scontrol.read_job)

    def _ask_sinfo(self, token: str) -> Answer:
        try:
            layout = columns.option(columns.SINFO, token)
            nodes = self.ask("sinfo", "-h", "--local", "-a", "-N", "-O", layout)
        except ReadError as error:
            if "Access/permission denied" not in str(error):  # PrivateData=nodes or partitions
                raise
            return Answer("refusal", str(error).encode())
        return Answer("sinfo", nodes, "sinfo's output", columns.SINFO)

    def _ask_usable_cores(self, nodes: Answer) -> list[Answer]:
        """Asks scontrol for specialised cores, but seldom: they rarely change, or even exist."""
        self._has_core_spec = self._has_core_spec or bool(_FULL_WITH_IDLE_CPUS.search(nodes.data()))
        if not self._has_core_spec or time.monotonic() < self._next_core_question:
            return []
        self._next_core_question = time.monotonic() + CORE_SPEC_SECONDS
        try:
            return [Answer("usable-cores", self.ask("scontrol", "-a", "show", "node"), "scontrol")]
        except ReadError:  # the poll is good without it
            return []

    def ask(self, *argv: str) -> bytes:
        """Runs one of Slurm's commands, and gives its output."""
        return client.ask(self.runner, *argv)


def _size_whole_node_jobs(snapshot: Snapshot) -> None:
    """Gives each job that asked for all of its nodes' memory the sum of that memory."""
    jobs = snapshot.jobs or []
    memory_of = {node.name: node.memory_bytes for node in snapshot.nodes or ()}
    for index, job in enumerate(jobs):
        if job.memory_bytes == WHOLE_NODES:
            sizes = [memory_of.get(host) or 0 for host in job.hosts]
            jobs[index] = job._replace(memory_bytes=sum(sizes) if sizes and all(sizes) else None)
