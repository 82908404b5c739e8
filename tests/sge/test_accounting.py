"""Ended jobs: the accounting's three forms, the live file, and the advice."""

import json
import random
import time

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.backend import Answer
from jobmond.config.setting import Config, Entry
from jobmond.errors import NotOffered, ReadError
from jobmond.model import Request
from jobmond.polling.collectors import LONGEST_WINDOW, AccountingCollection
from jobmond.polling.poller import Reading
from jobmond.polling.sources.source import Live
from jobmond.toolkit.logs import BLOCK_BYTES
from jobmond.toolkit.measures import PER_MINUTE
from jobmond.toolkit.runner import Runner
from jobmond.toolkit.runs import to_job
from jobmond_sge import GridEngine
from jobmond_sge.accounting import without_command
from jobmond_sge.accounting_file import AccountingFile
from jobmond_sge.collector import AccountingCollector
from tests.sge.test_listings import LAB, listing, poll, record
from tests.standins import FakeCommands, backend
from tests.support import FIXTURES, dry_run, jobmond, public_sample

CASES = FIXTURES / "cases"
END = 1_799_999_990
GIB = 1 << 30


def line(number=1, end=END, seconds=3600, ending="0:0", pe="NONE:1", asked="", peak=0, unit=1):
    times = ":".join(str(moment * unit) for moment in (end - seconds - 5, end - seconds, end))
    return (
        f"all.q:n1:lab:user1:job:{number}:sge:0:{times}:{ending}:{seconds}:{'0:' * 17}"
        f"NONE:department:{pe}:0:3500.0:0.0:0.0:{asked}:0.0:NONE:{peak}:0:0"
    )


def runs_of(*lines, **settings):
    bad = []
    found = list(backend("sge", **settings).read_accounting(lines, lambda *one: bad.append(one)))
    assert bad == []
    return found


def test_the_labs_file_is_imported(past):
    tally = past.json("import", LAB / "accounting")["files"][0]
    assert (tally["backend"], tally["runs"], tally["unfinished"]) == ("sge", 26, 1)
    ends = {}
    for run in sorted(past.runs(), key=lambda run: run["start_time"]):
        ends.setdefault(run["name"], []).append((run["outcome"], run["exit_code"], run["signal"]))
    assert ends["timeout"] == [("timeout", None, 9)]
    assert ends["soft"] == [("timeout", None, 10)]
    assert ends["segv"] == [("failed", None, 11)]
    assert ends["e99"] == [("requeued", None, None), ("completed", 0, None)]
    assert ends["e100"] == [("failed", 100, None)]
    assert ends["array"] == [("cancelled", None, 9)] * 2
    assert past.json("import", LAB / "accounting")["files"][0]["new"] == 0


def test_a_parallel_job_counts_once_with_the_cpu_time_of_its_tasks():
    runs = {run.id: run for run in runs_of(*(LAB / "accounting").read_text().split("\n"))}
    two = runs["37"]
    assert (two.cores, two.cpu_seconds) == (2, pytest.approx(2.006979 + 0.018861))
    assert (two.hosts, two.nodes, two.measured_seconds) == (None, None, None)
    smp = runs["7"]
    assert (smp.hosts, smp.cores, smp.memory_bytes, smp.measured_seconds) == ("n2", 4, 8 * GIB, 41)
    assert (runs["10"].gpus, runs["6"].account, runs["12.3"].name) == (2, "physics", "array")


def test_univas_milliseconds_and_further_fields():
    kept = line(unit=1000, asked="-l arch=a:b") + ":NONE:user1@head:512:400"
    univa = f"{kept}:head:NONE:qsub -v KEY=hush x"
    [plain] = runs_of(line())
    assert runs_of(univa) == runs_of(kept) == [plain._replace(peak_memory_bytes=512)]
    assert without_command(univa) == kept


@pytest.mark.parametrize(("pe", "peak"), [("smp:4", 512), ("threads:4", 512), ("mpi:4", None)])
def test_univas_peak_counts_only_where_it_is_the_whole_jobs(pe, peak):
    [run] = runs_of(line(pe=pe) + ":NONE:NONE:512:400")
    assert run.peak_memory_bytes == peak


def test_the_peak_in_a_real_univa_file():
    runs = runs_of(*public_sample("accounting/univa-two-versions.txt").read_text().split("\n"))
    assert [run.peak_memory_bytes for run in runs] == [None, 668106752]


def test_a_name_with_colons_costs_no_hours():
    runs = runs_of(*(CASES / "sge-colons-in-job-name.acct").read_text().split("\n"))
    assert [(run.id, run.name) for run in runs] == [("701", "ok"), ("702", "site:proj:42:post")]
    assert sum(run.cores * (run.end_time - run.start_time) for run in runs) == 16 * 3600


