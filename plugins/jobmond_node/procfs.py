"""Reads single files of /proc. psutil reads more than a poll of every process can afford.

A process may end at any moment, or be closed to us: either way the result is None or empty.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from jobmond.toolkit.numbers import parse_int
from jobmond_node.hangs import Watchdog

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
KERNEL_THREAD = 0x00200000  # PF_KTHREAD
CAPABILITY_BITS = {"CAP_SYS_PTRACE": 19, "CAP_DAC_READ_SEARCH": 2}
MAX_FILE_BYTES = 1 << 20  # users decide the size of their environment and command line
MAY_HANG = ("environ", "cmdline")
MANY_HUNG = 16
USUALLY_STACKED = (7, 9, 253)  # loop, md and device-mapper

Identity = tuple[int, int]  # pid and start tick: pids alone are reused


class Stat(NamedTuple):
    pid: int
    name: str
    state: str
    parent: int
    is_kernel: bool
    own_ticks: int
    children_ticks: int  # of the ended children that it has waited for, and of theirs
    threads: int
    start_tick: int
    memory_bytes: int

    @property
    def identity(self) -> Identity:
        return self.pid, self.start_tick

    @property
    def has_ended(self) -> bool:
        # A process whose first thread has left shows as a zombie while the others work on.
        return self.state in "ZX" and self.threads <= 1


class Status(NamedTuple):
    uid: int | None
    peak_memory_bytes: int | None
    cpus_allowed: frozenset[int]
    own_memory_bytes: int | None  # private and shared
    mapped_bytes: int  # of files, which is page cache


def read_text(path: str) -> str | None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = b""
            while len(data) < MAX_FILE_BYTES and (piece := os.read(descriptor, 1 << 16)):
                data += piece
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return data.decode(errors="replace")


def number_in(text: str | None) -> int | None:
    return parse_int((text or "").strip())


def number_after(key: str, text: str | None) -> int | None:
    """From a file with lines such as "VmHWM:  120 kB" or "anon 4096"."""
    return number_in(_word_after(key, text))


def _word_after(key: str, text: str | None) -> str:
    lines = "\n" + (text or "").replace("\t", " ")
    return lines.partition(f"\n{key} ")[2].partition("\n")[0].strip().partition(" ")[0]


@lru_cache(maxsize=256)
def cpu_set(text: str) -> frozenset[int]:
    """The CPUs of a list in the kernel's form, such as "0-3,8"."""
    ranges = [part.partition("-") for part in text.strip().split(",")]
    try:
        return frozenset(
            cpu for first, _, last in ranges for cpu in range(int(first), int(last or first) + 1)
        )
    except ValueError:
        return frozenset()


class Proc:
    def __init__(self, root: str = "/proc") -> None:
        self.root = root
        self.watchdog = Watchdog(read_text)

    def uptime(self) -> float:
        return float((read_text(f"{self.root}/uptime") or "").partition(" ")[0])

    def boot_time(self) -> int | None:
        return number_after("btime", read_text(f"{self.root}/stat"))

    def cpu_count(self) -> int:
        listed = re.findall(r"^cpu[0-9]", read_text(f"{self.root}/stat") or "", re.M)
        return len(listed) or os.cpu_count() or 1

    def stacked_majors(self) -> Container[int]:
        """The numbers of the block devices that lie on top of others."""
        blocks = (read_text(f"{self.root}/devices") or "").partition("Block devices:")[2]
        majors = re.findall(r"^ *([0-9]+) (?:device-mapper|md|mdp|loop|bcache|drbd)$", blocks, re.M)
        return set(map(int, majors)) if blocks else USUALLY_STACKED

    def boot_id(self) -> str:
        """Differs from one boot to the next. The boot time also moves when the clock is set."""
        text = read_text(f"{self.root}/sys/kernel/random/boot_id")
        return text.strip() if text else str(self.boot_time())

    def missing_capabilities(self) -> list[str]:
        """Those that we lack, of the ones needed to read other accounts' environment and I/O."""
        held = int(_word_after("CapEff:", read_text(f"{self.root}/self/status")) or "0", 16)
        return [name for name, bit in CAPABILITY_BITS.items() if not held >> bit & 1]

    def processes(self) -> dict[int, Stat]:
        stats = (self.stat(int(name)) for name in os.listdir(self.root) if name.isdecimal())
        return {stat.pid: stat for stat in stats if stat and not stat.is_kernel}

    def threads(self, pid: int) -> list[Stat]:
        try:
            tids = os.listdir(f"{self.root}/{pid}/task")
        except OSError:
            return []
        return [stat for tid in tids if (stat := self.stat(pid, int(tid)))]

    def stat(self, pid: int, tid: int | None = None) -> Stat | None:
        # The name stands in brackets, and may itself hold brackets, spaces and newlines.
        head, _, tail = (self._read("stat", pid, tid) or "").rpartition(") ")
        fields = tail.split(" ", 22)
        try:
            return Stat(
                pid=tid or pid,
                name=head.partition("(")[2],
                state=fields[0],
                parent=int(fields[1]),
                is_kernel=bool(int(fields[6]) & KERNEL_THREAD),
                own_ticks=int(fields[11]) + int(fields[12]),
                children_ticks=int(fields[13]) + int(fields[14]),
                threads=int(fields[17]),
                start_tick=int(fields[19]),
                memory_bytes=int(fields[21]) * PAGE_BYTES,
            )
        except (IndexError, ValueError):
            return None

    def status(self, pid: int, tid: int | None = None) -> Status:
        text = self._read("status", pid, tid)
        peak_kib = number_after("VmHWM:", text)
        private_kib, shared_kib = number_after("RssAnon:", text), number_after("RssShmem:", text)
        return Status(
            uid=number_after("Uid:", text),
            peak_memory_bytes=None if peak_kib is None else peak_kib * 1024,
            cpus_allowed=cpu_set(_word_after("Cpus_allowed_list:", text)),
            own_memory_bytes=private_kib
            if private_kib is None
            else (private_kib + (shared_kib or 0)) * 1024,
            mapped_bytes=(number_after("RssFile:", text) or 0) * 1024,
        )

    def disk_bytes(self, pid: int) -> tuple[int | None, int | None]:
        """Read and written, with those of the ended children that it has waited for."""
        text = self._read("io", pid)
        return number_after("read_bytes:", text), number_after("write_bytes:", text)

    def cgroups(self, pid: int) -> str:
        return self._read("cgroup", pid) or ""

    def command(self, pid: int) -> str:
        return (self._read("cmdline", pid) or "").replace("\0", " ")

    def variables(self, pid: int, names: tuple[str, ...]) -> dict[str, str]:
        """Only the named part of the environment is kept: the rest may hold secrets."""
        text = "\0" + (self._read("environ", pid) or "")
        return {
            name: text.partition(mark)[2].partition("\0")[0][:1024]
            for name in names
            if (mark := f"\0{name}=") in text
        }

    def users_file(self, path: str) -> str:
        """Reads a file that a process has named. Like its environment, that may hang."""
        return (len(self.watchdog.hung) < MANY_HUNG and self.watchdog.read(path)) or ""

    def _read(self, file: str, pid: int, tid: int | None = None) -> str | None:
        thread = f"task/{tid}/" if tid else ""
        is_risky = len(self.watchdog.hung) >= MANY_HUNG and file in MAY_HANG
        if is_risky and self.status(pid).uid != 0:
            return None  # so that one user's stuck processes cannot use up the watchdog's threads
        return self.watchdog.read(f"{self.root}/{pid}/{thread}{file}")
