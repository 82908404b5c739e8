"""Runs jobmond with its clock and its host name held still, so that its output can be compared."""

import json
import re
import shlex
import subprocess
import sys

from tests.support import environment

NOW = 1_798_300_000
PROGRAM = f"""
import socket, sys, time
time.time = lambda: {NOW}.0
socket.gethostname = lambda: "head.example.org"
from jobmond.cli import main
sys.exit(main())
"""
# These two follow from the machine's speed, and from how many metrics later releases add.
UNSTEADY = ("_poll_seconds", "_packets_sent")


def run(*arguments, stdin="", status=0, **env):
    command = [sys.executable, "-W", "error", "-c", PROGRAM, *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=environment(**env), timeout=90
    )
    assert done.returncode == status, done.stderr
    return done


def output(*arguments, **options):
    return run(*arguments, **options).stdout


def as_json(*arguments, **options):
    return json.loads(output(*arguments, "--format", "json", **options))


def dry_run(*arguments):
    """The JSON of a dry run, with an item for each job, node and metric."""
    result = as_json("--dry-run", *arguments)
    return {
        "problems": result["problems"],
        **{f"job {job['backend']} {job['id']}": job for job in result["jobs"]},
        **{f"node {node['backend']} {node['name']}": node for node in result["nodes"]},
        **_by_name(result["metrics"]),
    }


def gmetric_lines(*arguments):
    lines = map(shlex.split, output("--dry-run", "--format", "gmetric", *arguments).splitlines())
    return _by_name(
        {"program": program, **dict(flag[2:].split("=", 1) for flag in flags)}
        for program, *flags in lines
    )


def _by_name(metrics):
    """A record becomes its pairs, joined over its chunks, so that a further key is an addition."""
    found = {}
    for metric in metrics:
        name, value = metric.pop("name"), metric.pop("value")
        if metric["type"] == "string" and "=" in value:
            name = re.sub(r"_job_\d+_", "_job_0_", name)
            pairs = found.setdefault(name, {**metric, "value": {}})["value"]
            for key, _, text in (pair.partition("=") for pair in value.split(" ")):
                if key != "chunks":
                    pairs[key] = text if pairs.get(key) in (None, text) else f"{pairs[key]};{text}"
        else:
            found[name] = metric if name.endswith(UNSTEADY) else {**metric, "value": value}
    return found
