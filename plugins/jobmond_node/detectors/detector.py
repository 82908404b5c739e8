"""What the node backend has to know of one scheduler."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from jobmond_node.procfs import Proc, Stat

SHARED_GPU = "shared"  # among a job's GPUs: it was given only a part of one
SERVICES = "services"  # an anchor's place: the scheduler's own programs, which work for no one job


class Process(NamedTuple):
    stat: Stat
    uid: int | None

    def is_daemon(self, *names: str) -> bool:
        """Any user can fake the name, so it must be root's too, or ours, as on a test cluster."""
        return self.stat.name in names and self.uid in (0, os.getuid())


class Anchor(NamedTuple):
    """Ties a job's processes together: a cgroup, or an ancestor that they share."""

    scheduler: str
    id: str | None  # None if it has to be read from one of the processes
    place: str = ""  # tells anchors without an id apart


class Detector:
    """Each method stands for one kind of evidence. The defaults find nothing.

    Users choose the text, of up to a megabyte, so a pattern must not backtrack over it.
    """

    scheduler: ClassVar[str]  # the `name_on_nodes` of the scheduler's backend
    # Patterns for the path of a job's cgroup. The group `id` is the job's id; `opaque` stands in
    # its place where the folder's name is not the id. `uid` is the owner.
    cgroup_layouts: ClassVar[Sequence[str]] = ()
    abandoned_layouts: ClassVar[Sequence[str]] = ()  # of a cgroup whose job has ended
    variables: ClassVar[tuple[str, ...]] = ()  # of a process's environment, for the methods below
    runs_inside_jobs: ClassVar[bool] = False  # inside another scheduler's job, it is part of that

    def id_in_cgroup(self, text: str) -> str:
        """The job's id, from what the group `id` of a layout matched."""
        return text

    def anchor_at(self, process: Process, parent: Process | None, proc: Proc) -> Anchor | None:
        """If the process is the top of a job's tree, that job."""
        return None

    def is_helper(self, process: Process, parent: Process | None, anchor: Anchor) -> bool:
        """Whether a process in the anchor's tree is the scheduler's own, and does no work."""
        return False

    def id_in_environment(self, variables: Mapping[str, str]) -> str | None:
        return None

    def id_in_command(self, command: str) -> str | None:
        return None

    def cores(self, variables: Mapping[str, str], stat: Stat, proc: Proc) -> int | None:
        """How many cores the process says that its job holds on this node."""
        return None

    def gpus(self, variables: Mapping[str, str], proc: Proc) -> Sequence[str]:
        """The GPUs that the process says its job holds here, by their numbers on the node."""
        return ()

    def gpu_count(self, variables: Mapping[str, str]) -> int:
        """How many GPUs the process says its job holds here, which may be more than it names."""
        return 0

    def restarts(self, variables: Mapping[str, str]) -> int | None:
        """How often the job has been started afresh under the same id."""
        return None


def gpu_numbers(listed: str) -> list[str]:
    """From a list such as `0,2`. Other items, such as UUIDs, are left out."""
    return re.findall(r"(?<![^,])[0-9]{1,3}(?![^,])", listed)
