"""`jobmond nodes`: which nodes are out, why and since when; and which were."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, common, options, period
from jobmond.config import settings
from jobmond.errors import ReadError, UsageError
from jobmond.queries import outages, past, remote
from jobmond.queries.nodes import STATES, Filters, matching
from jobmond.queries.polls import of_cluster
from jobmond.toolkit.screen import Screen
from jobmond.views import no_answer, nodes
from jobmond.views import outages as outage_views


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Lists the nodes, first those that are out of service or fail jobs. "
        "With a period, lists their outages from the history, and the jobs that each killed."
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NODE", help="only these; ranges such as n[01-10] will do")
    options.add_shared(parser, ganglia=True)
    period.add_options(parser, "the outages")
    add("--queue", action="append", metavar="NAME", help="only the nodes of this queue; repeatable")
    options.add_states(parser, "nodes", STATES, {"drained": "offline", "drain": "offline"})
    add("--strays", action="store_true", help="list the processes of no job on those nodes")
    add("--all", action="store_true", help="a line for each node")
    add("--format", choices=("table", "text", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    names, queues = common.hosts(arguments.names), options.names(arguments.queue)
    since, until = period.chosen(arguments)
    if (since, until) != (None, None):
        return _list_outages(arguments, since, until, names)
    site, notices = common.begin(arguments)
    polls = of_cluster(
        site, notices, needs=lambda collector: collector.name == "reservations"
    ).polls
    if all(poll.nodes is None for poll in polls):
        if status := common.conclude(notices, polls):
            if arguments.format == "json":
                print(no_answer.as_json(notices.failures, polls))
            return status
        raise ReadError("the input lists no nodes" if arguments.input else "no nodes are known")
    rows = list(matching(polls, Filters(names, queues, arguments.state or ())))
    if arguments.format == "json":
        print(nodes.as_json(rows, polls))
    elif arguments.strays:
        print(nodes.strays_as_text(rows, polls, Screen.of_stdout()))
    else:
        print(nodes.as_text(rows, polls, Screen.of_stdout(), arguments.all))
    return common.conclude(notices, polls)


def _list_outages(
    arguments: argparse.Namespace, since: int | None, until: int | None, names: set[str]
) -> int:
    if arguments.queue or arguments.strays or arguments.from_ganglia:
        raise UsageError("--queue, --strays and --from-ganglia are of the present, not of a period")
    if not set(arguments.state or ()) <= {"down", "offline"}:
        raise UsageError("an outage's --state is down or offline")
    site, notices = common.begin(arguments)
    backends, states = past.chosen_backends(site), arguments.state or ()
    if service := remote.service_for(site):
        asked = {"since": since, "until": until, "backends": backends, "hosts": names}
        form, screen = arguments.format, Screen.of_stdout()
        print(
            service.written(
                "outages", notices, form, screen, states=states, all=arguments.all, **asked
            )
        )
        return common.conclude(notices)
    with past.history(site, notices) as history:
        answer = outages.of_site(site, history, since, until, names, backends).in_states(states)
    if arguments.format == "json":
        print(outage_views.as_json(answer))
    else:
        interval = site.config[settings.POLL_INTERVAL]
        print(outage_views.as_text(answer, Screen.of_stdout(), interval, arguments.all))
    return common.conclude(notices)
