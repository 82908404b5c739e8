import pytest

from jobmond.toolkit.dialect import Dialect, Resource

VMEM, GPU = Resource("h_vmem", "slot"), Resource("gpu", "job")


@pytest.mark.parametrize(
    "stored, dialect",
    [
        (None, Dialect()),
        ("pbspro", Dialect("pbspro")),
        ("mem/task", Dialect(memory=Resource("mem", "task"))),
        ("- - -", Dialect()),
        ("smp - -", Dialect("smp")),
        ("- h_vmem/slot -", Dialect(memory=VMEM)),
        ("- - gpu/job", Dialect(gpus=GPU)),
        ("mpi h_vmem/slot gpu/job", Dialect("mpi", VMEM, GPU)),
    ],
)
def test_what_histories_hold_is_read_and_can_be_written_again(stored, dialect):
    assert Dialect.parse(stored) == dialect == Dialect.parse(str(dialect))
