"""The slower questions: the controller's health, fair shares, licences and reservations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from jobmond.backend import Answer, Collector
from jobmond.errors import NotOffered, excerpt
from jobmond.model import Caller, Licence, Reservation, Share, Snapshot
from jobmond.toolkit import measures
from jobmond.toolkit.listing import nonsense
from jobmond.toolkit.numbers import parse_int
from jobmond_slurm import client, clock, demo, resources

_PAIR = re.compile(r"(?<!\S)(\w+)=(\S*)")


class Question(Collector):
    """One command. Its answer has the collector's name as its kind, also in saved output."""

    command: ClassVar[Sequence[str]]
    mark: ClassVar[re.Pattern[str]]  # by which its output is known

    def fetch(self) -> Sequence[Answer]:
        output = client.ask_if_offered(self.runner, *self.command)
        return [Answer(self.name, output, f"{self.command[0]}'s output")]

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        for answer in answers:
            if not self.mark.search(answer.text()):
                raise nonsense(answer.origin, answer.text())
            self.add(snapshot, answer.text())
        if self.is_absent(snapshot):
            raise NotOffered(f"there are no {self.subject}")
        return snapshot

    def demo(self, now: float) -> Sequence[Answer]:
        return [Answer(self.name, demo.further_output(self.name, now).encode())]

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        raise NotImplementedError

    def is_absent(self, snapshot: Snapshot) -> bool:
        return False


class Sdiag(Question):
    name = "sdiag"
    subject = "the controller's health"
    interval_seconds = 120
    measures = measures.SCHEDULER
    command = ("sdiag",)
    mark = re.compile(r"^ *Server thread count: *[0-9]", re.M)

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        general, _, rest = text.partition("Main schedule statistics")
        main, _, backfill = rest.partition("Backfilling stats")

        def number(section: str, label: str) -> int | None:
            found = re.search(rf"^\s*{label}: *([0-9]+)", section, re.M)
            return parse_int(found and found[1])

        def of_last_cycle(section: str, label: str, unit: float = 1) -> float | None:
            value = number(section, label)  # 0 also if there has been none since midnight
            return value * unit if value is not None and number(section, "Total cycles") else None

        snapshot.figures.update(
            {
                measures.THREADS: number(general, "Server thread count"),
                measures.AGENT_QUEUE: number(general, "Agent queue size"),
                measures.ACCOUNTING_QUEUE: number(general, "DBD Agent queue size"),
                measures.CYCLE_SECONDS: of_last_cycle(main, "Last cycle", 1e-6),
                measures.BACKFILL_SECONDS: of_last_cycle(backfill, "Last cycle", 1e-6),
                measures.BACKFILL_DEPTH: of_last_cycle(backfill, "Last depth cycle"),
            }
        )
        by_user = text.partition("statistics by user")[2].partition("Pending RPC")[0]
        for name, uid, calls, microseconds in re.findall(
            r"^\s*(\S*?) *\( *(\d{1,10})\) count:(\d{1,20}) .*total_time:(\d{1,20})", by_user, re.M
        ):
            snapshot.facts.append(Caller(name or uid, int(calls), int(microseconds) / 1e6))


class Sshare(Question):
    name = "sshare"
    subject = "fair shares"
    interval_seconds = 600
    command = (
        "sshare",
        "--all",
        "--parsable2",
        "-o",
        "Account,User,NormShares,EffectvUsage,FairShare",
    )
    mark = re.compile(r"^ *Account *\|(?=.*\bUser\b)(?=.*\bNormShares\b).*", re.M | re.I)

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        heading = Sshare.mark.search(text)
        assert heading
        names = [name.strip().lower() for name in heading[0].split("|")]
        for line in text[heading.end() :].splitlines():
            cells = dict(zip(names, map(str.strip, line.split("|"))))
            if line.count("|") == len(names) - 1 and cells["account"]:
                share, usage, factor = (
                    _fraction(cells.get(one)) for one in ("normshares", "effectvusage", "fairshare")
                )
                share, usage = (one and round(100 * one, 4) for one in (share, usage))
                user = cells.get("user") or None
                snapshot.facts.append(Share(cells["account"], user, share, usage, factor))
            elif "|" in line:
                snapshot.problems.append(f"skipped the share {excerpt(line)}")

    def is_absent(self, snapshot: Snapshot) -> bool:
        return not (snapshot.facts or snapshot.problems)  # as without slurmdbd


class Licences(Question):
    name = subject = "licences"
    command = ("scontrol", "--oneliner", "show", "licenses")
    mark = re.compile(r"^ *(LicenseName=\S+\s+Total=|No licenses configured)", re.M)

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        for name, pairs in _records(text, "LicenseName", "Total"):
            counts = (parse_int(pairs.get(key)) for key in ("Total", "Used", "Free"))
            # From 25.05, a hierarchical resource has a record for each group of nodes.
            place = f"@{pairs['Nodes']}" if pairs.get("Nodes") else ""
            snapshot.facts.append(Licence(name + place, *counts))

    def is_absent(self, snapshot: Snapshot) -> bool:
        return not snapshot.facts


class Reservations(Question):
    name = subject = "reservations"
    command = ("scontrol", "--oneliner", "show", "reservations")
    mark = re.compile(r"^ *(ReservationName=.* StartTime=|No reservations in the system)", re.M)

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        for name, pairs in _records(text, "ReservationName", "StartTime"):
            start, end = (clock.instant(pairs.get(key, "")) for key in ("StartTime", "EndTime"))
            # CoreCnt leaves out hardware threads, which jobs and nodes count.
            cpus = re.search(r"\bcpu=(\w+)", pairs.get("TRES", ""))
            cores = resources.parse_count(cpus[1] if cpus else pairs.get("CoreCnt", ""))
            hosts = None if pairs.get("Nodes", "") in resources.EMPTY else pairs["Nodes"]
            nodes = parse_int(pairs.get("NodeCnt"))
            snapshot.facts.append(Reservation(name, start, end, nodes, cores, hosts))


BY_NAME = {kind.name: kind for kind in (Sdiag, Sshare, Licences, Reservations)}


def _fraction(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"[01](\.[0-9]{1,20})?", text) else None


def _records(text: str, first: str, second: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each of scontrol's records, with its name, which may hold blanks and ends at `second`."""
    _, *parts = re.split(rf"(?m)^ *{first}=(.{{1,1000}}?)\s+(?={second}=)", text)
    for name, body in zip(parts[::2], parts[1::2]):
        yield name, dict(reversed(_PAIR.findall(body)))
