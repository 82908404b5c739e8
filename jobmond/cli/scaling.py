"""`jobmond scaling`: speed-up and efficiency of the runs in saved topology reports."""

from __future__ import annotations

import argparse
import json

from jobmond.cli import Parser, output
from jobmond.toolkit.terminal import warn
from jobmond.topology import page, saved, scaling, text
from jobmond.topology.report import merge


def add_arguments(parser: Parser) -> None:
    parser.description = "Compare runs of one problem on different numbers of processes."
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="the JSON of 'jobmond topology', or MAQAO's topology text; - is standard input",
    )
    output.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    destination = output.Output(arguments)
    destination.spare(dict.fromkeys(arguments.files, "one of the reports to read"))
    saved.refuse_losing(destination.path)
    runs = merge(saved.load(arguments.files, warn), by_default=False)
    study = scaling.study(runs, warn)
    if destination.format == "json":
        document = {
            "runs": [point._asdict() for point in study.points],
            "pays_up_to_processes": study.pays_up_to,
            "conclusion": study.conclusion,
        }
        destination.write(json.dumps(document, indent=1))
    elif destination.format == "html":
        destination.write(page.page(sorted(runs, key=scaling.size), study))
    else:
        destination.write(text.scaling(study, destination.screen))
    return 0
