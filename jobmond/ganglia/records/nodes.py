"""Nodes as strings: the state and use of each, and Job Monarch's lists of down and offline ones."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond.ganglia.gate import MAX_BYTES, MAX_NAME
from jobmond.ganglia.records import syntax
from jobmond.model import Node

ROOM = MAX_BYTES - MAX_NAME


def node_item(node: Node) -> str:
    return syntax.fields(
        node.name,
        node.state,
        node.cores_used,
        node.cores,
        node.gpus_used,
        node.gpus,
        syntax.encoded(node.reason, 120) if node.reason else None,
    )


def node_note(node: Node) -> str | None:
    """What our word for its state leaves out, for a node that does not simply take jobs."""
    if node.state not in ("offline", "down", "unknown") and not node.cores_withheld:
        return None
    word = node.scheduler_state and syntax.encoded(node.scheduler_state, 120)
    note = syntax.fields(node.name, word, node.cores_withheld or None, node.withheld_for)
    return note if "," in note else None


def node_chunks(items: Sequence[str], notes: Sequence[str], domain: str, now: float) -> list[str]:
    in_domain = f" domain={syntax.item(domain)}" if domain else ""
    lists = [("nodes", items), ("notes", notes)]
    bodies = syntax.chunks([], lists, ROOM - len(in_domain)) if items else []
    return [f"reported={int(now)} chunks={len(bodies)}{in_domain} {body}" for body in bodies]


def monarch_list(names: Sequence[str], domain: str, now: float) -> str:
    """The add-on keeps one list for each time, so a long one is cut and cannot be split."""
    ending = f" domain={syntax.item(domain)} reported={int(now)}"
    first = syntax.chunks([], [("nodes", list(map(syntax.item, names)))], ROOM - len(ending))[0]
    omitted = len(names) - first.count(";") - 1
    return first + ending + (f" omitted={omitted}" if omitted else "")
