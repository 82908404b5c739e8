"""What the flags that commands share can say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jobmond.toolkit.network import Address

DEFAULT_CONFIG = "/etc/jobmond.conf"


class Options(NamedTuple):
    config_path: str | None = None
    backends: Sequence[str] = ()
    targets: Sequence[Address] = ()
    inputs: Sequence[str] = ()
    demo: bool = False
    history_path: str | None = None
    from_ganglia: bool = False

    @property
    def live(self) -> bool:
        """Whether the jobs are the site's own, of now."""
        return not (self.demo or self.inputs)
