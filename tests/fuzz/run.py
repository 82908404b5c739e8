"""Fuzzes one target with atheris. Further arguments go to libFuzzer.

    .venv/bin/python -m tests.fuzz.run TARGET -max_total_time=300 -artifact_prefix=/tmp/

Keep the smallest input of each fault as tests/fixtures/faults/TARGET-NAME.
"""

import gzip
import json
import re
import sys
import tempfile
from pathlib import Path

import atheris

PLUGINS = [f"jobmond_{name}" for name in ("lsf", "node", "sge", "slurm", "torque", "workqueue")]
with atheris.instrument_imports(include=["jobmond", *PLUGINS]):
    import jobmond_lsf.demo
    import jobmond_sge.demo
    import jobmond_workqueue  # noqa: F401
    from jobmond.demo import example
    from tests.fuzz.history_targets import SOCKET_QUESTIONS
    from tests.fuzz.targets import TARGETS
    from tests.lsf.test_accounting import record as lsb_acct_record
    from tests.slurm.test_limits import ALL, saved
    from tests.support import FIXTURES

BETWEEN_RECORDS = rb"(?<=</Job>)|(?<=</Node>)|(?<=~\n)|(?<=\n\n)(?=Job|Node|\w+\n)"
JOBS, NODES = example.cluster(1798281400, "n", 8, 1, example.USUAL)
FEW = [JOBS[0], JOBS[6], JOBS[-7], JOBS[-3]], NODES[-2:], 1798281400
SEEDS = {
    "grid_engine_poll": [b"\n".join(answer.data() for answer in jobmond_sge.demo.listings(*FEW))],
    "grammars": [
        b"2:ppn=4+n1#ib",
        b"n1/0-2,7+n2/4*3",
        b"g1,n[01-4,7]",
        b"3-20:2%2",
        b"cpu=5,mem=2.5G",
        b"gpu:a:2(IDX:0-1)",
        b"select[a==b] rusage[mem=(5 1)/task:ngpus_physical=1] span[ptile=2]",
    ],
    "records": [
        b"job_0_7 status=Q reported=9 queue=a count=3 priority=5 depends_on=afterok:6 cores=2",
        b"nodes_0 chunks=1 nodes=n1,down,0,8,0,1,x notes=n1,DOWN,2,reserved\njobs_running 1",
        b"overview_0 chunks=1 queues=q,8,4,4,9,0,0,0,0,1,2,5,0,0,u,4,u,2 users=u,4,0,1,2,9,0,,,1\n"
        b"jobs_running 1\njobs_queued 2\ncores_used 4\nwaiting_limit 2",
        b"overview_0 chunks=1 like_nodes=n1,q,5,0,7,1,2 licences=m,2,1,1 reservations=r,1,2,3,4,n1"
        b" callers=u,1,2 gpus=a,1,1,1 alerts=a,warning,b,c\nnodes_0 chunks=1 nodes=n1,idle,0,8",
    ],
    "node_reports": [
        b"job_0_7 status=R reported=900 owner=user1 scheduler=slurm cpu_seconds=80 processes=2"
        b" peak_memory_bytes=9 cores_busy=1 load=9 load_mean=9 busy_processes=2 quiet_seconds=1"
        b" busy_cpus_allowed=1 parallel_percent=1 gpus_held=1 gpus_busy=0.5 gpu_samples=9"
        b" gpu_seconds=1 gpu_measured_seconds=700 gpus_used=1 gpu_watts=9\ncontents jobs=1",
        b"departed slurm,7,5\nstray_jobs slurm,7,user1,1,5\nstray_processes 3\n"
        b"strays logins=1 listed=user1,sh,9,2,0,slurm,7\ncontents jobs=0 lists=departed",
    ],
    "node_processes": [
        b"a\n\na\n\nSLURM_JOB_ID=7\nSLURM_CPUS_ON_NODE=2\nSLURM_JOB_GPUS=0,1\nSLURM_GPUS_ON_NODE=2\n"
        b"SLURM_RESTART_COUNT=1\n\n4:cpu:/slurm/uid_5/job_7/a\n0::/n1_slurmstepd.scope/{a}/step_0",
        b"sh\n\nsh /mom_priv/jobs/4-3.{a}.SC\n\nPBS_NP=4\nPBS_NUM_NODES=2\nPBS_NUM_PPN=2\n"
        b"PBS_GPUFILE=/4.agpu\n\n0::/pbs.service/jobs/4.a\n\nn1-gpu0\n{n2}-gpu1",
        b"a\n\n{/mom_priv/jobs/4.}SC\n\nA=1\n\n0::/pbspro.slice/pbspro-4\\x5b1\\x5d.a.slice",
        b"a\n\na\n\nPBS_JOBID=4[1].a\n\n0::/torque/4[1].a",
        b"a\n\na\n\nJOB_ID=5\nSGE_TASK_ID=2\nNHOSTS=2\nNSLOTS=3\nPE_HOSTFILE=/a/pe_hostfile\n"
        b"SGE_HGR_gpu=gpu0 1\n\n0::/ocs-jobs.slice/ocs.5.2.scope\n\nn1 2 q\njob_id=5\nja_task_id=2",
        b"res\n\n/.lsbatch/1.6.2\n\nLSB_JOBID=6\nLSB_JOBINDEX=2\nLSB_MCPU_HOSTS=a 2 {b} 1\n"
        b"CUDA_VISIBLE_DEVICES_ORIG=0,1\n\n0::/lsf/a/job.6[2].1.1",
        b"vine_worker\n\nvine_worker --cores 4",
    ],
    "nvidia_smi": [b"GPU-a, 00000000:3B:00.0, 90, 512, 1024, 70.5\n\nGPU-a, 42, [N/A]"],
    "state": [b'{"format": 1, "queues": ["a"], "accounts": ["b"], "ganglia": "eJyrrgUAAXUA+Q=="}'],
    "mail_template": [b"Subject: $idle of ${user}\n\nIn $days days, for $$5:\n$jobs"],
    "socket_question": SOCKET_QUESTIONS,
    "damaged_history": [b"", b"\0\0\0", b"\xf0\1\xff\x90\0\x0d"],
    "slurm_limits": [b"7|a|10\n7|b|20\n", "".join(map(saved, ALL)).encode()],
    "profiles": [b"1 512 cc!3 1073741824 cc!c 0 \n4 9000 #|! 0  128 c"],
    "prometheus_file": [b'# HELP a b\n# TYPE a gauge\na{backend="b",c="\\"d"} 1e+3'],
    "typed_words": [
        b"22:00\n06:00",
        b"2026-11-30T08:00+01:00\n7d",
        b"tomorrow 8:00\nyesterday",
        b"2026-11\naccount,month",
        b"7_[1-9:2%2]\n7_3",
        b"smp h_vmem/slot gpu/host\n7[].head",
    ],
    "gate": [b"name|value|units|title|group"],
    "configuration": [
        b"[DEFAULT]\nQUEUE : 'a', b\nBATCH_HOST_TRANSLATE : /a(b)/\\1/\nGMETRIC_TARGET: [::1]:9",
        b"udp_send_channel { host = 'a' port = 1 ttl = 0x2 /* c */ }",
    ],
}


def listings():
    """Each fixture, cut down to one record at a time."""
    yield from (answer.data() for answer in jobmond_lsf.demo.listings(*FEW))
    yield lsb_acct_record().encode()
    yield b"JOBID|STAT|EXEC_HOST|START_TIME|GPU_ALLOC\n1|RUN|2*a:b|Feb  2 07:39 L|a:0,1\n"
    for path in filter(Path.is_file, FIXTURES.glob("*/**/*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if path.name.startswith("accounting"):
            yield from data.splitlines()
        elif path.name == "squeue.json.gz":
            jobs = json.loads(data.decode(errors="replace"), strict=False)["jobs"]
            yield json.dumps({"jobs": jobs[:1]}).encode()
        elif "sge" in path.parts:
            yield data[:12_000]
        else:
            for record in re.split(BETWEEN_RECORDS, data)[:12]:
                yield b"<Data>%s</Data>" % record if path.suffix == ".xml" else record[:20_000]


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"name a target: {', '.join(TARGETS)}")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS.get(sys.argv[1]) or listings()):
            (Path(corpus) / str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", *sys.argv[2:]], TARGETS[sys.argv[1]])
        atheris.Fuzz()
