"""Each scheduler's release is a folder of real output, with the true values in expected.json."""

import gzip
import json

import pytest

from jobmond.errors import ReadError
from tests.standins import jobs_in, read
from tests.support import FIXTURES, dry_run

FOLDERS = sorted(path for path in FIXTURES.glob("*/[0-9]*") if path.is_dir())
CASES = [
    pytest.param(folder, names, case, id=f"{folder.parent.name}-{folder.name}-{number}-{names}")
    for folder in FOLDERS
    for number, case in enumerate(json.loads((folder / "expected.json").read_text()))
    for names in case["each_of"]
]


@pytest.mark.parametrize(("folder", "names", "case"), CASES)
def test_the_true_values(folder, names, case, tmp_path):
    flags = []
    for path in (folder / name for name in ([names] if isinstance(names, str) else names)):
        if path.suffix == ".gz":
            (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        flags += ["--input", tmp_path / path.stem if path.suffix == ".gz" else path]
    result = dry_run(*flags)
    figures = {name.split("_", 2)[2]: value for name, value in result["value"].items()}
    assert {name: figures.get(name) for name in case.get("figures", {})} == case.get("figures", {})
    listed = {"jobs": result["job"], "nodes": {node["name"]: node for node in result["nodes"]}}
    for kind, records in listed.items():
        for name, fields in case.get(kind, {}).items():
            assert {key: records[name][key] for key in fields} == fields, name
    assert case.get("warning", "") in result["stderr"]


def saved_json(release):
    return json.loads(
        gzip.decompress((FIXTURES / f"slurm/{release}/squeue.json.gz").read_bytes()).decode(
            errors="replace"
        )
    )


def test_the_schema_of_23_02_wraps_some_numbers():
    plain = saved_json("22.05")
    wrapped = saved_json("22.05")
    for job in wrapped["jobs"]:
        for key in ("array_job_id", "array_task_id", "cpus", "exit_code", "priority", "time_limit"):
            job[key] = {"set": job[key] is not None, "infinite": False, "number": job[key] or 0}
    assert jobs_in(json.dumps(wrapped)) == jobs_in(json.dumps(plain))


def test_json_with_suspension_flags_errors_and_junk():
    listing = saved_json("24.11")
    first, second = listing["jobs"][:2]
    first.update(
        job_state=["CANCELLED", "COMPLETING"], suspend_time=500, pre_sus_time=7, end_time=530
    )
    snapshot = read(json.dumps({**listing, "jobs": [first, 5, {**second, "job_id": []}]}))
    [job] = snapshot.jobs
    assert (job.scheduler_state, job.run_seconds, snapshot.skipped) == ("COMPLETING", 37, 2)
    assert read(json.dumps({**listing, "jobs": []})).jobs == []
    with pytest.raises(ReadError, match="Unable to contact"):
        read(json.dumps({**listing, "jobs": [], "errors": [{"error": "Unable to contact"}]}))
    with pytest.raises(ReadError, match="cut off"):
        read(json.dumps(listing)[:50_000])
