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
    counted = [entry for entry in (*resources.memory, *resources.gpus) if entry.is_consumable]
    rules = ", ".join(f"{resource.name} for each {resource.per}" for resource in counted)
    yield Finding("ok", "resources", rules or "no consumable counts memory or GPUs")
    per_job = [resource.name for resource in counted if resource.per == "job"]
    if not set(per_job) <= set(config[settings.PER_JOB]):
        advice = f"before an import, set {settings.PER_JOB.key} : {', '.join(per_job)}"
        yield Finding("ok", "resources", advice)
    like_gpus = [entry for name, entry in resources.defined.items() if "gpu" in name.lower()]
    uncounted = [gpu.name for gpu in like_gpus if gpu.is_consumable and gpu not in resources.gpus]
    if uncounted and not config.is_set(settings.GPUS):
        advice = f"if it counts GPUs, name it in {settings.GPUS.key}; set that in any case"
        yield Finding("warning", "resources", f"{', '.join(uncounted)} is not counted; {advice}")
    file = AccountingFile(config)
    try:
        file.period(time.time(), None, 1 << 30)
        yield Finding("ok", "accounting", file.path)
    except ReadError as error:
        advice = f"ended jobs are unknown; name the file in {settings.ACCOUNTING_FILE.key}"
        yield Finding("warning", "accounting", f"{error}, so {advice}")
