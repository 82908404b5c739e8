"""Fuzzes one target with atheris. Further arguments go to libFuzzer.

    .venv/bin/python -m tests.fuzz.run TARGET -max_total_time=300 -artifact_prefix=/tmp/

Keep the smallest input of each fault as tests/fixtures/faults/TARGET-NAME.
"""

import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["jobmond", "jobmond_slurm", "jobmond_torque", "jobmond_workqueue"]
):
    import jobmond_workqueue  # noqa: F401
    from tests.fuzz.targets import TARGETS
    from tests.support import FIXTURES

BETWEEN_RECORDS = rb"(?<=</Job>)|(?<=</Node>)|(?<=~\n)|(?<=\n\n)(?=Job|Node|\w+\n)"
SEEDS = {
    "grammars": [
        b"2:ppn=4+n1#ib",
        b"n1/0-2,7+n2/4*3",
        b"g1,n[01-4,7]",
        b"3-20:2%2",
        b"cpu=5,mem=2.5G",
        b"gpu:a:2(IDX:0-1)",
    ],
    "records": [
        b"job_0_7 status=Q reported=9 queue=a count=3 priority=5 depends_on=afterok:6 cores=2",
        b"nodes_0 chunks=1 nodes=n1,down,0,8,0,1,x notes=n1,DOWN,2,reserved\njobs_running 1",
        b"overview_0 chunks=1 queues=q,8,4,4,9,0,0,0,0,1,2,5,0,0,u,4,u,2 users=u,4,0,1,2,9,0,,,1\n"
        b"jobs_running 1\njobs_queued 2\ncores_used 4\nwaiting_limit 2",
        b"overview_0 chunks=1 like_nodes=n1,q,5,0,7,1,2 licences=m,2,1,1 reservations=r,1,2,3,4,n1"
        b" callers=u,1,2 gpus=a,1,1,1 alerts=a,warning,b,c\nnodes_0 chunks=1 nodes=n1,idle,0,8",
    ],
    "gate": [b"name|value|units|title|group"],
    "configuration": [
        b"[DEFAULT]\nQUEUE : 'a', b\nBATCH_HOST_TRANSLATE : /a(b)/\\1/\nGMETRIC_TARGET: [::1]:9",
        b"udp_send_channel { host = 'a' port = 1 ttl = 0x2 /* c */ }",
    ],
}


def listings():
    """Each fixture, cut down to one record at a time."""
    for path in filter(Path.is_file, FIXTURES.glob("*/**/*.*")):
        for record in re.split(BETWEEN_RECORDS, path.read_bytes())[:12]:
            yield b"<Data>%s</Data>" % record if path.suffix == ".xml" else record


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"name a target: {', '.join(TARGETS)}")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS.get(sys.argv[1]) or listings()):
            (Path(corpus) / str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", *sys.argv[2:]], TARGETS[sys.argv[1]])
        atheris.Fuzz()
