"""Has something gone wrong? The polls' own alerts, and those that no poll can raise of itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobmond.analysis.alerts import Alert, of_findings, rules_in_force
from jobmond.analysis.node_watch import is_closed
from jobmond.analysis.poll import Poll
from jobmond.backend import Accounting, Collector, Finding
from jobmond.config import alert_settings, settings
from jobmond.config.setting import Entry
from jobmond.errors import ReadError, UsageError, explain
from jobmond.ganglia import senders
from jobmond.ganglia.readback import OPTIONAL_SECONDS, SharedReading
from jobmond.notices import Notices
from jobmond.prometheus.checks import fresh_backends
from jobmond.queries import history_health
from jobmond.queries.polls import of_cluster
from jobmond.site import Site


class Raised(NamedTuple):
    backend: str | None
    alert: Alert


class Health(NamedTuple):
    level: str  # ok, warning, critical, or unknown
    alerts: Sequence[Raised]  # the worst first
    polls: Sequence[Poll]


def health(site: Site, notices: Notices, only: Sequence[str], skipped: Sequence[str]) -> Health:
    """`only` and `skipped` are rules, and overrule the settings."""
    rules = _choose_rules(site, only, skipped)
    polls, about_polls = _examine(site, notices, rules)
    of_history = _of_history(site, polls) if "history" in rules else []
    about_polls += [Raised(None, alert) for alert in of_findings(site.config, of_history)]
    has_data = of_history or any(
        poll.error or _has_data(site, rule, poll) for rule in rules for poll in polls
    )
    if polls and not has_data:
        notices.failures.append(f"there is no data for {' or '.join(rules)}")
    is_blind = notices.failures or any(alert.rule not in rules for _, alert in about_polls)
    in_polls = [Raised(poll.backend, alert) for poll in polls for alert in poll.alerts]
    alerts = [raised for raised in (*about_polls, *in_polls) if raised.alert.rule in rules]
    alerts.sort(key=lambda raised: raised.alert.level != "critical")
    if alerts:
        return Health(alerts[0].alert.level, alerts, polls)
    return Health("unknown" if is_blind else "ok", alerts, polls)


def _choose_rules(site: Site, only: Sequence[str], skipped: Sequence[str]) -> list[str]:
    """Puts the choice into the settings, which the analysis follows."""
    config = site.config
    off = skipped if only else [*config[alert_settings.RULES_OFF], *skipped]
    config.entries[alert_settings.RULES_OFF.key] = Entry(",".join(off), "--skip")
    if only:
        config.entries[alert_settings.RULES.key] = Entry(",".join(only), "--rule")
    if not (rules := rules_in_force(config)):
        raise UsageError("every rule is turned off")
    return rules


def _has_data(site: Site, rule: str, poll: Poll) -> bool:
    has_jobs, has_nodes = poll.jobs is not None, poll.nodes is not None
    needs = {
        "stale": site.sends_to_ganglia or site.options.from_ganglia or bool(site.prometheus_path),
        "nodes_down": has_nodes,
        "node_drained": has_nodes and (poll.has_watched_nodes or _dates_its_closings(poll)),
        "node_flapping": has_nodes and poll.has_watched_nodes,
        "collector": not site.options.inputs,
        "black_hole": has_jobs and has_nodes,
        "idle_while_waiting": has_jobs and has_nodes,
        "long_wait": has_jobs,
        "strays": poll.knows_strays,
        "gpu_missing": poll.knows_strays,  # both come from the nodes' reports
        "history": site.options.from_ganglia,
    }
    return needs.get(rule, True)


def _dates_its_closings(poll: Poll) -> bool:
    closed = [node for node in poll.nodes or () if node.state == "offline" and is_closed(node)]
    return not closed or any(node.since for node in closed)


def _of_history(site: Site, polls: Sequence[Poll]) -> list[Finding]:
    if site.options.from_ganglia:  # the daemon's own alerts tell of it
        return []
    backends = [site.backends.get_or_blank(poll.backend) for poll in polls]
    return history_health.findings(site, backends, is_thorough=False)


def _examine(site: Site, notices: Notices, rules: list[str]) -> tuple[list[Poll], list[Raised]]:
    """The polls, and the alerts about those that failed or did not reach Ganglia."""
    options = site.options

    def is_needed(collector: Collector) -> bool:
        if collector.name == "reservations":  # before one, nodes stand idle with good cause
            return "idle_while_waiting" in rules
        if isinstance(collector, Accounting):  # which is only pinged
            return "collector" in rules
        return "scheduler" in rules and bool(collector.measures)

    try:
        polls, gmond = of_cluster(site, notices, is_needed, True)
    except ReadError as error:
        if not (options.from_ganglia and "stale" in rules):
            raise
        return [], [Raised(None, Alert("stale", "critical", "ganglia", str(error)))]
    failed = [poll for poll in polls if poll.error]
    if failed and not options.live:
        raise ReadError(failed[0].failure)
    rule, words = ("stale", "") if options.from_ganglia else ("scheduler", "it cannot be polled: ")
    alerts = [
        Raised(poll.backend, Alert(rule, "critical", poll.backend, words + explain(poll.error)))
        for poll in polls
        if poll.error
    ]
    should_reach_gmond = options.live and site.sends_to_ganglia
    if "stale" in rules and gmond and should_reach_gmond:
        alerts += _stale(site, notices, gmond, polls, is_only_rule=rules == ["stale"])
    elif "stale" in rules and site.prometheus_path:
        alerts += _stale_file(site.prometheus_path, notices, polls, is_only_rule=rules == ["stale"])
    return polls, alerts


def _stale_file(
    path: str, notices: Notices, polls: Sequence[Poll], is_only_rule: bool
) -> Iterator[Raised]:
    try:
        fresh = fresh_backends(path)
    except ReadError as error:  # as on a login node that shares the settings
        if is_only_rule:
            yield Raised(None, Alert("stale", "critical", "prometheus", str(error)))
        else:
            notices.warnings.append(f"the rule stale is not checked: {error}")
        return
    for poll in polls:
        if poll.backend not in fresh:
            text = f"{path} has no fresh poll; is the daemon running? See jobmond check"
            yield Raised(poll.backend, Alert("stale", "critical", poll.backend, text))


def _stale(
    site: Site, notices: Notices, gmond: SharedReading, polls: Sequence[Poll], is_only_rule: bool
) -> Iterator[Raised]:
    try:
        hosts = gmond.hosts(OPTIONAL_SECONDS)
    except ReadError as error:
        # A site need not let us read its gmond. But one that has been named should answer.
        if is_only_rule or site.options.targets or site.config[settings.GMOND_XML]:
            yield Raised(None, Alert("stale", "critical", "gmond", str(error)))
        else:
            notices.warnings.append(f"the rule stale is not checked: {error}")
        return
    for poll in polls:
        if not senders.hosts_that_send(poll.backend, hosts):
            text = "gmond has no fresh poll; is the daemon running? See jobmond check"
            yield Raised(poll.backend, Alert("stale", "critical", poll.backend, text))
