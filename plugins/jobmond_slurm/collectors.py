"""The slower questions: the controller's health, fair shares, licences, reservations and limits."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from jobmond.backend import Answer, Collector
from jobmond.errors import NotOffered, ReadError, excerpt
from jobmond.model import Caller, Job, Licence, Maintenance, Reservation, Share, Snapshot
from jobmond.toolkit import measures
from jobmond.toolkit.listing import nonsense
from jobmond.toolkit.numbers import parse_int
from jobmond_slurm import assoc_mgr, client, clock, demo, limits, resources

_PAIR = re.compile(r"(?<!\S)(\w+)=(\S*)")
_CALLER = re.compile(r"(?m)^\s*(\S*?) *\( *(\d{1,10})\) count:(\d{1,20}) .*total_time:(\d{1,20})")
_SHARE_COLUMNS = "Account,User,NormShares,EffectvUsage,FairShare"
_WAITING_COLUMNS = "JobID:|,UserName:|,tres-alloc:|,Reason:|"
_WAITING = re.compile(r"(?m)^([0-9]+)\|([^|\n]+)\|([^|\n]*)\|(\w+)\|$")
MOST_OWNERS = 500  # to ask for by name; the controller compares each with each association


class Question(Collector):
    """One command. Its answer has the collector's name as its kind, also in saved output."""

    command: ClassVar[Sequence[str]]
    mark: ClassVar[re.Pattern[str]]  # recognises the command's output
    site_may_have_none = False  # if so, an empty answer means that they are not offered

    def fetch(self) -> Sequence[Answer]:
        output = client.ask_if_offered(self.runner, *self.command)
        return [Answer(self.name, output, f"{self.command[0]}'s output")]

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        for answer in answers:
            if not self.mark.search(answer.text()):
                raise nonsense(answer.origin, answer.text())
            self.add(snapshot, answer.text())
        if self.site_may_have_none and not (snapshot.facts or snapshot.problems):
            raise NotOffered(f"there are no {self.subject}")
        return snapshot

    def demo(self, now: float) -> Sequence[Answer]:
        return [Answer(self.name, demo.further_output(self.name, now).encode())]

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        raise NotImplementedError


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
            match = re.search(rf"^\s*{label}: *([0-9]+)", section, re.M)
            return parse_int(match and match[1])

        def of_last_cycle(section: str, label: str, unit: float = 1) -> float | None:
            value = number(section, label)  # 0 also if there has been none since midnight
            return value * unit if value is not None and number(section, "Total cycles") else None

        figures = snapshot.figures
        figures[measures.THREADS] = number(general, "Server thread count")
        figures[measures.AGENT_QUEUE] = number(general, "Agent queue size")
        figures[measures.ACCOUNTING_QUEUE] = number(general, "DBD Agent queue size")
        figures[measures.CYCLE_SECONDS] = of_last_cycle(main, "Last cycle", 1e-6)
        figures[measures.BACKFILL_SECONDS] = of_last_cycle(backfill, "Last cycle", 1e-6)
        figures[measures.BACKFILL_DEPTH] = of_last_cycle(backfill, "Last depth cycle")
        by_user = text.partition("statistics by user")[2].partition("Pending RPC")[0]
        for name, uid, calls, microseconds in _CALLER.findall(by_user):
            snapshot.facts.append(Caller(name or uid, int(calls), int(microseconds) / 1e6))


class Sshare(Question):
    name = "sshare"
    subject = "fair shares"
    interval_seconds = 600
    site_may_have_none = True  # as without slurmdbd
    command = ("sshare", "--all", "--parsable2", "-o", _SHARE_COLUMNS)
    mark = re.compile(r"^ *Account *\|(?=.*\bUser\b)(?=.*\bNormShares\b).*", re.M | re.I)

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        heading = Sshare.mark.search(text)
        assert heading
        names = [name.strip().lower() for name in heading[0].split("|")]
        for line in text[heading.end() :].splitlines():
            cells = dict(zip(names, map(str.strip, line.split("|"))))
            if line.count("|") == len(names) - 1 and cells["account"]:
                share, usage = map(_percent, (cells.get("normshares"), cells.get("effectvusage")))
                user, factor = cells.get("user") or None, _fraction(cells.get("fairshare"))
                snapshot.facts.append(Share(cells["account"], user, share, usage, factor))
            elif "|" in line:
                snapshot.problems.append(f"skipped the share {excerpt(line)}")


