"""Is an alert that is no longer raised really over, and how did it end?

A rule also falls silent when its data are missing, and when its news has grown old.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence

from jobmond.analysis.alerts import Alert
from jobmond.analysis.poll import Poll
from jobmond.model import Node
from jobmond.toolkit import hostlist, measures

OF_OUTAGES = ("nodes_down", "node_drained")
OF_NODES = (*OF_OUTAGES, "node_flapping", "black_hole", "gpu_missing", "strays")
_FROM_REPORTS = {"gpu_missing": "its GPUs answer again", "strays": "the strays are gone"}
_ENDINGS = {
    "scheduler": "the scheduler no longer struggles",
    "long_wait": "the long waits in {subject} are over",
    "idle_while_waiting": "jobs in {subject} no longer wait beside idle cores",
}
_SIGNS_OF_STRUGGLE = (
    measures.CYCLE_SECONDS, measures.THREADS, measures.AGENT_QUEUE, measures.ACCOUNTING_QUEUE,
)  # fmt: skip


def members(alert: Alert) -> Sequence[str]:
    """An alert that was read from Ganglia has only its subject, which may be cut short."""
    if not alert.members and alert.rule in OF_NODES:
        with contextlib.suppress(ValueError):
            return () if alert.subject.endswith("...") else hostlist.expand(alert.subject)
    return alert.members


def figures_behind(rule: str, poll: Poll) -> list[str]:
    """The names of those that have to be known again before the rule's alert can be over."""
    signs = _SIGNS_OF_STRUGGLE if rule == "scheduler" else ()
    return [measure.name for measure in signs if measure in poll.figures]


def of_node(rule: str, name: str, node: Node | None, poll: Poll) -> str | None:
    """None if it is not known to be over. `node` is None if the poll does not list it."""
    reporting = poll.reporting_nodes or {}
    is_reporting = reporting.get(name) if rule == "gpu_missing" else name in reporting
    if node is None:
        if rule in _FROM_REPORTS and is_reporting:
            return _FROM_REPORTS[rule]
        return "no longer listed by the scheduler" if poll.nodes and not poll.skipped else None
    if node.state == "unknown":
        return None
    is_closed = node.drained or node.state == "offline"
    if rule == "node_drained" and is_closed:  # the drain has only grown old
        return None
    if rule == "nodes_down" and node.state == "down":
        return "still down, but drained now" if node.drained else None
    condition = _condition(node)
    if rule in OF_OUTAGES:
        what = "down" if rule == "nodes_down" else "drained"
        return f"no longer {what}, but {condition}" if condition else "back in service"
    if rule != "strays" and (is_closed or node.state == "down"):
        return f"{condition} now, so it takes no jobs; the fault may remain"
    if rule in _FROM_REPORTS and poll.reporting_nodes is not None:  # Ganglia's copy does not tell
        return _FROM_REPORTS[rule] if is_reporting else None
    if rule == "node_flapping":
        return "no longer keeps going out"
    if rule == "black_hole":
        return None if poll.jobs is None else "no recent run of failed jobs; the fault may remain"
    return f"the alert {rule} is no longer raised"


def of_other(rule: str, subject: str, text: str, needs: Collection[str], poll: Poll) -> str | None:
    """None if it is not known to be over. `text` is its last, and `needs` its `figures_behind`."""
    if rule == "collector" and poll.answering is not None:
        who = subject if subject == "accounting" else f"the collector {subject}"
        if subject not in poll.answering:
            return f"{who} is turned off, or no longer there"
        return f"{who} answers again" if poll.answering[subject] else None
    if needs and not set(needs) <= set(figures_behind(rule, poll)):
        return None
    if rule in ("long_wait", "idle_while_waiting") and poll.jobs is None:
        return None
    if (rule == "idle_while_waiting" or rule in OF_NODES) and poll.nodes is None:
        return None
    return _ENDINGS.get(rule, "no longer so: {text}").format(subject=subject, text=text)


def _condition(node: Node) -> str | None:
    """None for a node that is in service."""
    if node.state == "down":
        return "down"
    if node.drained or node.state == "offline":
        return "drained" if node.drained else "offline"
    return "powered down" if node.state == "powered_down" else None
