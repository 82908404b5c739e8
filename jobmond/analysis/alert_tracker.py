"""Follows one backend's alerts from poll to poll, and finds what opened, worsened and closed.

It follows each node of an alert on its own, since the alert's subject changes as nodes join. It
counts polls and not seconds, so neither a stop nor a step of the clock makes anything ripe.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jobmond.analysis import alert_endings
from jobmond.analysis.alert_events import CANNOT_POLL, Event, in_order, label
from jobmond.analysis.alerts import Alert
from jobmond.analysis.poll import Poll
from jobmond.analysis.resumes import Resumes
from jobmond.errors import explain
from jobmond.model import Node
from jobmond.toolkit.terminal import printable, shorten, span

# All of these are numbers of polls.
TELL_IN_A_ROW, TELL_IN_ALL = 3, 20  # an alert is worth a message after either
SETTLE = 10  # without it, before it closes
MOST_SETTLE = 270  # it takes three times as long each time that it has come back
REMEMBER = 720  # after its closing, for that purpose
MOST_GAP = 3  # between two sightings, for the time between them to count as watched

OLD_SECONDS = 3600  # from which an opening says for how long its nodes have been out
LONGEST_TEXT = 600
_RANKS = {"warning": 1, "critical": 2}
_LEVELS = {rank: level for level, rank in _RANKS.items()}
_POLLING = "(polling)"  # in place of a name, for the alert that polls fail

Key = tuple[str, str]  # a rule, and a node or another name within the rule


@dataclasses.dataclass
class _Case:
    """One node of an alert, or an alert that has none."""

    is_node: bool
    subject: str = ""
    text: str = ""
    needs: Sequence[str] = ()
    since: int = 0
    last_seen: int = 0
    kept: int = 0  # the rank of the level that was logged; 0 once it has closed
    told: int = 0  # likewise, of the one that was put in a message
    in_a_row: int = 0  # polls with a higher level than was told
    in_all: int = 0
    milder: int = 0  # polls in a row with a lower level than was logged
    gone: int = 0  # polls that have shown it to be over
    gone_at: int = 0
    settle: int = SETTLE


class Changes(NamedTuple):
    kept: list[Event]  # for the log and the history
    told: list[Event]  # for messages: only what has lasted


class Open(NamedTuple):
    backend: str
    rule: str
    level: str
    subject: str


class Tracker:
    def __init__(self, backend: str) -> None:
        self._backend = backend
        self._cases: dict[Key, _Case] = {}
        self._resumes = Resumes()

    def observe(
        self, poll: Poll, rules: Collection[str], interval: float, is_telling: bool
    ) -> Changes:
        """Unless it `is_telling`, nothing counts as told. So a new address hears what is open."""
        changes, raised = Changes([], []), set[Key]()
        alerts = [alert for alert in poll.alerts if alert.rule in rules]
        if poll.nodes:
            alerts = self._resumes.sifted(alerts, poll.nodes)
        nodes = {node.name: node for node in poll.nodes or ()} if alerts or self._cases else {}
        for alert in alerts:
            members = alert_endings.members(alert)
            names = [name for name in members or [_name(alert)] if (alert.rule, name) not in raised]
            raised.update((alert.rule, name) for name in names)
            self._raise(alert, names, bool(members), poll, nodes, changes, is_telling)
        if poll.error and "scheduler" in rules:
            text = f"{self._backend} {CANNOT_POLL}: {explain(poll.error)}"
            alert = Alert("scheduler", "critical", self._backend, text)
            self._raise(alert, [_POLLING], False, poll, nodes, changes, is_telling)
        if not poll.error:  # a failed poll ends nothing
            self._close(raised, poll, nodes, rules, MOST_GAP * interval + poll.seconds, changes)
        return changes

    def still_open(self) -> list[Open]:
        """What has been told, and held when it was last known."""
        groups: dict[Key, list[_Case]] = {}
        for (rule, name), case in self._cases.items():
            if case.told and not case.gone:
                groups.setdefault((rule, "" if case.is_node else name), []).append(case)
        return [
            Open(self._backend, rule, _LEVELS[max(case.told for case in cases)], _subject(cases))
            for (rule, _), cases in groups.items()
        ]

    def save_state(self) -> Any:
        return [[*key, vars(case).copy()] for key, case in self._cases.items()]

    def restore_state(self, saved: Any) -> None:
        cases = {(str(rule), str(name)): _Case(**fields) for rule, name, fields in saved}
        blank = vars(_Case(False, needs=[]))
        for case in cases.values():
            is_sound = all(type(value) is type(blank[key]) for key, value in vars(case).items())
            if not (is_sound and {case.kept, case.told} <= {0, *_LEVELS}):
                raise ValueError("it has something that is no alert")
        self._cases = cases

    def _raise(
        self,
        alert: Alert,
        names: Sequence[str],
        are_nodes: bool,
        poll: Poll,
        nodes: Mapping[str, Node],
        changes: Changes,
        is_telling: bool,
    ) -> None:
        now, rank, cases = int(poll.time), _RANKS[alert.level], []
        needs = alert_endings.figures_behind(alert.rule, poll)
        for name in names:
            case = self._cases.setdefault((alert.rule, name), _Case(are_nodes))
            if not case.kept:
                case.settle = min(3 * case.settle, MOST_SETTLE) if case.since else SETTLE
                case.since = now
            case.subject, case.text = (name, "") if are_nodes else (alert.subject, alert.text)
            case.needs, case.last_seen, case.gone = needs, now, 0
            _count(case, rank)
            cases.append(case)
        if any(case.kept < rank for case in cases):
            new = [case for case in cases if not case.kept]
            changes.kept.append(self._opening(alert, cases, new, now, nodes))
            for case in cases:
                case.kept = max(case.kept, rank)
        ripe = [case for case in cases if _has_lasted(case)]
        if ripe and is_telling:
            # The text names all its nodes, so those that have only just joined are told too.
            new = [case for case in cases if not case.told]
            time = min((case.since for case in new), default=now)
            changes.told.append(self._opening(alert, cases, new, time, nodes))
            for case in cases:
                case.told, case.in_a_row, case.in_all = max(case.told, rank), 0, 0

    def _opening(
        self,
        alert: Alert,
        cases: Sequence[_Case],
        new: Sequence[_Case],
        time: int,
        nodes: Mapping[str, Node],
    ) -> Event:
        kind = "opened" if len(new) == len(cases) else "worsened"
        names = in_order(case.subject for case in new if case.is_node)
        details = []
        if alert.rule in alert_endings.OF_OUTAGES:
            out = [nodes[case.subject] for case in (*new, *cases) if case.subject in nodes]
            details = _reasons(alert, out) + _age(out, time)
        text = f"{alert.text} ({'; '.join(details)})" if details else alert.text
        since, subject = min(case.since for case in cases), printable(alert.subject)
        what = alert.rule, alert.level, subject, _safe(text), tuple(map(printable, names))
        return Event(time, self._backend, kind, *what, since)

    def _close(
        self,
        raised: Collection[Key],
        poll: Poll,
        nodes: Mapping[str, Node],
        rules: Collection[str],
        longest_gap: float,
        changes: Changes,
    ) -> None:
        closing: dict[tuple[str, str, str, bool], list[_Case]] = {}
        for (rule, name), case in list(self._cases.items()):
            if (rule, name) in raised or (case.is_node and (rule, "") in raised):
                continue  # the latter has too many nodes to tell which
            if not case.kept:
                case.gone += 1
                if case.gone > REMEMBER:
                    del self._cases[rule, name]
                continue
            case.in_a_row = 0
            if not (ending := self._ending(rule, name, case, poll, nodes, rules)):
                if rule in alert_endings.OF_OUTAGES and _is_known(nodes.get(name)):
                    case.last_seen, case.gone = int(poll.time), 0  # it is still out
                continue
            case.gone_at = case.gone_at if case.gone else int(poll.time)
            case.gone += 1
            if case.gone >= case.settle:
                is_unseen = case.gone_at - case.last_seen > longest_gap
                group = rule, "" if case.is_node else name, ending, is_unseen
                closing.setdefault(group, []).append(case)
        for (rule, _, ending, is_unseen), cases in closing.items():
            changes.kept.append(self._closing(rule, cases, ending, is_unseen))
            if told := [case for case in cases if case.told]:
                changes.told.append(self._closing(rule, told, ending, is_unseen))
            for case in cases:
                case.in_all = 0 if case.told else case.in_all
                case.kept = case.told = case.gone = 0

    def _ending(
        self,
        rule: str,
        name: str,
        case: _Case,
        poll: Poll,
        nodes: Mapping[str, Node],
        rules: Collection[str],
    ) -> str | None:
        if rule not in rules:
            return f"the rule {rule} was turned off"
        if name == _POLLING:
            return f"{self._backend} can be polled again"
        if case.is_node:
            return alert_endings.of_node(rule, name, nodes.get(name), poll)
        return alert_endings.of_other(rule, case.subject, case.text, case.needs, poll)

    def _closing(self, rule: str, cases: Sequence[_Case], ending: str, is_unseen: bool) -> Event:
        names = in_order(printable(case.subject) for case in cases if case.is_node)
        subject = _subject(cases)
        return Event(
            max(case.gone_at for case in cases),
            self._backend,
            "closed",
            rule,
            _LEVELS[max(case.kept for case in cases)],
            subject,
            _safe(f"{subject}: {ending}" if names else ending),
            names,
            min(case.since for case in cases),
            min(case.last_seen for case in cases) if is_unseen else None,
        )


def _count(case: _Case, rank: int) -> None:
    """Once an alert has been milder for a while, its getting worse is news again."""
    case.milder = case.milder + 1 if rank < case.kept else 0
    if case.milder >= MOST_SETTLE:
        case.kept, case.told = rank, min(case.told, rank)
    case.in_a_row = case.in_a_row + 1 if rank > case.told else 0
    case.in_all += rank > case.told


def _has_lasted(case: _Case) -> bool:
    return case.in_a_row >= TELL_IN_A_ROW or (case.in_a_row > 0 and case.in_all >= TELL_IN_ALL)


def _is_known(node: Node | None) -> bool:
    return node is not None and node.state != "unknown"


def _reasons(alert: Alert, nodes: Sequence[Node]) -> list[str]:
    """The first few of the scheduler's that the alert's text lacks."""
    groups: dict[str, list[str]] = {}
    for node in nodes:
        groups.setdefault(node.reason or "", []).append(node.name)
    unsaid = [reason for reason in groups if reason[:40] not in alert.text][:2]
    if len(groups) == 1:
        return [shorten(reason, 80) for reason in unsaid]
    return [f"{label(in_order(groups[reason]))}: {shorten(reason, 80)}" for reason in unsaid]


def _age(nodes: Sequence[Node], now: int) -> list[str]:
    """What jobmond finds at its first start must not read as if it had just happened."""
    age = min((now - (node.since or now) for node in nodes), default=0)
    return [f"out for {span(age)} already"] if age >= OLD_SECONDS else []


def _name(alert: Alert) -> str:
    """What stays the same while the alert's text and level change."""
    if alert.rule in alert_endings.OF_NODES:
        return ""
    if alert.subject == alert.rule:  # one of several findings, which only their words tell apart
        return re.split(r"[\d:;]", alert.text)[0]
    return alert.subject


def _subject(cases: Sequence[_Case]) -> str:
    if cases[0].is_node:
        return label(in_order(case.subject for case in cases))
    return printable(cases[0].subject)


def _safe(text: str) -> str:
    return shorten(printable(text), LONGEST_TEXT)
