"""Job records, and what each has to give. Python's decoder and the page's both have to pass.

A vector has metrics, by their names after the backend's prefix, and the jobs that they hold, by
the id in those names. A job's values are under the keys of a record, and None is unknown.
"""

JUNK = ("", "x", "nan", "inf", "-1", "1e99", "9" * 400, "1_000", "0x10")
NUMBERS = ("cores", "requested_time", "requested_memory", "cpu_seconds", "queued_timestamp")


def one_chunk(what, pairs, status="R", **job):
    metrics = {"job_0_7": f"status={status} reported=50 backend=q {pairs}"}
    return {"what": what, "metrics": metrics, "jobs": {"7": job}}


def chunks(what, *bodies, **job):
    metrics = {f"job_{place}_7": f"status=R {body}" for place, body in enumerate(bodies) if body}
    return {"what": what, "metrics": metrics, "jobs": {"7": job}}


VECTORS = [
    one_chunk("a bare job", "", id="7", state="running", nodes=[], reported=50, incomplete=False),
    one_chunk("its own id", "id=7_3", id="7_3"),
    one_chunk("numbers", "cores=8 gpus=0 cpu_seconds=1.5", cores=8, gpus=0, cpu_seconds=1.5),
    one_chunk("signed numbers", "priority=-5 exit_code=-11", priority=-5, exit_code=-11),
    one_chunk("a long time limit", "requested_time=100:01:02", requested_time=360_062),
    *(
        one_chunk(f"a size in {unit}", f"requested_memory=3{unit}", requested_memory=3 << shift)
        for unit, shift in (("b", 0), ("kb", 10), ("mb", 20), ("gb", 30))
    ),
    one_chunk("a size in an unknown unit", "requested_memory=3tb", requested_memory=None),
    one_chunk("text that looks like a number", "name=007 owner=1e3", name="007", owner="1e3"),
    one_chunk("text that was changed", "name=a_b__ name_encoded=a%20b%3D%C3%A9", name="a b=é"),
    one_chunk("a plus is no blank", "name=x name_encoded=a+b", name="a+b"),
    one_chunk("only text is encoded", "cores=2 cores_encoded=99", cores=2),
    one_chunk("a flag", "can_never_start=1", "Q", can_never_start=True, state="queued"),
    one_chunk("hosts", "nodes=n2;n1 node_count=2", nodes=["n2", "n1"], node_count=2),
    one_chunk("a waiting job's nodes", "nodes=3", "H", nodes=[], node_count=3, state="held"),
    one_chunk("its places", "queue=a,b places=3/9;1/1", "Q", places=["3/9", "1/1"]),
    one_chunk("a backend's own number", "workers=12", workers=12),
    one_chunk(
        "verdicts",
        "verdict=idle,memory verdict_text=idle%3A%200%3B%20%C3%A9;x",
        verdict="idle,memory",
        verdict_text=["idle: 0; é", "x"],
    ),
    one_chunk(
        "what a history needs",
        "dialect=a_b/c dialect_encoded=a%20b%2Fc measured_seconds=9 restarts=0",
        dialect="a b/c",
        measured_seconds=9,
        restarts=0,
    ),
    *(
        one_chunk(
            f"the value {junk[:9]!r} is unknown",
            " ".join(f"{key}={junk}" for key in NUMBERS),
            **dict.fromkeys(NUMBERS),
        )
        for junk in JUNK
    ),
    chunks(
        "a list goes on in the next chunk",
        "reported=50 chunks=2 backend=q nodes=n1;n2",
        "reported=50 chunks=2 nodes=n3",
        nodes=["n1", "n2", "n3"],
        incomplete=False,
    ),
    chunks(
        "chunks that have moved round",
        "reported=50 chunks=3 nodes=n3",
        "reported=50 chunks=3 backend=q nodes=n1",
        "reported=50 chunks=3 nodes=n2",
        nodes=["n1", "n2", "n3"],
    ),
    chunks(
        "a chunk is missing",
        "reported=50 chunks=3 backend=q nodes=n1",
        None,
        "reported=50 chunks=3 nodes=n3",
        nodes=["n1", "n3"],
        incomplete=True,
    ),
    chunks(
        "a record that has shrunk",
        "reported=80 backend=q nodes=n1",
        "reported=50 chunks=2 nodes=n2",
        nodes=["n1"],
        reported=80,
        incomplete=False,
    ),
    chunks(
        "halfway through an update",
        "reported=80 chunks=2 backend=q nodes=n1;n2",
        "reported=50 chunks=2 nodes=n2;n3",
        nodes=["n1", "n2", "n3"],
        reported=80,
        incomplete=False,
    ),
    *(
        {"what": f"{value!r} is no job", "metrics": {"job_0_7": value}, "jobs": {}}
        for value in ("", "status=R", "status=R reported=x", "status=? reported=5", "reported=5")
    ),
]


def check_vector(vector, decoded):
    """`decoded` has each job's values, by the id in its metric's name."""
    assert decoded.keys() == vector["jobs"].keys(), vector["what"]
    for wire_id, expected in vector["jobs"].items():
        assert {key: decoded[wire_id].get(key) for key in expected} == expected, vector["what"]
