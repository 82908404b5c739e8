"""One backend's way from its source to its outputs. Every error of either stops here."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Callable, TypeVar

from jobmond.analysis.analyst import Analyst
from jobmond.analysis.poll import Poll
from jobmond.analysis.privacy import Privacy
from jobmond.analysis.usage import FromNodes, NodeReport
from jobmond.backend import Backend
from jobmond.errors import ReadError, explain
from jobmond.model import Job
from jobmond.output import Fault, Output
from jobmond.polling import registry
from jobmond.polling.poller import Poller
from jobmond.state import Keeper, StateFolder
from jobmond.toolkit.terminal import counted
from jobmond.toolkit.threads import run_parallel

Result = TypeVar("Result")

# Given the scheduler's name, its jobs and the time, gives the nodes' reports by host name.
AskNodes = Callable[[str, Sequence[Job], float], Mapping[str, NodeReport]]


class Pipeline:
    """`keepers` have what should outlive a restart, by the name of their part of the state."""

    def __init__(
        self,
        backend: Backend,
        make_poll: Callable[[], Poll],
        outputs: Sequence[Output],
        state: StateFolder,
        keepers: Mapping[str, Keeper],
    ) -> None:
        self.backend = backend
        self.outputs = outputs
        self._make_poll = make_poll
        self._privacy = Privacy(backend.config)
        self._state = state
        self._keepers = dict(keepers)
        self._keepers.update({out.name.lower(): out.memory for out in outputs if out.memory})
        self._is_restored = False

    @classmethod
    def of(
        cls,
        poller: Poller,
        outputs: Sequence[Output],
        state: StateFolder,
        ask_nodes: AskNodes | None = None,
        ended: Iterable[Job] = (),
        analyst_type: type[Analyst] = Analyst,
    ) -> Pipeline:
        """The usual one, which reads all that the analysis needs.

        Without `ask_nodes`, there are no verdicts. `ended` are jobs from before its first poll.
        """
        backend, analyst, unread = poller.backend, analyst_type(poller.backend), iter(ended)
        scheduler = registry.name_on_nodes(backend) if ask_nodes and backend.batch else ""

        def make_poll() -> Poll:
            reading = poller.read()
            jobs = reading.snapshot.jobs
            if jobs is None or not backend.batch:
                return analyst.analyse(reading)
            usage = _from_nodes(ask_nodes, scheduler, jobs, reading.time) if ask_nodes else None
            troubles = [finding for output in outputs for finding in output.troubles()]
            return analyst.analyse(reading, usage, list(unread), troubles)

        keepers: dict[str, Keeper] = {**analyst.rosters.by_part_of_state, "backend": backend}
        keepers.update(nodes=analyst.watch, collectors=poller)
        return cls(backend, make_poll, outputs, state, keepers)

    def poll(self) -> Poll:
        """Never raises: whatever a backend does wrong gives a failed poll."""
        began = time.monotonic()
        warnings = []
        if not self._is_restored:  # not earlier: a poll from before a reload may still have run
            warnings = self._state.restore(self.backend.name, self._keepers)
            self._is_restored = True
        try:
            poll = self._make_poll()
        except Exception as error:
            # Its traceback would keep the whole reply in memory, for many polls.
            error.__traceback__ = error.__context__ = error.__cause__ = None
            now = time.time()
            poll = Poll(self.backend.name, now, now, error=error)
        return poll._replace(seconds=time.monotonic() - began, problems=(*warnings, *poll.problems))

    def save_state(self) -> list[str]:
        """For after a good poll has been delivered. Never raises, but returns warnings."""
        return self._state.save(self.backend.name, self._keepers)

    def parting_losses(self) -> list[str]:
        """What is lost if jobmond stops now. It touches no disk, since that may hang."""
        if self._state.is_on_disk(self.backend.name):
            return []
        cause = "as no state folder can be written"
        return [
            f"{self.backend.name}: {output.name} loses {counted(number, 'ended run')}, {cause}"
            for output in self.outputs
            if (number := output.unstored_runs())
        ]

    def deliver(self, poll: Poll) -> dict[str, Sequence[Fault]]:
        """Gives the poll to each output. Never raises, but returns the faults by output name."""
        return {output.name: self._give(output, poll) for output in self.outputs}

    def poll_and_deliver(self) -> tuple[Poll, list[Fault]]:
        poll = self.poll()
        return poll, [fault for faults in self.deliver(poll).values() for fault in faults]

    def take_news(self) -> list[str]:
        return [line for output in self.outputs for line in output.take_news()]

    def skip(self, seconds_since_good_poll: float) -> None:
        for output in self.outputs:
            with contextlib.suppress(Exception):  # the next poll will show the fault
                output.skip(seconds_since_good_poll)

    def close(self, is_reload: bool) -> None:
        for output in self.outputs:
            with contextlib.suppress(Exception):  # nothing may keep the daemon from going on
                output.close(is_reload)

    def _give(self, output: Output, poll: Poll) -> Sequence[Fault]:
        try:
            return output.take(self._privacy.public_view(poll) if output.is_public else poll)
        except Exception as error:
            with contextlib.suppress(Exception):
                output.take(poll.as_failed(error))
            return [Fault(f"a {poll.backend} poll did not reach {output.name}: {explain(error)}")]


def for_each(pipelines: Sequence[Pipeline], work: Callable[[Pipeline], Result]) -> list[Result]:
    """For one poll of all at once. However it ends, no scheduler's command is left running."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return list(run_parallel(work, pipelines).values())
    finally:
        for pipeline in pipelines:
            pipeline.backend.runner.close()


def _from_nodes(ask: AskNodes, scheduler: str, jobs: Sequence[Job], now: float) -> FromNodes:
    try:
        return FromNodes(scheduler, ask(scheduler, jobs, now))
    except ReadError as error:
        return FromNodes(scheduler, {}, str(error))
