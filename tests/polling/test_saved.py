import json
import re

import pytest

from jobmond.backend import Answer
from tests.standins import TORQUE, read
from tests.support import FIXTURES, dry_run, jobmond

SLURM, QUEUE = FIXTURES / "slurm/22.05", FIXTURES / "workqueue/debian-9.9"
SAMPLES = [
    *(TORQUE / f"busy.{name}" for name in ("qstat-x-t.xml", "qstat-f-t.txt", "pbsnodes-a.txt")),
    *(SLURM / name for name in ("squeue-O-token.txt", "sinfo-N-O-token.txt")),
    *(SLURM / f"scontrol-show-{name}.txt" for name in ("job-d", "job-o", "node-d")),
    *(QUEUE / name for name in ("catalog-query.json", "catalog-detail-wq.html")),
]
AS_PEOPLE_SAVE_IT = {
    "windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "with prompts": lambda data: (
        b"Monday's jobs\n\n\x1b[32m[root@head ~]#\x1b[0m show\n" + data + b"[root@head ~]# "
    ),
    "from a chat": lambda data: b"```\n" + data + b"\n```\n",
    "trimmed": bytes.strip,
}


@pytest.mark.parametrize("change", AS_PEOPLE_SAVE_IT)
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_a_file_as_people_save_it(path, change):
    assert read(AS_PEOPLE_SAVE_IT[change](path.read_bytes())) == read(path)


@pytest.mark.parametrize(
    "names",
    [("busy.qstat-f-t.txt", "busy.pbsnodes-a.txt"), ("busy.pbsnodes-x.xml", "busy.qstat-x-t.xml")],
)
def test_jobs_and_nodes_in_one_paste(names):
    snapshot = read(b"$ next\n".join((TORQUE / name).read_bytes() for name in names))
    assert (len(snapshot.jobs), len(snapshot.nodes)) == (24, 6)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<html><title>502 Bad Gateway</title></html>", "web page with no job in it: '502 Bad"),
        ((TORQUE / "busy.qstat-t.txt").read_bytes(), "summary table"),
        (b"JOBID PARTITION NAME\n 1 batch x\n", "summary table"),
        (b"qstat: cannot connect to server head\n", "begins 'qstat: cannot connect"),
        ("Job Id: 1.head".encode("utf-16"), "UTF-16"),
        (b"[" * 200_000, "no job or node listing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_never_no_jobs(tmp_path, data, cause):
    (tmp_path / "saved").write_bytes(data)
    done = jobmond("-n", "--input", tmp_path / "saved")
    [said] = done.stderr.splitlines()
    assert (done.returncode, done.stdout, cause in said) == (1, "", True), said


def test_one_bad_input_costs_that_input(tmp_path):
    inputs = (
        tmp_path / "missing",
        QUEUE / "catalog-query.json",
        TORQUE / "busy.qstat-x-t.xml",
        SLURM / "squeue-O-token.txt",
    )
    result = dry_run(*(word for path in inputs for word in ("--input", path)), status=1)
    assert [result["value"][f"jobmond_{name}_up"] for name in ("workqueue", "torque", "slurm")] == [
        1,
        1,
        1,
    ]
    assert result["value"]["zplugin_monarch_rj"] == 7  # the first batch scheduler owns the names
    assert result["value"]["jobmond_torque_wait_longest_seconds"] < 3600  # as of its own time
    assert "missing: No such file" in result["problems"][0]


def test_a_recording_repeats_a_poll_without_the_environments(torque, conf, tmp_path):
    path = conf(BATCH_API="pbs, slurm", BATCH_PATH=torque.folder)
    live = dry_run("-c", path, "--record", tmp_path / "poll", status=1, PATH="")
    again = dry_run("-c", path, "--input", tmp_path / "poll", status=1)
    for result in (live, again):
        del result["value"]["jobmond_torque_poll_seconds"], result["metrics"], result["stderr"]
    assert (
        again == live
        and len(live["jobs"]) == 24
        and "squeue is not on the PATH" in again["problems"][0]
    )
    assert not any(b"PBS_O_" in file.read_bytes() for file in (tmp_path / "poll").iterdir())
    assert "not empty" in jobmond("-c", path, "--record", tmp_path / "poll").stderr


@pytest.mark.parametrize(
    "path",
    [
        FIXTURES / "pbspro/qstat-f.txt",
        TORQUE / "odd-multiline.qstat-f.txt",
        TORQUE / "busy.qstat-f-t.txt",
    ],
    ids=lambda path: path.name,
)
def test_text_is_recorded_without_the_environments_too(path, tmp_path):
    live = dry_run("--input", path, "--record", tmp_path / "poll")
    assert dry_run("--input", tmp_path / "poll")["jobs"] == live["jobs"]
    saved = b"".join(file.read_bytes() for file in (tmp_path / "poll").iterdir())
    assert not re.search(b"hunter2|PBS_O_|myfn|Id: 999", saved)


def test_a_recording_names_its_fields_so_their_order_and_number_may_change(slurm, conf, tmp_path):
    slurm.submit("--hold", "-J", "two words")
    live = dry_run("-c", conf(), "--record", tmp_path / "poll", **slurm.env)
    path = tmp_path / "poll/recording.json"
    manifest = json.loads(path.read_text())
    squeue = manifest["polls"][0]["answers"][0]
    listing = path.with_name(squeue["file"])
    token = re.search(r"~\w+~", listing.read_text())[0]
    row = dict(zip(squeue["fields"], listing.read_text().split(token)))
    assert (manifest["format"], row["Name"]) == (2, "two words")

    def replayed(fields, status=0):
        squeue["fields"] = fields
        path.write_text(json.dumps(manifest))
        listing.write_text("".join(row.get(field, "new") + token for field in fields) + "\n")
        return dry_run("-c", conf(), "--input", path.parent, status=status)

    first, *others = row
    assert replayed([first, "Further", *reversed(others)])["jobs"] == live["jobs"] != []
    assert (
        "lacks the fields Name"
        in replayed([cell for cell in row if cell != "Name"], status=1)["stderr"]
    )


def test_an_answer_still_unpacks_as_three():
    kind, body, origin = Answer("jobs", b"1", "myq", fields=["id"])
    assert (kind, body, origin) == ("jobs", b"1", "myq")


def test_a_recording_of_format_1_still_opens():
    result = dry_run("--input", FIXTURES / "recording-1")
    assert [job["backend"] for job in result["jobs"]].count("slurm") == 3 and result[
        "problems"
    ] == []


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [({"format": 3}, "newer jobmond"), ({"format": 1, "polls": [7]}, "damaged")],
)
def test_a_recording_that_cannot_be_read(tmp_path, manifest, cause):
    (tmp_path / "recording.json").write_text(json.dumps(manifest))
    done = jobmond("-n", "--input", tmp_path)
    assert (done.returncode, cause in done.stderr) == (1, True)
