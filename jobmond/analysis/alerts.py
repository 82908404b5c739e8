"""The rules that tell when something has gone wrong. No alert names a user, or a job but by id."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from jobmond.analysis import cluster, fitting
from jobmond.analysis.cluster import ByState
from jobmond.analysis.node_watch import NodeWatch, is_closed
from jobmond.analysis.recent import RecentRuns
from jobmond.analysis.usage import MissingGpus
from jobmond.backend import Finding
from jobmond.config import alert_settings as limits
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.model import Figures, Job, Node
from jobmond.polling.collectors import Collected
from jobmond.toolkit import hostlist, measures
from jobmond.toolkit.terminal import counted, shorten, span

MOST_REASONS = 2  # in one text, which has to fit a record

Level = Literal["warning", "critical"]
# What a rule finds: an Alert's level, subject, text and members.
Trouble = tuple[Level, str, str, tuple[str, ...]]


class Alert(NamedTuple):
    rule: str
    level: Level
    subject: str
    text: str
    # All the nodes of an alert about many, whose subject changes as they join. They stay in the
    # process that raised it: neither Ganglia's records nor the JSON have them.
    members: tuple[str, ...] = ()


class Situation(NamedTuple):
    """What the rules look at."""

    backend: str
    now: float
    groups: ByState
    nodes: Sequence[Node]
    figures: Figures
    recent: RecentRuns
    strays: Mapping[str, int]  # processes, by node
    asking_seconds: float
    missing_gpus: Mapping[str, MissingGpus]  # by node
    watch: NodeWatch
    collected: Sequence[Collected]


def rules_in_force(config: Config) -> list[str]:
    chosen = config[limits.RULES] or limits.RULE_NAMES
    return [rule for rule in chosen if rule not in config[limits.RULES_OFF]]


def raised(config: Config, situation: Situation, others: Sequence[Alert] = ()) -> list[Alert]:
    """The worst first. `stale` is not among them, since only a reader of the feed can tell that."""
    rules = [name for name in _RULES if name in rules_in_force(config)]
    found = [Alert(name, *trouble) for name in rules for trouble in _RULES[name](config, situation)]
    return sorted([*found, *others], key=lambda alert: alert.level != "critical")


def of_findings(config: Config, findings: Sequence[Finding]) -> Iterator[Alert]:
    """For what jobmond finds out about itself. A finding's subject is its rule."""
    for level, rule, text in findings:
        if level != "ok" and rule in rules_in_force(config):
            yield Alert(rule, level, rule, text)


def name_of(collector: Collected) -> str:
    """The subject of its alert."""
    return "accounting" if collector.is_accounting else collector.name


def _hosts(names: Sequence[str], length: int = 120) -> str:
    return shorten(hostlist.fold(sorted(names, key=hostlist.natural_order)), length)


def _nodes_down(config: Config, at: Situation) -> Iterator[Trouble]:
    # If it is drained too, somebody knows of it.
    down = [node.name for node in at.nodes if node.state == "down" and not node.drained]
    if len(down) >= config[limits.NODES_DOWN]:
        is_many = 100 * len(down) >= config[limits.NODES_DOWN_PERCENT] * len(at.nodes)
        level: Level = "critical" if is_many and len(down) > 1 else "warning"
        verb, hosts = "is" if len(down) == 1 else "are", _hosts(down)
        text = f"{len(down)} of {counted(len(at.nodes), 'node')} {verb} down: {hosts}"
        yield level, hosts, text, tuple(down)


