"""What `jobmond check` says of a Grid Engine site."""

from __future__ import annotations

import time
from collections.abc import Iterator

from jobmond.backend import Finding
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond_sge import settings
from jobmond_sge.accounting_file import AccountingFile
from jobmond_sge.client import Client
from jobmond_sge.resources import Resources


def findings(client: Client, resources: Resources, config: Config) -> Iterator[Finding]:
    release = client.run("qstat", "-help").decode(errors="replace").partition("\n")[0]
    yield Finding("ok", "version", release.strip())
    counted = [one for one in (*resources.memory, *resources.gpus) if one.is_consumable]
    rules = ", ".join(f"{one.name} for each {one.per}" for one in counted)
    yield Finding("ok", "resources", rules or "no consumable counts memory or GPUs")
    per_job = [one.name for one in counted if one.per == "job"]
    if not set(per_job) <= set(config[settings.PER_JOB]):
        advice = f"before an import, set {settings.PER_JOB.key} : {', '.join(per_job)}"
        yield Finding("ok", "resources", advice)
    unnamed = [
        name
        for name, one in resources.defined.items()
        if one.is_consumable and "gpu" in name.lower() and one not in resources.gpus
    ]
    if unnamed and not config.is_set(settings.GPUS):
        advice = f"if it counts GPUs, name it in {settings.GPUS.key}; set that in any case"
        yield Finding("warning", "resources", f"{', '.join(unnamed)} is not counted; {advice}")
    file = AccountingFile(config)
    try:
        file.period(time.time(), None, 1 << 30)
        yield Finding("ok", "accounting", file.path)
    except ReadError as error:
        advice = f"ended jobs are unknown; name the file in {settings.ACCOUNTING_FILE.key}"
        yield Finding("warning", "accounting", f"{error}, so {advice}")