class Licences(Question):
    name = subject = "licences"
    site_may_have_none = True
    command = ("scontrol", "--oneliner", "show", "licenses")
    mark = re.compile(r"^ *(LicenseName=\S+\s+Total=|No licenses configured)", re.M)

    @staticmethod
    def add(snapshot: Snapshot, text: str) -> None:
        for name, pairs in _records(text, "LicenseName", "Total"):
            counts = (parse_int(pairs.get(key)) for key in ("Total", "Used", "Free"))
            # From 25.05, a hierarchical resource has a record for each group of nodes.
            place = f"@{pairs['Nodes']}" if pairs.get("Nodes") else ""
            snapshot.facts.append(Licence(name + place, *counts))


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
            kind = Maintenance if "MAINT" in pairs.get("Flags", "").split(",") else Reservation
            snapshot.facts.append(kind(name, start, end, nodes, cores, hosts))


class Limits(Question):
    """Asks only about the owners who wait at a limit: 10,000 associations would make 10 MB."""

    name = "limits"
    subject = "the limits that jobs wait at"
    command = ("scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc,qos")
    mark = assoc_mgr.MARK
    add = staticmethod(assoc_mgr.add)

    def explains(self, job: Job) -> bool:
        return job.reason_class == "limit" and bool(limits.kind_of(job.reason or ""))

    def fetch(self) -> Sequence[Answer]:
        # This comes first, so that a site without slurmdbd costs its controller nothing.
        flags = self._ask("sacctmgr", "-P", "show", "qos", f"format={assoc_mgr.QOS_COLUMNS}")
        waiting = self._ask("squeue", "-h", "--local", "-a", "-t", "PD", "-O", _WAITING_COLUMNS)
        rows = [row for row in _WAITING.finditer(waiting.text()) if limits.kind_of(row[4])]
        if not rows:
            return [flags]
        owners = sorted({row[2] for row in rows})
        only = [f"users={','.join(owners)}"] if len(owners) <= MOST_OWNERS else []
        return [
            flags,
            self._ask(*self.command, *only),
            self._ask("scontrol", "--oneliner", "--all", "show", "partitions"),
            Answer("requests", "\n".join(row[0] for row in rows).encode(), waiting.origin),
        ]

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = super().read([answer for answer in answers if answer.kind == self.name], now)
        for answer in answers:
            if answer.kind == "requests":  # with billing and licences, which a poll's jobs lack
                requests = {row[1]: row[3] for row in _WAITING.finditer(answer.text())}
                snapshot.facts.append(assoc_mgr.Tables(requests=requests))
        return snapshot

    def _ask(self, *argv: str) -> Answer:
        try:
            output = client.ask_if_offered(self.runner, *argv)
        except ReadError as error:
            if re.search("Invalid user id|Access/permission denied", str(error)):
                raise NotOffered("PrivateData hides the limits from this account") from None
            raise
        return Answer(self.name, output, f"{argv[0]}'s output")


BY_NAME = {question.name: question for question in (Sdiag, Sshare, Licences, Reservations, Limits)}


def recognise(text: str) -> list[str]:
    return [name for name, question in BY_NAME.items() if question.mark.search(text, 0, 20_000)]


def _fraction(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"[01](\.[0-9]{1,20})?", text) else None


def _percent(text: str | None) -> float | None:
    fraction = _fraction(text)
    return None if fraction is None else round(100 * fraction, 4)


def _records(text: str, name_key: str, next_key: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each of scontrol's records, as its name and its pairs. A name may hold blanks."""
    _, *parts = re.split(rf"(?m)^ *{name_key}=(.{{1,1000}}?)\s+(?={next_key}=)", text)
    for name, body in zip(parts[::2], parts[1::2]):
        yield name, dict(reversed(_PAIR.findall(body)))
