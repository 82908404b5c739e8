"""What a real OpenPBS 23.06 printed for jobs whose variables imitate a listing."""

import gzip
import json

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from tests.standins import backend, jobs_in, read
from tests.support import FIXTURES, dry_run

OPENPBS = FIXTURES / "openpbs" / "23.06"
ODD_JSON = (OPENPBS / "odd-env.qstat-f-F-json.txt").read_bytes()
HELD = {
    "phantom.qstat-f.txt": ["34"],
    "odd-env.qstat-f.txt": ["32", "33"],
    "odd-env.qstat-f-F-json.txt": ["32"],
    "bash-function.qstat-f.txt": ["35"],
}


@pytest.mark.parametrize("name", HELD)
def test_a_variable_invents_no_job_and_stays_out_of_a_recording(name, torque, conf, tmp_path):
    torque.reply("qstat --version", "pbs_version = 23.06.06\n")
    torque.reply("qstat -f -t -F json" if "json" in name else "qstat -f -t", OPENPBS / name)
    torque.reply("pbsnodes -av")
    path = conf(BATCH_API="pbs", BATCH_PATH=torque.folder)
    live = dry_run("-c", path, "--record", tmp_path / "poll")
    for result in (
        live,
        *(dry_run("--input", saved) for saved in (tmp_path / "poll", OPENPBS / name)),
    ):
        jobs = [(job["id"], job["state"], job["cores"]) for job in result["jobs"]]
        assert (jobs, result["problems"]) == ([(job_id, "held", 1) for job_id in HELD[name]], [])
    recorded = b"".join(file.read_bytes() for file in (tmp_path / "poll").iterdir())
    assert b"alice" in recorded
    assert not [word for word in (b"TOKEN", b"999.head", b"PBS_O_", b"-- /bin") if word in recorded]


def test_a_server_that_is_down_is_not_asked_twice(torque, conf):
    torque.reply("qstat --version", "pbs_version = 2022.1.4\n")
    torque.reply("qstat -f -t -F json", stderr="Connection refused", exit=255)
    dry_run("-c", conf(BATCH_API="pbs", BATCH_PATH=torque.folder), status=1)
    assert torque.calls("qstat -f -t") == []


def test_json_and_text_give_the_same_jobs():
    def lasting(jobs):
        """The two were printed moments apart."""
        changing = dict.fromkeys(("run_seconds", "cpu_seconds", "peak_memory_bytes"))
        return [job._replace(**changing) for job in jobs.values()]

    from_json = jobs_in(gzip.decompress((OPENPBS / "qstat-f-t-F-json.txt.gz").read_bytes()))
    assert lasting(from_json) == lasting(jobs_in(OPENPBS / "qstat-f-t.txt"))
    assert [job.id for job in from_json.values() if job.can_never_start] == ["16"]
    assert (len(from_json), from_json["27"].reservation) == (37, "R26")


@pytest.mark.parametrize(
    ("printed", "name"),
    [
        ("005", "005"),
        (r'"a\,b\'"', "a,b'"),
        ('"a"},"9":{"b":"c"', 'a"},"9":{"b":"c'),
        ("inf", "inf"),
    ],
)
def test_what_is_not_json_costs_nothing(printed, name):
    jobs = jobs_in(ODD_JSON.replace(b'"odd-env"', printed.encode()))
    assert (list(jobs), jobs["32"].name) == (["32"], name)


def test_a_listing_that_is_cut_off_is_recorded_without_its_variables():
    cut = ODD_JSON[: ODD_JSON.index(b"PBS_O_LOGNAME")]
    kept = backend("torque").redact(Answer("jobs-json", cut))
    assert b"Job_Name" in kept and b"PBS_O_HOME" in cut and b"PBS_O_HOME" not in kept
    with pytest.raises(ReadError, match="cut off"):
        read(kept)


def test_a_variable_that_is_json_stays_in_its_job():
    listing = json.loads(ODD_JSON)
    job = listing["Jobs"]["32.head"]
    value = {'"}': [{"9.head": dict(job, Variable_List="TOKEN")}, {}]}
    for _ in range(50):
        value = {"job_state": "R", "deeper": [value, 0]}
    job["Variable_List"]["ODD"] = job["Account_Name"] = value
    jobs = jobs_in(json.dumps(listing, indent="\t"))
    assert [(job.id, job.state, job.owner) for job in jobs.values()] == [("32", "held", "alice")]


