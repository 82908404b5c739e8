"""Prometheus's text as values, read without jobmond's own parser."""

import json
import re
import subprocess

from tests.support import jobmond, need


def values(text):
    """By series, as it is written. No series may come twice."""
    lines = [line.rpartition(" ") for line in text.split("\n") if line and line[0] != "#"]
    found = {series: float(value) for series, _, value in lines}
    assert len(found) == len(lines)
    return found


def in_file(path):
    return values(path.read_text("utf-8")) if path.exists() else {}


def labels(series):
    pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', series)
    return {label: json.loads(text, strict=False) for label, text in pairs}


def named(found, name, label):
    """The values of one name, by that label."""
    return {labels(key)[label]: value for key, value in found.items() if key.startswith(name + "{")}


def of_backend(found, backend):
    """The names that it has."""
    return {series.partition("{")[0] for series in found if labels(series)["backend"] == backend}


def printed(*arguments, status=0, **options):
    done = jobmond("--dry-run", "--format", "prometheus", *arguments, **options)
    assert done.returncode == status, done.stderr
    return done


def promtool(*words, stdin=""):
    need("promtool")
    done = subprocess.run(["promtool", *words], input=stdin.encode(), capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()[:2000]
