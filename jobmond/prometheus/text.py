"""A poll as samples, and samples in Prometheus's text format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jobmond.analysis.poll import Poll
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import excerpt
from jobmond.model import Measure
from jobmond.prometheus import names
from jobmond.prometheus.names import Family, Series
from jobmond.toolkit import measures

MAX_TEXT = 200  # characters of a label's value, or of a help text
MAX_NUMBER = 1e30
# UTF-8 cannot hold a lone surrogate, and a dry run's terminal would obey the others.
_UNFIT = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_HEADER = re.compile(r"(?m)^# HELP (\w+) .+\n# TYPE \1 (?:gauge|counter)$")
_SAMPLE = re.compile(r'(?m)^(\w+)(\{backend="(\w+)"(?:,\w+="(?:[^"\\\n]|\\.)*")*\}) ([-+.\de]+)$')


class Sample(NamedTuple):
    """One line, in parts that are written as they are."""

    backend: str
    name: str
    header: str  # the lines HELP and TYPE
    labels: str
    value: str


def health(
    backend: str, config: Config, is_up: bool, now: float, succeeded: float | None
) -> list[Sample]:
    values = int(is_up), int(now), succeeded and int(succeeded), config[settings.POLL_INTERVAL]
    pairs = zip(names.ALWAYS, values)
    return [_sample(backend, Series(family), value) for family, value in pairs if value is not None]


def figures(poll: Poll, config: Config) -> tuple[list[Sample], list[str]]:
    """A failed poll has none. Also gives warnings."""
    samples: dict[tuple[str, str], Sample] = {}
    warnings = []
    for series, value in () if poll.error else _values(poll, config):
        if isinstance(value, (int, float)) and abs(value) < MAX_NUMBER:  # which NaN is not
            sample = _sample(poll.backend, series, value)
            if samples.setdefault((sample.name, sample.labels), sample) is not sample:
                cause = f"two figures are {excerpt(sample.name)} in Prometheus"
                warnings.append(f"{cause}, so the second is left out; rename it")
    return list(samples.values()), list(dict.fromkeys(warnings))


def _values(poll: Poll, config: Config) -> Iterator[tuple[Series, object]]:
    yield Series(names.DURATION), round(poll.seconds, 3)
    yield Series(names.SKIPPED), poll.skipped
    for measure, value in (*poll.figures.items(), *_of_users(poll, config)):
        if measure.type != "string" and measure not in names.OTHERWISE_GIVEN:
            yield names.series_of(poll.backend, measure), value
    for outcome, jobs in _outcomes(poll).items():
        yield Series(names.ENDED, (outcome,)), jobs
    for event, total in poll.totals.items():
        if measures.PER_MINUTE[event] in poll.figures:  # or else it is unknown
            family = names.EVENTS.get(event)
            yield Series(family) if family else Series(names.ENDINGS, (event,)), total
    for labels, alerts in Counter((alert.rule, alert.level) for alert in poll.alerts).items():
        yield Series(names.RULE_ALERTS, labels), alerts


def _of_users(poll: Poll, config: Config) -> Iterator[tuple[Measure, object]]:
    users = [user for user in poll.overview.users if user.name]
    for user in users[: config[settings.PROMETHEUS_MAX_USERS]]:
        for measure in names.PER_USER:
            yield measure.about("user", str(user.name)), getattr(user, measure.name)


def _outcomes(poll: Poll) -> dict[str, float]:
    """The state "failed" takes in all bad outcomes. The outcome "failed" is what the rest leave."""
    declared = {state: measures.JOBS_BY_STATE[state] for state in ("completed", "failed")}
    known = {
        outcome: jobs
        for outcome, measure in (declared | measures.JOBS_BY_OUTCOME).items()
        if isinstance(jobs := poll.figures.get(measure), (int, float))
    }
    if "failed" in known:
        parts = sum(known.get(outcome, 0) for outcome in measures.JOBS_BY_OUTCOME)
        known["failed"] = max(known["failed"] - parts, 0)
    return known


def _sample(backend: str, series: Series, value: float) -> Sample:
    family = series.family
    pairs = zip(("backend", *family.labels), (backend, *series.label_values))
    labels = ",".join(f'{label}="{_label_value(text)}"' for label, text in pairs)
    value *= series.factor
    number = str(value) if isinstance(value, int) else f"{value:.15g}"
    return Sample(backend, family.name, _header(family), f"{{{labels}}}", number)


def _header(family: Family) -> str:
    text = " ".join(_UNFIT.sub(" ", family.help[:MAX_TEXT]).split()) or family.name
    return f"# HELP {family.name} {_escaped(text)}\n# TYPE {family.name} {family.type}"


def _label_value(text: str) -> str:
    if len(text) > MAX_TEXT or _UNFIT.search(text):
        text = measures.with_checksum(_UNFIT.sub("_", text), ascii(text))
    return _escaped(text).replace('"', r"\"")


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n")


def written(samples: Iterable[Sample]) -> str:
    """The format wants all lines of a name together, under one header."""
    lines: dict[str, list[str]] = {}
    for _, name, header, labels, value in samples:
        lines.setdefault(name, [header]).append(f"{name}{labels} {value}")
    return "\n".join(line for family in lines.values() for line in family)


def read(text: str) -> list[Sample]:
    """Undoes `written`. Any other line is passed over."""
    headers = {match[1]: match[0] for match in _HEADER.finditer(text)}
    return [
        Sample(backend, name, headers[name], labels, value)
        for name, labels, backend, value in _SAMPLE.findall(text)
        if name in headers
    ]