def test_json_on_one_line():
    assert jobs_in(json.dumps(json.loads(ODD_JSON))) == jobs_in(ODD_JSON)


def test_array_members_wait_as_their_parents_do():
    jobs = jobs_in(OPENPBS / "qstat-f-t.txt")
    assert [
        (jobs[job_id].state, jobs[job_id].reason) for job_id in ("4[5]", "5[0]", "29[1]", "30[1]")
    ] == [
        ("queued", "at the array's limit of 2 running"),
        ("held", None),
        ("held", "dependency"),
        ("queued", "waits for its start time"),
    ]
    assert (jobs["4[5]"].start_time, jobs["5[0]"].scheduler_state) == (None, "Q")


def test_json_that_is_cut_off_or_has_no_jobs():
    with pytest.raises(ReadError, match="cut off"):
        read(ODD_JSON[: ODD_JSON.index(b'"euser"')])
    assert read(json.dumps({"timestamp": 1, "pbs_version": "20"}, indent=4)).jobs == []


@pytest.fixture
def with_history(torque, conf):
    """Polls a stand-in whose `qstat -x` prints that text."""
    ids = (OPENPBS / "ended.qselect.txt").read_text()
    torque.reply("qstat --version", "pbs_version = 23.06.06\n")
    torque.reply("qstat -f -t -F json", OPENPBS / "odd-env.qstat-f-F-json.txt")
    torque.reply("pbsnodes -av")
    torque.reply("qselect -H -T", ids)

    def poll(text, *flags):
        torque.reply(" ".join(["qstat -x -f", *ids.split()]), text)
        return dry_run("-c", conf(BATCH_API="pbs", BATCH_PATH=torque.folder), *flags)

    return poll


def test_recently_ended_jobs_are_counted_where_there_is_a_history(with_history, torque, tmp_path):
    live = with_history(OPENPBS / "ended.qstat-x-f.txt", "--record", tmp_path / "poll")
    assert {job["id"]: job["outcome"] for job in live["jobs"]} == {
        "32": None,
        "10": "completed",
        "11": "failed",
        "12": "timeout",
        "13": "cancelled",
        "14": "cancelled",
        "28[1]": "completed",
        "28[2]": "failed",
    }
    assert [live["value"][f"jobmond_torque_jobs_{state}"] for state in ("completed", "failed")] == [
        2,
        5,
    ]
    assert live["job"]["14"]["end_time"] >= live["job"]["14"]["submit_time"]  # it never ran
    assert dry_run("--input", tmp_path / "poll")["jobs"] == live["jobs"]
    assert not any(b"PBS_O_" in file.read_bytes() for file in (tmp_path / "poll").iterdir())
    torque.reply("qselect -H -T")
    assert with_history("")["value"]["jobmond_torque_jobs_failed"] == 0
    torque.reply("qselect -H -T", stderr="PBS is not configured to maintain job history")
    assert "jobmond_torque_jobs_failed" not in with_history("")["value"]


def test_an_ended_job_cannot_stand_in_for_another(with_history):
    text = (OPENPBS / "ended.qstat-x-f.txt").read_text()
    first = text[: text.index("Job Id: 11")]
    result = with_history(
        text + "".join(first.replace("10.head", job_id) for job_id in ("11.head", "32.head"))
    )
    assert (result["job"]["32"]["state"], "11" in result["job"]) == ("held", False)
    assert result["value"]["jobmond_torque_records_skipped"] == 1


def test_a_job_without_cores_does_not_take_one_from_a_reservation():
    node = (
        "n1\n  Mom = n1\n  state = free\n  resv = R1.head\n  jobs = 23.head/0, 0.head/0, 0.head/1\n"
        "  resources_available.ncpus = 16\n  resources_assigned.ncpus = 6\n\n"
    )
    [n1] = dry_run("--input", OPENPBS / "qstat-f-t.txt", "--input", "-", stdin=node)["nodes"]
    assert (n1["cores_used"], n1["cores_withheld"], n1["cores_free"]) == (2, 4, 10)
