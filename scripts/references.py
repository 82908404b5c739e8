"""Writes the files that follow from the declarations of settings, metrics, fields and keys.

.venv/bin/python scripts/references.py
"""

from __future__ import annotations

import runpy
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jobmond import fields
from jobmond.config import settings
from jobmond.config.setting import SWITCH, Setting
from jobmond.ganglia import catalogue
from jobmond.model import Measure
from jobmond.polling import bundled, registry
from jobmond.polling.collector_settings import with_those_of_collectors
from jobmond.prometheus import names
from jobmond.toolkit import measures
from jobmond_workqueue import figures

ROOT = Path(__file__).resolve().parent.parent
GENERATED = "Written by scripts/references.py; change the declarations, not this file."
SYNTAX = (
    "The file has `KEY : value` lines under `[DEFAULT]`, and `#` begins a comment. An empty value "
    "means the default. Numbers are whole. Lists have commas, and their items may be in quotes. "
    "For 1 and 0, yes and no, on and off, or true and false do as well. "
    "An IPv6 address as HOST goes in brackets. "
    "`systemctl reload jobmond` reads the file again; if it is bad, the old settings stay. "
    "`jobmond check` shows the settings in force, and where each came from."
)
JSON_RULES = """\
With `--format json`, a command prints one object. The commands come first here, and then the
objects within them.

- Keys stay from release to release, and more may be added.
- Unknown is `null`, never 0. Times are seconds since 1970.
- A map is an object whose keys vary.
- A command that has no answer, as without a history, prints `problems` and none of its own keys.
  For an unknown id, `jobs` is empty and the exit code is 1.
- If `alerts` cannot tell, its `level` is `unknown`.
- A mistyped flag gives no JSON, and neither does an error with `-o`."""
# A message has to say in full what a setting takes. A reference has SYNTAX for that.
BRIEFLY = {
    SWITCH.allowed: "1 or 0",
    "a whole number from ": "",
    "a list, with commas, of names without blanks": "a list of words",
    "a list, with commas, of": "a list of",
    "HOST:PORT or [IPV6]:PORT": "HOST:PORT",
}


def sections() -> dict[str, Sequence[Setting[Any]]]:
    own = {
        f"The {name} backend": with_those_of_collectors(name, registry.find(name))
        for name in bundled.BUNDLED
    }
    return {title: listed for title, listed in {**settings.SECTIONS, **own}.items() if listed}


def meaning(setting: Setting[Any]) -> str:
    more = "".join(f" Also read as {key}." for key in setting.old_keys)
    if setting is settings.BATCH_API:
        aliases = "".join(f"; {alias} means {name}" for alias, name in bundled.ALIASES.items())
        more += f" The bundled ones are {', '.join(bundled.BUNDLED)}{aliases}."
    return setting.help + more


def takes(setting: Setting[Any]) -> str:
    text = setting.kind.allowed
    for whole, brief in BRIEFLY.items():
        text = text.replace(whole, brief)
    return text


def described(setting: Setting[Any]) -> str:
    return f"{meaning(setting)} Takes {takes(setting)}."


def commented_conf() -> str:
    def comment(text: str) -> str:
        return textwrap.fill(text, 96, initial_indent="# ", subsequent_indent="# ")

    parts = [
        comment(
            "The settings of jobmond. Each is shown with its default. Lists have commas; "
            "see jobmond.conf(5)."
        )
    ]
    parts.append("[DEFAULT]")
    for title, listed in sections().items():
        parts.append(f"#### {title}")
        parts += [
            f"{comment(described(setting))}\n#{setting.key} : {setting.default}".strip()
            for setting in listed
        ]
    return "\n\n".join(parts) + "\n"


def man_page() -> str:
    def roff(text: str) -> str:
        return textwrap.fill(
            text.replace("`", "").replace("\\", "\\e").replace("-", "\\-"),
            78,
            break_on_hyphens=False,
            break_long_words=False,
        )

    lines = [f'.\\" {GENERATED}', '.TH JOBMOND.CONF 5 "" jobmond', ".SH NAME"]
    lines += ["jobmond.conf \\- the settings of jobmond", ".SH DESCRIPTION", roff(SYNTAX)]
    for title, listed in sections().items():
        lines.append(f".SH {title.upper()}")
        for setting in listed:
            default = f" Default: {setting.default}." if setting.default else ""
            lines += [".TP", f".B {setting.key}", roff(described(setting) + default)]
    lines += [".SH FILES", "/etc/jobmond.conf", ".SH SEE ALSO", ".BR jobmond (8)"]
    return "\n".join(lines) + "\n"


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def settings_page() -> str:
    parts = [
        f"<!-- {GENERATED} -->\n# Settings",
        "jobmond reads `/etc/jobmond.conf`, or the file of `-c`. " + SYNTAX,
    ]
    for title, listed in sections().items():
        rows = [
            (
                f"`{setting.key}`",
                setting.default and f"`{setting.default}`",
                meaning(setting).replace("*", "\\*"),
                takes(setting),
            )
            for setting in listed
        ]
        parts += [f"## {title}", markdown_table(("key", "default", "meaning", "takes"), rows)]
    return "\n\n".join(parts) + "\n"


