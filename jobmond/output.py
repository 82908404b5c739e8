"""Where a finished poll goes. A new destination is a subclass of Output, in daemon/outputs.py."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from jobmond.analysis.poll import Poll
from jobmond.backend import Finding
from jobmond.model import Job


class Fault(NamedTuple):
    text: str
    is_warning: bool = False  # the poll did go out, so a command still exits with 0


class Output:
    """Takes the polls of one backend. An error in it costs only this output, and only that poll."""

    name: ClassVar[str]  # as in "metrics reach Ganglia again"
    is_public: ClassVar[bool] = True  # it then sees only what the privacy settings allow

    @property
    def memory(self) -> Any:
        """What has to outlive a restart, if anything: it has `save_state` and `restore_state`."""
        return None

    def take(self, poll: Poll) -> Sequence[Fault]:
        """Gets failed polls too. If it raises, it gets the same poll again as a failed one."""
        raise NotImplementedError

    def skip(self, seconds_since_good_poll: float) -> None:
        """Called for an interval without a poll, perhaps while `take` is still running."""

    def close(self, is_reload: bool) -> None:
        """Called as the daemon stops or replaces it, perhaps while `take` is still running."""

    def take_news(self) -> Sequence[str]:
        """What has happened that is worth a line, though it is no fault. Each is told once."""
        return ()

    def troubles(self) -> Sequence[Finding]:
        """What is wrong with it and lasts. Each becomes an alert, of the rule in its subject."""
        return ()

    def unstored_runs(self) -> int:
        """The ended runs that only its `memory` has."""
        return 0

    def collected_until(self) -> float | None:
        """If it keeps ended runs, the time from which accounting has to go on."""
        return None

    def recently_ended(self) -> Iterable[Job]:
        """Likewise, the jobs of before a restart, so that a black hole stays known."""
        return ()