def _node_drained(config: Config, at: Situation) -> Iterator[Trouble]:
    nodes = _unacknowledged(config, at.watch.newly_closed(at.nodes, at.now))
    if not nodes:
        return
    by_reason: dict[str, list[str]] = {}
    for node in nodes:
        by_reason.setdefault(shorten(node.reason or "no reason given", 70), []).append(node.name)
    names = [node.name for node in nodes]
    if len(nodes) == 1:
        what = f"{_hosts(names)} was drained or closed ({next(iter(by_reason))})"
        text = f"{what}; mend it, and put it back in service"
    else:
        commonest = sorted(by_reason, key=lambda reason: -len(by_reason[reason]))[:MOST_REASONS]
        parts = [f"{_hosts(by_reason[reason], 40)} ({reason})" for reason in commonest]
        if others := len(nodes) - sum(len(by_reason[reason]) for reason in commonest):
            parts.append(f"and {others} more")
        what = f"{len(nodes)} nodes were drained or closed"
        text = f"{what}; see jobmond nodes, and mend them: {', '.join(parts)}"
    yield "warning", _hosts(names), text, tuple(names)


def _node_flapping(config: Config, at: Situation) -> Iterator[Trouble]:
    if names := [node.name for node in _unacknowledged(config, at.watch.flapping(at.nodes))]:
        hosts, period = _hosts(names), span(60 * config[limits.FLAPPING_MINUTES])
        who = f"{hosts} has" if len(names) == 1 else f"{len(names)} nodes, {hosts}, have"
        text = f"{who} gone out at least {config[limits.FLAPPING_TIMES]} times in {period}"
        remedy = f"keep {'it' if len(names) == 1 else 'them'} drained until the cause is found"
        yield "warning", hosts, f"{text}; {remedy}", tuple(names)


def _unacknowledged(config: Config, nodes: Sequence[Node]) -> list[Node]:
    known = tuple(word.lower() for word in config[limits.KNOWN_REASONS])
    return [
        node
        for node in nodes
        if not (is_closed(node) and (node.reason or "").lower().startswith(known))
    ]


def _collector(config: Config, at: Situation) -> Iterator[Trouble]:
    # A command's own complaint may name a user or a job.
    hides_causes = config[settings.HIDE_OWNERS] or config[settings.HIDE_JOB_NAMES]
    for part in at.collected:
        if not part.outage:
            continue
        cause = "see jobmond's log" if hides_causes else shorten(part.outage, 160)
        if part.is_accounting:
            text = f"accounting cannot be read ({cause}); check its daemon or its file"
            yield "warning", name_of(part), text, ()
        else:
            remedy = f"mend that, or set {at.backend.upper()}_{part.name.upper()} : 0"
            text = f"the collector {part.name} keeps failing ({cause}); {remedy}"
            yield "warning", name_of(part), text, ()


def _black_hole(config: Config, at: Situation) -> Iterator[Trouble]:
    jobs, users = config[limits.BLACK_HOLE_JOBS], config[limits.BLACK_HOLE_USERS]
    for hole in at.recent.black_holes(at.nodes, at.groups["running"], at.now, jobs, users):
        text = f"{hole.node} has failed its last {hole.jobs} jobs, of {hole.users} users"
        yield "critical", hole.node, f"{text}, while other nodes work; drain it", ()


def _gpu_missing(config: Config, at: Situation) -> Iterator[Trouble]:
    """One alert for all nodes, since a bad update kills the driver on hundreds."""
    if not at.missing_gpus:
        return
    closed = {
        node.name for node in at.nodes if node.drained or node.state in cluster.OUT_OF_SERVICE
    }
    names = sorted(at.missing_gpus.keys() - closed, key=hostlist.natural_order)
    if not names:
        return
    faults, hosts = [at.missing_gpus[name] for name in names], _hosts(names)
    missing, cards = sum(fault.missing for fault in faults), sum(fault.cards for fault in faults)
    verb = "does" if missing == 1 else "do"
    text = f"{missing} of {counted(cards, 'GPU')} on {hosts} {verb} not answer"
    first = faults[0]
    where = [shorten(names[0], 60)] if len(names) > 1 else []
    if first.missing < first.cards and first.buses:
        where.append(shorten(", ".join(first.buses), 60))
    details = [*where, shorten(first.cause, 160) or "no cause is known"]
    remedy = f"drain the {'node' if len(names) == 1 else 'nodes'}"
    yield "critical", hosts, f"{text} ({': '.join(details)}); {remedy}", tuple(names)