@pytest.mark.parametrize("account", ["sge", "123"])
@pytest.mark.parametrize("name", [":", "a:1", "17:28:01", "a:1:2:3", "1:x:0:y"])
def test_colons_in_a_name_shift_no_field(name, account):
    text = line().replace(":job:1:sge:", f":{name}:1:{account}:")
    assert backend("sge").is_accounting(text)
    assert runs_of(text) == [runs_of(line())[0]._replace(name=name)]


@pytest.mark.parametrize("prefix", [f"{END}:acct:", "12:", "accounting.0:", "old/2020:"])
def test_a_prefix_is_not_taken_for_colons_in_a_name(prefix):
    bad = []
    found = backend("sge").read_accounting([prefix + line()], lambda number, _: bad.append(number))
    assert (list(found), bad) == ([], [1])


def test_open_cluster_schedulers_json():
    text = json.dumps(
        {
            "job_number": 7, "task_number": 2, "start_time": (END - 60) * 10**6,
            "end_time": END * 10**6 + 17, "owner": "user1", "qname": "all.q", "hostname": "n1",
            "granted_pe": "smp", "slots": 4, "job_name": "job", "submission_time": 10**15,
            "submit_cmd_line": 'qsub -v KEY="hush" x', "pe_taskid": "NONE", "failed": 0,
            "category": "-scope master -hard -l mem_free=4G -scope slave -hard -l mem_free=1G",
            "exit_status": 0, "usage": {
                "rusage": {"ru_wallclock": 60},
                "eusage": {"cpu": 200.5, "maxvmem": 9e9, "maxrss": 5e8},
            },
        },
        separators=(",", ":"),
    )  # fmt: skip
    assert backend("sge").is_accounting(text)
    [run] = runs_of(text)
    assert (run.id, run.end_time, run.cpu_seconds) == ("7.2", END, 200.5)
    assert (run.memory_bytes, run.peak_memory_bytes) == (7 * GIB, 5e8)
    assert "hush" not in without_command(text) and runs_of(without_command(text)) == [run]


def test_a_bad_line_costs_that_line():
    bad = []
    lines = [line(1), line(2)[:80], '{"job_number": []}', "[" * 100_000, line(3)]
    found = backend("sge").read_accounting(lines, lambda number, cause: bad.append(number))
    assert ([run.id for run in found], bad) == (["1", "3"], [2, 3, 4])


@pytest.mark.parametrize(
    ("asked", "peak", "outcome"),
    [
        ("-l h_rt=3600", 0, "timeout"),
        ("-l h_rt=9000,h_vmem=1G", GIB, "out_of_memory"),
        ("-l h_vmem=1G", 1000, "failed"),
        ("-soft -l h_rt=60", 0, "failed"),
    ],
)
def test_which_limit_was_reached(asked, peak, outcome):
    [run] = runs_of(line(ending="37:137", asked=asked, peak=peak))
    assert run.outcome == outcome


def test_a_job_that_was_deleted_by_force_has_not_completed():
    [run] = runs_of(line(seconds=81).replace(":81:", ":0:").replace("3500.0", "0.0"))
    assert (run.outcome, run.cpu_seconds, run.measured_seconds) == ("cancelled", None, None)


@pytest.mark.parametrize(("limit", "ending"), [("h_rt", "37:137"), ("s_rt", "100:138")])
def test_a_queues_time_limit_explains_an_end_that_no_poll_saw(limit, ending):
    queue = f'<resource name="{limit}" type="qf">01:00:00</resource>'
    [job] = poll(jobs=listing(n1=queue, n2=""), accounting=line(ending=ending)).jobs
    assert (job.outcome, job.time_limit_seconds) == ("timeout", 3600)


def test_a_poll_lists_the_jobs_that_have_just_ended_with_what_it_knew_of_them():
    reader = backend("sge")
    part = '<resource name="h_rt" type="qf">01:00:00</resource>' + record(
        "<JB_owner>user1</JB_owner>", "r"
    )
    poll(reader, jobs=listing(n1=part, n2=part))
    lines = [line(1, ending="37:137", pe="mpi:2"), line(2, pe="mpi:2"), line(3, END - 400)]
    lines += [line(4, ending="30:100"), line(5, ending="25:99")]
    jobs = poll(reader, jobs=listing(record(number=4)), accounting="\n".join(lines)).jobs
    assert [(job.id, job.outcome, job.hosts, job.cpu_seconds) for job in jobs] == [
        ("4", None, (), None),
        ("1", "timeout", ("n1", "n2"), 3500),
        ("2", "completed", (), None),
    ]