def metrics_page() -> str:
    per_category = figures.PER_CATEGORY.values()
    families: Sequence[tuple[str, str, Iterable[Measure]]] = (
        ("Every backend", "jobmond_BACKEND_", (*measures.HEALTH, *measures.STRINGS)),
        ("Each collector", "jobmond_BACKEND_", [measures.collector_up("NAME")]),
        (
            "Each batch scheduler",
            "jobmond_BACKEND_",
            (*measures.CLUSTER, *measures.PER_MINUTE.values(), *measures.ALERTS.values()),
        ),
        ("Each of the first MAX_QUEUES queues", "jobmond_BACKEND_queue_NAME_", measures.PER_QUEUE),
        (
            "Each of the first MAX_ACCOUNTS accounts",
            "jobmond_BACKEND_account_NAME_",
            measures.PER_ACCOUNT,
        ),
        (
            "Each of the first MAX_GPU_TYPES types of GPU",
            "jobmond_BACKEND_gpu_NAME_",
            measures.PER_GPU_TYPE,
        ),
        (
            "Each of the first MAX_LICENCES licences",
            "jobmond_BACKEND_licence_NAME_",
            measures.PER_LICENCE,
        ),
        ("The scheduler's health, where it tells", "jobmond_BACKEND_", measures.SCHEDULER),
        ("With VERDICTS", "jobmond_BACKEND_", measures.EFFICIENCY),
        ("Job Monarch's names", catalogue.MONARCH, catalogue.MONARCH_MEASURES),
        *(
            (f"The {name} backend", f"jobmond_{name}_", declared)
            for name in bundled.BUNDLED
            if (declared := registry.find(name).measures)
        ),
        (
            "Each of WORKQUEUE_GRAPH_PROJECTS",
            "jobmond_workqueue_project_NAME_",
            [figures.SUMS[name] for name in figures.PER_PROJECT],
        ),
        ("Each of WORKQUEUE_GRAPH_CATEGORIES", "jobmond_workqueue_category_NAME_", per_category),
    )
    parts = [
        f"<!-- {GENERATED} -->\n# Metrics",
        "A name begins with what heads its column. "
        "Every number is a gauge, and one that is unknown is not sent. "
        "Other pages say [how figures are counted](figures.md), and "
        "[how the strings are written](records.md).",
    ]
    for title, prefix, listed in families:
        rows = [(f"`{metric.name}`", metric.type, metric.units, metric.title) for metric in listed]
        parts += [f"## {title}", markdown_table((f"`{prefix}`", "type", "units", "meaning"), rows)]
    return "\n\n".join([*parts, *prometheus_section()]) + "\n"


def prometheus_families() -> list[names.Family]:
    """Of all bundled backends."""
    own = [(name, measure) for name in bundled.BUNDLED for measure in registry.find(name).measures]
    own += [("workqueue", figures.SUMS[name].about("project", "")) for name in figures.PER_PROJECT]
    own += [
        ("workqueue", measure.about("category", "")) for measure in figures.PER_CATEGORY.values()
    ]
    numbers = [names.series_of(name, measure) for name, measure in own if measure.type != "string"]
    return [*names.OF_EVERY_BACKEND, *names.OF_SCHEDULERS, *(series.family for series in numbers)]


def prometheus_section() -> list[str]:
    rows = [
        (f"`{family.name}`", ", ".join(family.labels), family.help)
        for family in prometheus_families()
    ]
    return [
        "## In Prometheus",
        "Each also has the label `backend`. A name that ends in `_total` is a counter, and any "
        "other a gauge. [Prometheus](prometheus.md) says how to get and use them.",
        markdown_table(("name", "labels", "meaning"), rows),
    ]


def fields_page() -> str:
    def in_a_record(field: fields.Field) -> str:
        key = field.key or field.name
        if field.form == "special":
            return "[special](records.md#jobs)"
        return "never sent" if field.form == "local" else f"`{key}`, {field.form}"

    rows = [
        (f"`{field.name}`", field.meaning, in_a_record(field), "yes" if field.is_stored else "")
        for field in fields.FIELDS
    ]
    parts = [
        f"<!-- {GENERATED} -->\n# A job's fields",
        "[JSON](json.md#job) has most of them under these names. "
        "In [a record](records.md#jobs), a flag is 1 or left out, a duration is `H:MM:SS`, and a "
        "size is in `gb`, `mb`, `kb` or `b` (powers of 1,024), rounded up past 8 digits.",
        markdown_table(("field", "meaning", "in a record", "in the history"), rows),
    ]
    return "\n\n".join(parts) + "\n"


def json_page() -> str:
    keys = runpy.run_path(str(ROOT / "scripts/json_keys.py"))
    parts = [f"<!-- {GENERATED} -->\n# JSON", JSON_RULES]
    for name in keys["NAMES"]:
        parts += [f"## {name}", keys["SECTIONS"][name].get("_about")]
        parts.append(markdown_table(("key", "type", "meaning"), keys["rows_of"](name)))
    return "\n\n".join(filter(None, parts)) + "\n"


FILES = {
    "conf/jobmond.conf": commented_conf,
    "packaging/jobmond.conf.5": man_page,
    "docs/reference/settings.md": settings_page,
    "docs/reference/metrics.md": metrics_page,
    "docs/reference/fields.md": fields_page,
    "docs/reference/json.md": json_page,
}

if __name__ == "__main__":
    for path, text in FILES.items():
        (ROOT / path).write_text(text())