def _idle_while_waiting(config: Config, at: Situation) -> Iterator[Trouble]:
    minutes = config[limits.IDLE_MINUTES]
    patient = [
        job
        for job in _waiting_since(at, at.now - 60 * minutes)
        if job.reason_class in cluster.WANTS_ONLY_ROOM
        and not job.is_choosy
        and not re.search("(?i)licen[cs]e|burst", job.reason or "")
    ]
    served = cluster.nodes_by_queue(at.nodes) if patient else {}
    for queue, jobs in sorted(cluster.by_queue(patient).items()):
        nodes = served.get(queue) or [node for node in at.nodes if not node.queues]
        least = max(config[limits.IDLE_PERCENT] / 100 * sum(node.cores or 0 for node in nodes), 1)
        if sum(node.cores_free or 0 for node in nodes) >= least:
            number, cores = fitting.would_start(jobs, nodes, at.now)
            if cores >= least:
                fit = f"{counted(number, 'job')} in {queue} would fit {counted(cores, 'idle core')}"
                verb = "has" if number == 1 else "have"
                yield "warning", queue, f"{fit}, yet {verb} waited over {minutes} min", ()


def _long_wait(config: Config, at: Situation) -> Iterator[Trouble]:
    seconds = 60 * config[limits.WAIT_MINUTES]
    # A job at a limit waits for its owner's other jobs, as the site has meant it to.
    late = [job for job in _waiting_since(at, at.now - seconds) if job.reason_class != "limit"]
    for queue, jobs in sorted(cluster.by_queue(late).items()):
        first, number = min(jobs, key=_competes_since), cluster.count(jobs)
        waited = span(at.now - _competes_since(first))
        text = f"job {shorten(first.id, 40)} has waited {waited} in {queue}"
        more = f"; {number} jobs there have waited over {span(seconds)}" if number > 1 else ""
        yield "warning", queue, text + more, ()


def _waiting_since(at: Situation, time: float) -> list[Job]:
    old = [job for job in at.groups["queued"] if job.submit_time and job.submit_time <= time]
    return [job for job in cluster.eligible(old) if (job.eligible_time or 0) <= time]


def _competes_since(job: Job) -> int:
    return max(job.submit_time or 0, job.eligible_time or 0)


def _strays(config: Config, at: Situation) -> Iterator[Trouble]:
    found = {node: number for node, number in at.strays.items() if number >= config[limits.STRAYS]}
    if found:
        number, hosts = sum(found.values()), _hosts(list(found))
        processes = "1 process" if number == 1 else f"{number} processes"
        text = f"{processes} of no job on {hosts}; see jobmond nodes --strays"
        yield "warning", hosts, text, tuple(found)


def _scheduler(config: Config, at: Situation) -> Iterator[Trouble]:
    slow, messages = config[limits.SLOW_SECONDS], config[limits.MESSAGES]
    value = at.figures.get
    signs = [
        text.format(amount)
        for amount, limit, text in (
            (at.asking_seconds, slow, "it took {:.0f} s to answer"),
            (value(measures.CYCLE_SECONDS), slow, "its last cycle took {:.0f} s"),
            (value(measures.THREADS), config[limits.THREADS], "it has {} server threads"),
            (value(measures.AGENT_QUEUE), messages, "{:,} messages wait for the nodes"),
            (value(measures.ACCOUNTING_QUEUE), messages, "{:,} messages wait for accounting"),
        )
        if isinstance(amount, (int, float)) and amount >= limit
    ]
    if signs:
        yield "warning", at.backend, f"the scheduler struggles: {'; '.join(signs)}", ()


_RULES = {
    "nodes_down": _nodes_down,
    "black_hole": _black_hole,
    "gpu_missing": _gpu_missing,
    "idle_while_waiting": _idle_while_waiting,
    "long_wait": _long_wait,
    "strays": _strays,
    "scheduler": _scheduler,
    "collector": _collector,
    "node_drained": _node_drained,
    "node_flapping": _node_flapping,
}