# As Grid Engine 8.1.9 wrote it when a host came back whose processes had all been killed.
LOST = (
    "all.q:n1:lab:user1:job:1:sge:0:1798593725:0:0:19:0:0:0.000000:0.000000:0.000000:0:0:0:0:0:0:0:"
    "0.000000:0:0:0:0:0:0:NONE:defaultdepartment:NONE:1:0:0.000000:0.000000:0.000000:-q all.q@n1:"
    "0.000000:NONE:0.000000:0:0"
)


@pytest.mark.parametrize("letters, outcomes", [("r", ["node_failure"]), ("Rr", []), (None, [])])
def test_a_job_that_its_host_lost_gets_its_times_from_the_polls(letters, outcomes):
    reader = backend("sge")
    if letters:
        owned = "<JB_owner>user1</JB_owner><JAT_start_time>2027-01-10T00:00:00</JAT_start_time>"
        [seen] = poll(reader, jobs=listing(n1=record(owned, letters))).jobs
    jobs = poll(reader, jobs=listing(), accounting=LOST).jobs
    assert [job.outcome for job in jobs] == outcomes
    for job in jobs:
        assert (job.start_time, job.hosts, job.exit_code) == (seen.start_time, ("n1",), None)
        assert reader.why_it_ended(job) == "Its host n1 lost track of it, as after a reboot."


def test_a_lost_run_whose_record_has_times():
    [run] = runs_of(line(ending="21:0"))
    assert (run.state, run.outcome, run.exit_code) == ("failed", "node_failure", None)


def test_each_job_counts_once_as_submitted_however_it_is_first_seen():
    reader = backend("sge", BATCH_POLL_INTERVAL=60)
    analyst = Analyst(reader)

    def submitted(minute, waiting="", running=(), ended=(), has_file=True):
        now = END + 60 * minute
        runs = "".join(record(f"<tasks>{task}</tasks>", "r", number=n) for n, task in running)
        lines = "\n".join(line(number, END + 110, seconds) for number, seconds in ended)
        answers = [Answer("jobs", listing(waiting, n1=runs).encode())]
        answers += [Answer("accounting", lines.encode())] * has_file
        reading = Reading(reader.read(answers, now), now, now)
        return analyst.analyse(reading).figures.get(PER_MINUTE["submitted"])

    def array(tasks):
        stamp = "<JB_submission_time>2027-01-15T08:00:30</JB_submission_time>"  # END + 40
        return record(f"{stamp}<tasks>{tasks}</tasks>", number=2)

    old, quick = (1, ""), (3, "")
    assert submitted(0, running=[old]) is None
    assert submitted(1, array("2-5:1"), [old, (2, 1), quick, (4, 1), (4, 2)]) == 5 + 1 + 2
    assert submitted(2, array("3-5:1"), [old, (2, 2), (4, 2)]) == 0  # 3 is not in the file yet
    assert submitted(3, array("3-5:1"), [old], ended=[(3, 60), (5, 1)]) == 1  # no poll saw 5 run
    assert submitted(4, running=[old, (2, 5)], ended=[(3, 60), (5, 1)]) == 0
    assert submitted(5, running=[old, (6, "")], has_file=False) is None


def test_a_period_is_found_without_reading_the_file(tmp_path):
    chance = random.Random(1)
    # One record in twenty comes a day late, as from a host that was cut off.
    ends = [END + 10 * number - 86400 * (chance.random() < 0.05) for number in range(20_000)]
    lines = [line(number, end) + "\n" for number, end in enumerate(ends)]
    (tmp_path / "a").write_text("".join(lines) + line(99_999)[:50])
    file = AccountingFile(Config({"SGE_ACCOUNTING_FILE": Entry(str(tmp_path / "a"), "test")}))
    for first in [0, 19_900, *chance.sample(range(20_000), 30)]:
        since, until = END + 10 * first, END + 10 * first + 3000
        found = file.period(since, until, 1 << 20).decode().splitlines(keepends=True)
        wanted = {
            lines[n] for n, end in enumerate(ends) if since <= end < until and n <= first + 300
        }
        assert wanted <= set(found) <= set(lines)
        assert len("".join(found)) < 300 * len(lines[-1]) + 5 * BLOCK_BYTES
    with pytest.raises(ReadError, match="has over 1 MiB"):
        file.period(0, None, 1 << 20)
    (tmp_path / "a").unlink()
    with pytest.raises(NotOffered):
        file.period(0, None, 1 << 20)


