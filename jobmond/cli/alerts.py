"""`jobmond alerts`: what has gone wrong, as a plugin for Nagios and its kin."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Optional

from jobmond.analysis.alerts import Alert, rules_in_force
from jobmond.analysis.poll import Poll
from jobmond.cli import Parser, cluster_poll, one_poll, options
from jobmond.cli.assembly import Assembly
from jobmond.config import alert_settings, settings
from jobmond.config.setting import Entry
from jobmond.errors import JobmondError, ReadError, UsageError, explain
from jobmond.ganglia import senders
from jobmond.ganglia.readback import OPTIONAL_SECONDS
from jobmond.toolkit import measures
from jobmond.toolkit.terminal import printable
from jobmond.views import json_objects

EXIT_CODES = {"ok": 0, "warning": 1, "critical": 2, "unknown": 3}
PERFORMANCE = (
    measures.JOBS_BY_STATE["running"],
    measures.JOBS_BY_STATE["queued"],
    measures.CORES_USED,
    measures.CORES_FREE,
    measures.NODES_BY_STATE["down"],
    measures.WAIT_LONGEST,
)

Found = tuple[Optional[str], Alert]  # with its backend


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Says what has gone wrong. Exits 0 if nothing has, 1 on a warning, 2 if it is critical, "
        "and 3 if it cannot tell."
    )
    parser.on_error = _give_up
    options.add_shared(parser, ganglia=True)
    rules = options.words_among(alert_settings.RULE_NAMES)
    for flag, what in (
        ("--rule", f"apply only this rule: {', '.join(alert_settings.RULE_NAMES)}"),
        ("--skip", "leave this rule out"),
    ):
        parser.add_argument(
            flag, metavar="RULE", action="extend", type=rules, help=f"{what}; repeatable"
        )
    parser.add_argument("--format", choices=("table", "text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    assembly = Assembly(options.chosen(arguments))
    config = assembly.config
    off = [*([] if arguments.rule else config[alert_settings.RULES_OFF]), *(arguments.skip or ())]
    config.entries[alert_settings.RULES_OFF.key] = Entry(",".join(off), "--skip")
    if arguments.rule:
        config.entries[alert_settings.RULES.key] = Entry(",".join(arguments.rule), "--rule")
    rules = rules_in_force(config)
    if not rules:
        raise UsageError("every rule is turned off")
    polls, found = _examine(assembly, rules)
    if polls and not any(poll.error or _has_data(rule, poll) for rule in rules for poll in polls):
        assembly.unread.append(f"there is no data for {' or '.join(rules)}")
    is_blind = any(alert.rule not in rules for _, alert in found) or bool(assembly.unread)
    found = [(backend, alert) for backend, alert in found if alert.rule in rules]
    found += [(poll.backend, one) for poll in polls for one in poll.alerts if one.rule in rules]
    found.sort(key=lambda one: -EXIT_CODES[one[1].level])
    level = found[0][1].level if found else "unknown" if is_blind else "ok"
    if arguments.format == "json":
        alerts = [{"backend": backend, **alert._asdict()} for backend, alert in found]
        print(json.dumps({"alerts": alerts, "level": level, **json_objects.about(polls)}))
    else:
        print(_as_text(level, found, polls, assembly.unread))
    one_poll.conclude(assembly, polls)
    return EXIT_CODES[level]


def _has_data(rule: str, poll: Poll) -> bool:
    has_jobs, has_nodes = poll.jobs is not None, poll.nodes is not None
    needs = {
        "nodes_down": has_nodes,
        "black_hole": has_jobs and has_nodes,
        "idle_while_waiting": has_jobs and has_nodes,
        "long_wait": has_jobs,
        "strays": poll.knows_strays,
    }
    return needs.get(rule, True)


def _examine(assembly: Assembly, rules: Sequence[str]) -> tuple[list[Poll], list[Found]]:
    """The polls, and the alerts that no poll can raise about itself."""
    chosen = assembly.options
    try:
        polls = cluster_poll.polls(
            assembly,
            lambda collector: "scheduler" in rules and bool(collector.measures),
            is_batch_only=False,
        )
    except ReadError as error:
        if not (chosen.from_ganglia and "stale" in rules):
            raise
        return [], [(None, Alert("stale", "critical", "ganglia", str(error)))]
    failed = [poll for poll in polls if poll.error]
    if failed and not chosen.live:
        raise ReadError(failed[0].failure)
    rule, words = ("stale", "") if chosen.from_ganglia else ("scheduler", "it cannot be polled: ")
    found: list[Found] = [
        (poll.backend, Alert(rule, "critical", poll.backend, words + explain(poll.error)))
        for poll in polls
        if poll.error
    ]
    if "stale" in rules and chosen.live and not chosen.from_ganglia:
        found += _stale(assembly, polls, is_the_point=list(rules) == ["stale"])
    return polls, found


def _stale(assembly: Assembly, polls: Sequence[Poll], is_the_point: bool) -> Iterator[Found]:
    assert assembly.gmond
    try:
        hosts = assembly.gmond.hosts(OPTIONAL_SECONDS)
    except ReadError as error:
        # A site need not let us read its gmond. But one that has been named should answer.
        if is_the_point or assembly.options.targets or assembly.config[settings.GMOND_XML]:
            yield None, Alert("stale", "critical", "gmond", str(error))
        else:
            assembly.warnings.append(f"the rule stale is not checked: {error}")
        return
    for poll in polls:
        if not senders.hosts_that_send(poll.backend, hosts):
            text = "gmond has no fresh poll; is the daemon running? See jobmond check"
            yield poll.backend, Alert("stale", "critical", poll.backend, text)


def _as_text(
    level: str, found: Sequence[Found], polls: Sequence[Poll], unread: Sequence[str]
) -> str:
    """A line with the worst and the performance data, and then one for each alert."""
    has_several = len(polls) > 1
    lines = [
        f"{f'{backend}: ' * bool(has_several and backend)}{one.text}" for backend, one in found
    ]
    causes = [*unread, *(poll.failure for poll in polls if poll.failure)]
    summary = lines[0] if lines else causes[0] if causes else "no alerts"
    summary += f" (and {len(lines) - 1} more)" * (len(lines) > 1)
    data = [f"{one}={sum(alert.level == one for _, alert in found)}" for one in measures.ALERTS]
    for poll in polls:
        prefix = f"{poll.backend}_" * has_several
        values = {one.name: poll.figures.get(one) for one in PERFORMANCE} | {
            "age_seconds": poll.age_seconds
        }
        data += [
            f"{prefix}{name}={value}{'s' * name.endswith('seconds')}"
            for name, value in values.items()
            if value is not None
        ]
    details = [f"{one.level.upper()} {one.rule}: {line}" for (_, one), line in zip(found, lines)]
    first = f"jobmond {level.upper()}: {_plain(summary)} | {' '.join(data)}"
    return "\n".join([first, *map(_plain, details)])


def _give_up(error: JobmondError) -> int:
    print(f"jobmond UNKNOWN: {_plain(str(error))}")
    return EXIT_CODES["unknown"]


def _plain(text: str) -> str:
    """To Nagios, a bar begins the performance data."""
    return printable(text).replace("|", "/")
