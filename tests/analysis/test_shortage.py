"""What a waiting job is short of."""

import pytest

from jobmond.analysis import outlook, shortage
from jobmond.model import GpuType, Licence, Node
from tests.standins import a_job, backend
from tests.support import FIXTURES, as_json

GIB = 1 << 30


def node(name, cores, memory, queue="batch", **fields):
    """With so many of its 16 cores and 64 GiB free."""
    sizes = {"memory_bytes": 64 * GIB, "memory_used_bytes": (64 - memory) * GIB}
    plain = {"gpus": 0, "gpus_used": 0, "queues": (queue,), **sizes}
    return Node(name, "mixed", 16, 16 - cores, **{**plain, **fields})


NODES = [
    node("n1", 4, 40, features=("ib",)),
    node("n2", 6, 10),
    node("g1", 8, 0, gpus=4, gpus_used=2, gpu_types=(GpuType("a100", 4, 2),)),
    node("g2", 0, 60, gpus=2, gpus_used=1, gpu_types=(GpuType("v100", 2, 1),)),
    node("r1", 16, 64, withheld_for="reserved"),
    node("other", 16, 64, queue="other"),
]


def short_of(cluster=NODES, facts=(), memory=1, **request):
    plain = {"cores": 1, "nodes": 1, "tasks": 1, "reason_class": "priority"}
    job = a_job(1, "queued", memory_bytes=memory * GIB, **{**plain, **request})
    return shortage.Marker().marked([job], cluster, facts)[0].short_of


@pytest.mark.parametrize(
    ("request_", "missing"),
    [
        ({"cores": 4, "memory": 40}, None),
        ({"cores": 9}, "cores"),
        ({"cores": 9, "queue": "batch,other"}, None),
        ({"cores": 5, "memory": 11}, "memory"),
        ({"gpus": 2}, "memory"),
        ({"gpus": 3}, "GPUs"),
        ({"gpus": 1, "gpu_type": "v100"}, "cores"),
        ({"gpus": 2, "gpu_type": "v100", "memory": 61}, "GPUs:v100,memory"),
        ({"cores": 5, "wanted_features": "ib"}, "feature:ib"),
        ({"cores": 5, "wanted_features": "ib|fast"}, "feature:ib|fast"),
        ({"cores": 5, "wanted_features": "[ib*1]"}, None),
        ({"cores": 9, "wanted_features": "ib"}, "cores"),
        # Tasks may spread over more nodes than the scheduler shows.
        ({"cores": 18, "tasks": 18}, None),
        ({"cores": 19, "tasks": 19}, "cores"),
        ({"cores": 18, "tasks": 18, "nodes": 2, "reason_class": "resources"}, "cores"),
        ({"cores": 9, "reason_class": "limit"}, None),
        ({"cores": 9, "reservation": "course"}, None),
    ],
)
def test_on_the_nodes(request_, missing):
    assert short_of(**request_) == missing


def test_what_is_unknown_or_out_of_service_is_not_short():
    assert short_of([node("n1", 4, 0, memory_used_bytes=None)]) is None
    assert short_of([node("n1", 4, 9)], gpus=1) is None
    assert short_of([node("n1", 4, 9), Node("n2", "unknown", queues=("batch",))], cores=8) is None
    assert short_of([node("n1", 4, 9)._replace(state="down")]) is None


@pytest.mark.parametrize(
    ("reason", "licences", "missing"),
    [
        ("Licenses", "ansys", "licence:ansys"),
        ("Licenses", "matlab:2,comsol", "licence:matlab"),
        ("Licenses", "ansys,comsol", "licence"),
        ("Licenses", "matlab*2", "licence:matlab"),
        ("Licenses", "a:1|b:1", "licence:a,licence:b"),
        ("Priority", "comsol", None),
    ],
)
def test_licences(reason, licences, missing):
    facts = [Licence("matlab", 4, 3, 1), Licence("comsol", 4, 3, 1)]
    assert short_of(facts=facts, reason=reason, wanted_licences=licences) == missing


def test_the_words():
    job = a_job(1, "queued", reason_class="priority", short_of="GPUs:a100,cores,memory")
    assert outlook.cause_and_advice(job, backend("slurm"))[0] == (
        "It is short of GPUs of the type a100, cores and memory. "
        "Jobs with a higher priority are ahead of it."
    )
    limit = {"limit_name": "cores of its account", "limit_value": 1024, "limit_used": 1020}
    why, _ = outlook.cause_and_advice(a_job(1, "queued", **limit), backend("slurm"))
    assert why.endswith(" The limit on cores of its account is 1,024, with 1,020 in use.")


def test_a_disabled_queue_is_no_shortage():
    saved = [f"--input={FIXTURES}/sge/8.1.9/busy.{name}.xml" for name in ("qstat", "qhost")]
    [job] = as_json("jobs", "20", *saved)["jobs"]
    assert (job["queue"], job["cores"], job["short_of"]) == ("closed.q", 1, None)