def test_a_file_that_appears_is_read_at_the_next_interval(tmp_path):
    now, path = int(time.time()), tmp_path / "accounting"
    commands = FakeCommands(tmp_path / "bin", "qconf")
    commands.reply("qconf -sc", LAB / "qconf-sc.txt")
    config = Config({"SGE_ACCOUNTING_FILE": Entry(str(path), "test")})
    reader = GridEngine("sge", config, Runner([str(commands.folder)], 5, 1 << 20))
    source = Live(reader, AccountingCollector(reader))
    collection = AccountingCollection(source, lambda: now - LONGEST_WINDOW)

    def after_an_interval():
        collection._started -= AccountingCollector.interval_seconds
        collection.start_if_due()
        collection.wait(30)
        return collection.latest()

    for _ in range(3):
        found = after_an_interval()
        assert found[:6] == ("accounting", None, {}, [], (), [])
        assert found.is_absent and not found.outage
    assert commands.calls("qconf -sc") == []
    path.write_text(line(7, now - 10) + "\n")
    found = after_an_interval()
    assert found.is_up and [(stretch.until, stretch.runs[0].id) for stretch in found.accounted] == [
        (now, "7")
    ]


@pytest.mark.parametrize(
    ("asked", "request_", "flags"),
    [
        ("-l h_vmem=2G", Request(5400, 2, 3 * GIB), "-l h_rt=1:30:00,h_vmem=768M"),
        ("-l mem_free=2G", Request(None, None, 4 * GIB), "-l mem_free=1G"),
        ("-l gpu=1", Request(None, None, GIB, 0), "-l gpu=0"),
        ("-l gpu=1", Request(None, None, None, 3), None),
    ],
)
def test_advice_is_for_each_slot_and_in_the_jobs_own_words(asked, request_, flags):
    [run] = runs_of(line(pe="smp:4", asked=asked))
    assert backend("sge").flags_for(to_job(run), request_) == flags


@pytest.mark.parametrize(
    ("pe", "asked", "tasks", "flags"),
    [
        ("openmp:4", "h_vmem=2G", 1, "-pe openmp 2 -l h_vmem=1536M"),
        ("openmp:4", "h_vmem=2G,gpu=1", 1, "-l h_vmem=768M"),
        ("mpi:4", "h_vmem=2G", None, "-l h_vmem=768M"),
    ],
)
def test_only_slots_for_threads_are_cut(pe, asked, tasks, flags):
    [run] = runs_of(line(pe=pe, asked=f"-l {asked}"))
    request = Request(None, 2, 3 * GIB)
    assert (run.tasks, backend("sge").flags_for(to_job(run), request)) == (tasks, flags)


def test_the_post_mortem(past):
    past.load(line(2, ending="26:0"))
    assert "output file could not be opened" in past.run("jobs", "2").stdout


def test_cpu_time_far_over_the_slots_is_unknown():
    [run] = runs_of(line(seconds=100))
    assert (run.cpu_seconds, run.measured_seconds) == (None, None)


def test_a_failed_start_gives_way_to_the_run_after_it():
    path = CASES / "sge-failed-start-then-ran.acct"
    jobs = dry_run("--input", path)["job"]
    assert [jobs["703"][key] for key in ("state", "cores", "run_seconds")] == ["completed", 4, 7200]
    assert "release it" not in jobmond("jobs", "703", "--input", path).stdout
    assert "qmod -cj 704" in jobmond("jobs", "704", "--input", path).stdout
    assert "are left out: 1\n" in jobmond("report", "--input", path).stderr


def test_a_job_is_not_called_held_after_starts_that_its_queue_failed():
    failed = (CASES / "sge-failed-start-then-ran.acct").read_text().split("\n")[0]
    [run] = runs_of(failed, failed)
    assert (run.state, run.cores, run.hosts) == ("unknown", None, None)


@pytest.mark.parametrize("letters", ["f", "df", "hRf", "sf"])
def test_a_finished_job_that_qmaster_keeps_comes_from_the_accounting(letters):
    kept = listing(record(state=letters) + record(state=letters, number=2), n1="")
    snapshot = poll(jobs=kept, accounting=line(1))
    assert [(job.id, job.state, job.run_seconds) for job in snapshot.jobs] == [
        ("1", "completed", 3600)
    ]
    assert snapshot.skipped == 0


@pytest.mark.parametrize("command", [("import",), ("jobs", "--input"), ("report", "--input")])
def test_a_warning_where_slots_multiply_gpus_past_what_a_host_has(command, conf, past, tmp_path):
    def warnings(*lines, **settings):
        (tmp_path / "file").write_text("\n".join(lines))
        more = ("--history", past.path) if command == ("import",) else ()
        done = jobmond(*command, tmp_path / "file", "-c", conf(**settings), *more)
        assert done.returncode == 0
        return done.stderr

    alone, *parallel = (line(n, pe=f"threads:{n}", asked="-l gpu=1") for n in (1, 16, 8))
    expected = "gpu was counted for each slot in 2 parallel runs, so job 16 has 16 GPUs"
    assert expected in warnings(alone, *parallel)
    assert "each slot" not in warnings(alone, parallel[1])
    assert "each slot" not in warnings(*parallel, SGE_PER_JOB_RESOURCES="gpu")
    assert "each slot" not in warnings(*parallel, SGE_PER_JOB_RESOURCES="none")
