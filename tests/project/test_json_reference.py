"""Each key that a command prints has its line in docs/reference/json.md, with the right type."""

import runpy
from collections import defaultdict

import pytest

from tests.support import FIXTURES, ROOT, as_json

REFERENCE = runpy.run_path(str(ROOT / "scripts/json_keys.py"))
KEYS = {name: REFERENCE["keys_of"](name) for name in REFERENCE["NAMES"]}
KINDS = {
    "text": [str],
    "integer": [int],
    "number": [int, float],
    "boolean": [bool],
    "list": [list],
    "map": [dict],
}
SLURM = FIXTURES / "slurm/24.11"
TOPOLOGIES = [
    ROOT / "tests/released/6e2d35b" / name for name in ("topology-1.json", "topology-1-serial.json")
]
DEMO = ("--demo", "--backend", "slurm")
ARRAY = """JobID|User|State|Start|End|NCPUS|NodeList
7_1|user1|COMPLETED|2026-01-05T10:00:00|2026-01-05T11:00:00|1|n1
7_2|user1|NODE_FAIL|2026-01-05T10:00:00|2026-01-05T10:30:00|1|n2
"""


def check(value, expected, where, seen):
    """Notes in `seen` the keys of each object."""
    if expected.kind == "any" or (value is None and expected.may_be_null):
        return
    assert type(value) in KINDS.get(expected.kind, [dict]), f"{where} is {value!r}"
    assert not expected.choices or value in expected.choices, f"{where} is {value!r}"
    if expected.item:
        for item in value.values() if expected.kind == "map" else value:
            check(item, expected.item, where, seen)
    elif expected.kind in KEYS:
        seen[expected.kind].update(value)
        for key, item in value.items():
            where = f"{key} in [{expected.kind}]"
            assert key in KEYS[expected.kind], f"scripts/json_keys.ini lacks {where}"
            check(item, KEYS[expected.kind][key].type, where, seen)


def documents(folder, conf):
    """Each with its section."""
    history, array = ("--history", folder / "history.sqlite"), folder / "array.txt"
    array.write_text(ARRAY)
    present = as_json("--dry-run", "--demo")
    one_of_each = {(job["state"], job["reason"]): job["id"] for job in present["jobs"]}
    yield "--dry-run", present
    yield "--dry-run", as_json("--dry-run", "--input", SLURM / "scontrol-show-job-d.txt.gz")
    yield "status", as_json("status", "--demo")
    yield "jobs", as_json("jobs", "--demo", *one_of_each.values())
    yield "jobs", as_json("jobs", *DEMO, "--running-at", "+1d")
    yield "jobs", as_json("jobs", "7", "--input", array)
    yield "nodes", as_json("nodes", *DEMO)
    yield "nodes --since", as_json("nodes", *DEMO, "--since", "100d")
    yield "alerts", as_json("alerts", *DEMO, status=2)
    yield "alerts --since", as_json("alerts", *DEMO, "--since", "7d")
    yield "report", as_json("report", *DEMO, "-c", conf(BILLING_CORE=1))
    yield "notify", as_json("notify", *DEMO)
    yield "import", as_json("import", *history, array)
    yield "nodes --since", as_json("nodes", *history, "--since", "2026-01-01")
    yield "import --list", as_json("import", *history, "--list")
    yield "import --undo", as_json("import", *history, "--undo", "1")
    yield "request", as_json("request", "2:ppn=4:fast+n1")
    yield "topology", as_json("topology", TOPOLOGIES[0])
    yield "scaling", as_json("scaling", *TOPOLOGIES)


def test_the_commands_print_exactly_the_keys_of_the_reference(tmp_path, conf):
    seen = defaultdict(set)
    for command, document in documents(tmp_path, conf):
        check(document, REFERENCE["Type"](f"jobmond {command}"), command, seen)
    # These two need a running Ganglia, and runs that have been removed for their age.
    assert KEYS.keys() - seen.keys() == {"reading", "period"}
    assert seen == {name: set(KEYS[name]) for name in seen}


@pytest.mark.parametrize("document", [{"parts": [{"colour": 1}]}, {"nodes": "2"}, {"gpus": None}])
def test_a_new_key_or_another_type_is_noticed(document):
    with pytest.raises(AssertionError):
        check(document, REFERENCE["Type"]("jobmond request"), "", defaultdict(set))
