"""A core is free if a new job could have it, in every scheduler and state of a node."""

import pytest

from jobmond.model import Node
from tests.ganglia.test_encoder import report
from tests.slurm.test_listings import NODE, listing
from tests.standins import read


def facts(node):
    return node.state, node.cores_free, node.cores_withheld, node.withheld_for


@pytest.mark.parametrize(
    ("word", "cpus", "expected"),
    [
        ("mixed", "6/2/0/8", ("mixed", 2, 0, None)),
        ("idle+cloud+powered_down", "0/8/0/8", ("powered_down", 8, 0, None)),
        ("idle+reserved", "0/8/0/8", ("idle", 0, 8, "reserved")),
        ("mixed+reserved", "6/2/0/8", ("mixed", 0, 2, "reserved")),
        ("idle+cloud+powered_down+reserved", "0/8/0/8", ("powered_down", 0, 8, "reserved")),
        ("idle+planned", "0/8/0/8", ("idle", 8, 0, None)),
        ("mixed-", "6/2/0/8", ("mixed", 2, 0, None)),
        ("mixed+reboot_requested", "6/2/0/8", ("mixed", 0, 2, "rebooting")),
        ("idle+reboot_issued+not_responding", "0/8/0/8", ("idle", 0, 8, "rebooting")),
        ("idle+powering_down", "0/8/0/8", ("powered_down", 0, 8, "closed")),
        ("idle+blocked", "0/8/0/8", ("idle", 0, 8, "exclusive")),
        ("allocated", "6/2/0/8", ("allocated", 0, 2, "specialised")),
        ("mixed+drain", "6/0/2/8", ("offline", 0, 0, None)),
        ("future", "0/8/0/8", ("unknown", None, None, None)),
    ],
)
def test_slurm(word, cpus, expected):
    [node] = read(listing(NODE, {"StateComplete": word, "CPUsState": cpus})).nodes
    assert (facts(node), node.scheduler_state) == (expected, word)


@pytest.mark.parametrize(
    ("word", "more", "expected"),
    [
        ("free", "jobs = 7.s/0, 7.s/1", ("mixed", 6, 0, None)),
        ("job-exclusive", "jobs = 7.s/0, 7.s/1", ("allocated", 0, 6, "exclusive")),
        ("busy", "jobs = 7.s/0, 7.s/1", ("allocated", 0, 6, "closed")),
        ("free", "resv = R1.s", ("idle", 6, 2, "reserved")),
        ("free", "resv = R1.s\n  jobs = 7.s/0", ("mixed", 6, 1, "reserved")),
        ("resv-exclusive", "resv = R1.s", ("idle", 0, 8, "reserved")),
        ("wait-provisioning", "jobs = 7.s/0, 7.s/1", ("mixed", 0, 6, "rebooting")),
        ("down", "power_state = Hibernate", ("powered_down", 0, 6, "closed")),
    ],
)
def test_torque_and_pbs(word, more, expected):
    text = (
        f"n1\n  Mom = n1\n  state = {word}\n  resources_available.ncpus = 8\n"
        f"  resources_assigned.ncpus = 2\n  {more}\n\n"
    )
    [node] = read(text).nodes
    assert (facts(node), node.scheduler_state) == (expected, word)


def test_the_figures_and_the_record():
    reserved = Node("n1", "mixed", 8, 2, scheduler_state="mixed+reserved", withheld_for="reserved")
    values = report([], [reserved, Node("n2", "idle", 8, 0, scheduler_state="idle")])
    assert [values[f"cores_{name}"] for name in ("used", "free", "withheld")] == [2, 8, 6]
    assert values["nodes_0"].endswith(
        " nodes=n1,mixed,2,8;n2,idle,0,8 notes=n1,mixed%2Breserved,6,reserved"
    )
