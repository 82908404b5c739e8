"""`jobmond --once` and `--dry-run`: one poll, which is sent or printed."""

from __future__ import annotations

import argparse

from jobmond import assembly
from jobmond.cli import allow_hangup, common, options
from jobmond.daemon.plan import Plan
from jobmond.pipeline import Pipeline, for_each
from jobmond.polling.sources.recording import Recording
from jobmond.queries.dry_run import Rehearsal
from jobmond.toolkit.screen import Screen
from jobmond.views import dry_run


def run(arguments: argparse.Namespace) -> int:
    allow_hangup()
    recording = Recording(arguments.record) if arguments.record else None
    if arguments.dry_run:
        site, notices = common.begin(arguments)
        rehearsal = Rehearsal(site, notices, assembly.optional_route(site, notices), recording)
        pipelines = rehearsal.pipelines
    else:
        plan = Plan(options.chosen(arguments), is_daemon=False, recording=recording)
        pipelines, notices = plan.pipelines, plan.notices
    polls, faults_of_each = zip(*for_each(pipelines, Pipeline.poll_and_deliver))
    for pipeline, poll in zip(pipelines, polls):
        notices.warnings.extend(pipeline.take_news())
        if not (arguments.dry_run or poll.error):
            notices.warnings.extend(pipeline.save_state() + pipeline.parting_losses())
    if recording:
        recording.save()
        notices.warnings.append(f"the poll is saved in {arguments.record}; --input repeats it")
    if arguments.format == "json":
        print(dry_run.as_json(rehearsal.result))
    elif arguments.format == "gmetric":
        print(dry_run.as_gmetric(rehearsal.result))
    elif arguments.format == "prometheus":
        exposition, warnings = dry_run.as_prometheus(rehearsal.result, site.config)
        notices.warnings.extend(warnings)
        print(exposition)
    elif arguments.dry_run and arguments.demo and not (arguments.all or arguments.format):
        print(dry_run.as_tour(rehearsal.result, Screen.of_stdout()))
    elif arguments.dry_run:
        print(dry_run.as_table(rehearsal.result, Screen.of_stdout(), arguments.all))
    distinct = dict.fromkeys(fault for faults in faults_of_each for fault in faults)
    return common.conclude(notices, polls, list(distinct))
