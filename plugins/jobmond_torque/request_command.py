"""`jobmond request`: the parts and totals of a Torque node request."""

from __future__ import annotations

import argparse
import json
import re

from jobmond.errors import ReadError
from jobmond.toolkit.terminal import counted, table
from jobmond_torque.request import parse_node_request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Explains a Torque node request."
    parser.add_argument("request", help="what follows -l nodes=, such as 2:ppn=4+node07")
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    among_others = re.search(r"(?:^|[ ,])nodes=([^ ,]*)", arguments.request)  # as in qsub's -l
    try:
        request = parse_node_request(among_others[1] if among_others else arguments.request.strip())
    except ValueError as error:
        is_other_form = re.match(r"(select|procs|ncpus)=", arguments.request)
        hint = "; only nodes= is explained" if is_other_form else ""
        raise ReadError(f"{error}{hint}") from None
    totals = {"nodes": request.nodes, "cores": request.cores, "gpus": request.gpus}
    if arguments.format == "json":
        print(json.dumps({"parts": [part._asdict() for part in request.parts], **totals}))
        return 0
    rows: list[tuple[object, ...]] = [("NODES", "HOST", "PPN", "GPUS", "PROPERTIES")]
    for part in request.parts:
        others = [*part.properties, part.gpu_mode, f"mics={part.mics}" if part.mics else None]
        described = " ".join(filter(None, others))
        rows.append((part.count, part.host, part.ppn, part.gpus, described or None))
    print(table(rows, right={0, 2, 3}))
    print("\nTotal:", ", ".join(map(counted, totals.values(), ("node", "core", "GPU"))))
    return 0
