"""Alerts and checks, as Nagios and its kin expect them: the first line says the worst."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from jobmond.backend import Finding
from jobmond.queries.alerts import Health
from jobmond.toolkit import measures
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import printable
from jobmond.views import json_objects

EXIT_CODES = {"ok": 0, "warning": 1, "critical": 2, "unknown": 3}
PERFORMANCE = (
    measures.JOBS_BY_STATE["running"], measures.JOBS_BY_STATE["queued"], measures.CORES_USED,
    measures.CORES_FREE, measures.NODES_BY_STATE["down"], measures.WAIT_LONGEST,
)  # fmt: skip


def findings(results: Sequence[Finding], screen: Screen) -> str:
    worst = max(results, key=lambda finding: EXIT_CODES[finding.level])
    summary = "everything works" if worst.level == "ok" else f"{worst.subject}: {worst.text}"
    lines = [(level.upper(), subject, text) for level, subject, text in results]
    table = screen.table(lines, whole=(0, 1), wraps=[2])
    return f"jobmond {worst.level.upper()}: {printable(summary)}\n{table}"


def alerts_as_json(health: Health, failures: Sequence[str] = ()) -> str:
    alerts = [json_objects.alert_object(backend, alert) for backend, alert in health.alerts]
    about = json_objects.about(health.polls)
    about["problems"] = [*failures, *about["problems"]]
    return json.dumps({"alerts": alerts, "level": health.level, **about})


def unknown_as_json(failure: str) -> str:
    return alerts_as_json(Health("unknown", (), ()), [failure])


def alerts_as_text(health: Health, failures: Sequence[str]) -> str:
    """A line with the worst and the performance data, and then one for each alert."""
    texts, details = [], []
    for backend, alert in health.alerts:
        prefix = f"{backend}: " if backend and len(health.polls) > 1 else ""
        texts.append(prefix + alert.text)
        details.append(plain(f"{alert.level.upper()} {alert.rule}: {texts[-1]}"))
    causes = [*failures, *(poll.failure for poll in health.polls if poll.failure)]
    summary = [*texts, *causes, "no alerts"][0]
    if len(texts) > 1:
        summary += f" (and {len(texts) - 1} more)"
    data = " ".join(_performance_data(health))
    return "\n".join([f"jobmond {health.level.upper()}: {plain(summary)} | {data}", *details])


def _performance_data(health: Health) -> Iterator[str]:
    for level in measures.ALERTS:
        yield f"{level}={sum(alert.level == level for _, alert in health.alerts)}"
    for poll in health.polls:
        prefix = f"{poll.backend}_" if len(health.polls) > 1 else ""
        for measure in filter(poll.figures.__contains__, PERFORMANCE):
            unit = "s" if measure.units == "seconds" else ""
            yield f"{prefix}{measure.name}={poll.figures[measure]}{unit}"
        if poll.age_seconds is not None:
            yield f"{prefix}age_seconds={poll.age_seconds}s"


def plain(text: str) -> str:
    """To Nagios, a bar begins the performance data."""
    return printable(text).replace("|", "/")
