"""Where a finished poll goes. A new destination is a subclass of Output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from jobmond.analysis.poll import Poll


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
