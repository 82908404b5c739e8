"""The figures in Prometheus's text."""

import random
import re

import pytest

from jobmond.config.setting import Config
from jobmond.model import Measure
from jobmond.prometheus import text
from jobmond.toolkit import measures
from tests.ganglia.test_gate import odd_text
from tests.prometheus.reading import labels, named, of_backend, printed, promtool, values
from tests.released.releases import SAVED, inputs
from tests.standins import NOW, a_job, plugin
from tests.support import ROOT, dry_run


def text_of(poll):
    return text.written(text.figures(poll, Config())[0]) + "\n"


def test_the_figures_are_ganglias():
    found, sent = values(printed("--demo").stdout), dry_run("--demo")["value"]
    for series, name, factor in [
        ('jobmond_jobs{backend="slurm",state="queued"}', "slurm_jobs_queued", 1),
        ('jobmond_jobs_queued{backend="slurm",reason="limit"}', "slurm_waiting_limit", 1),
        ('jobmond_nodes{backend="slurm",state="allocated"}', "slurm_nodes_allocated", 1),
        ('jobmond_memory_bytes{backend="slurm"}', "slurm_memory_total_bytes", 1),
        ('jobmond_queue_cores_used{backend="slurm",queue="gpu"}', "slurm_queue_gpu_cores_used", 1),
        ('jobmond_licences{backend="slurm",licence="comsol"}', "slurm_licence_comsol_total", 1),
        ('jobmond_gpu_type_gpus{backend="slurm",gpu_type="h100"}', "slurm_gpu_h100_gpus_total", 1),
        ('jobmond_collector_up{backend="slurm",collector="sdiag"}', "slurm_up_sdiag", 1),
        ('jobmond_cpu_efficiency_ratio{backend="slurm"}', "slurm_cpu_efficiency_percent", 100),
        (
            'jobmond_workqueue_tasks_succeeded_per_second{backend="workqueue"}',
            "workqueue_tasks_succeeded_per_minute",
            60,
        ),
    ]:
        assert found[series] * factor == pytest.approx(sent[f"jobmond_{name}"], 0.01) != 0, series


def test_a_sum_over_a_label_counts_each_once():
    found = values(printed("--demo", "--backend", "slurm").stdout)
    sent = dry_run("--demo", "--backend", "slurm")
    states = named(found, "jobmond_jobs", "state")
    outcomes = named(found, "jobmond_jobs_recently_ended", "outcome")
    assert sum(states.values()) == sum(job["count"] for job in sent["jobs"])
    assert sum(outcomes.values()) == states["completed"] + states["failed"]
    assert outcomes.keys() >= measures.JOBS_BY_OUTCOME.keys() and outcomes["timeout"]
    assert sum(named(found, "jobmond_jobs_queued", "reason").values()) == states["queued"]
    assert sum(named(found, "jobmond_nodes", "state").values()) == len(sent["nodes"])
    by_rule = [value for series, value in found.items() if series.startswith("jobmond_rule_alerts")]
    assert sum(by_rule) == sum(named(found, "jobmond_alerts", "level").values()) > 3


@pytest.mark.live
@pytest.mark.parametrize("case", ["demo", *SAVED])
def test_promtool_accepts_each_backend_and_the_reference_has_its_names(conf, case):
    source = ["--demo"] if case == "demo" else inputs(case)
    shown = printed("-c", conf(PROMETHEUS_MAX_USERS=3), *source).stdout
    promtool("check", "metrics", stdin=shown)
    names = {series.partition("{")[0] for series in values(shown)}
    assert len(names) > 7
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/metrics.md").read_text()))


def test_what_is_unknown_is_absent(analyse):
    unknown = dict.fromkeys(measures.ENDED_JOBS) | {measures.THREADS: float("nan")}
    found = values(text_of(analyse([a_job(cores=None)], figures=unknown)))
    assert named(found, "jobmond_jobs", "state").keys() >= {"running", "held"}
    assert "failed" not in named(found, "jobmond_jobs", "state")
    absent = "cores", "cores_used", "nodes", "jobs_recently_ended", "scheduler_server_threads"
    assert not of_backend(found, "slurm") & {f"jobmond_{name}" for name in absent}


def test_a_failed_poll_has_no_figures(conf, torque):
    torque.reply("qstat -x -t", stderr="no server", exit=1)
    shown = printed("-c", conf(BATCH_API="torque", BATCH_PATH=torque.folder), status=1).stdout
    found = values(shown)
    assert found.pop('jobmond_up{backend="torque"}') == 0
    left = {"jobmond_updated_timestamp_seconds", "jobmond_poll_interval_seconds"}
    assert of_backend(found, "torque") == left


def test_counters_count_each_job_once_and_never_fall(analyse):
    def counters(seconds, *jobs):
        found = values(text_of(analyse(list(jobs), now=NOW + seconds)))
        ended = named(found, "jobmond_jobs_ended_total", "outcome")
        started = found.get('jobmond_jobs_started_total{backend="slurm"}')
        return started, {outcome: jobs for outcome, jobs in ended.items() if jobs}

    def ended(number, outcome):
        times = {"submit_time": NOW + 1, "start_time": NOW + 2, "end_time": NOW + 3 + number}
        return a_job(number, "failed", outcome=outcome, **times)

    assert counters(0) == (None, {})
    jobs = ended(1, "failed"), ended(2, "timeout")
    counted = 2, {"failed": 1, "timeout": 1}
    assert counters(30, *jobs) == counted
    assert counters(31, *jobs) == counted  # as after a reload
    assert counters(60, ended(1, "cancelled"), jobs[1]) == counted
    assert counters(90) == counted


def test_users_are_off_capped_and_private(conf):
    def shown(**settings):
        return printed("--demo", "--backend", "slurm", "-c", conf(**settings)).stdout

    assert "user=" not in shown() and "account=" in shown()
    cores = {}
    for job in dry_run("--demo", "--backend", "slurm")["jobs"]:
        if job["state"] == "running":
            cores[job["owner"]] = cores.get(job["owner"], 0) + job["cores"]
    largest = dict(sorted(cores.items(), key=lambda pair: -pair[1])[:2])
    assert (
        named(values(shown(PROMETHEUS_MAX_USERS=2)), "jobmond_user_cores_used", "user") == largest
    )
    assert not re.search("user=|account=", shown(PROMETHEUS_MAX_USERS=2, HIDE_OWNERS=1))


def test_a_name_stays_a_labels_text(analyse):
    queues = ["a.b", "a_b", 'x"} 1\nup{y="', "back\\n\\", "é日\U0001f600\u2028", "#", " "]
    poll = analyse([a_job(number, queue=queue) for number, queue in enumerate(queues)])
    found = named(values(text_of(poll)), "jobmond_queue_cores_used", "queue")
    assert found == dict.fromkeys(queues, 1)


@pytest.mark.live
def test_odd_names_stay_apart_and_promtool_accepts_them(analyse):
    chance = random.Random(6)
    names = {odd_text(chance) for _ in range(150)} | {"a\0", "a\1", "\ud800", chr(0xD801)}
    jobs = [a_job(number, account=name) for number, name in enumerate(sorted(names))]

    def word():
        """In a metric's name, promtool takes a lone b for a unit, which is the site's to mend."""
        return odd_text(chance).replace("b", "x")

    own = {Measure(word(), word(), word()).about(word(), odd_text(chance)): 1 for _ in range(100)}
    poll = analyse(jobs, figures=own, MAX_ACCOUNTS=1000)
    shown = text_of(poll)
    promtool("check", "metrics", stdin=shown)
    accounts = named(values(shown), "jobmond_account_cores_used", "account")
    assert len(accounts) == len(names) and max(map(len, accounts)) <= text.MAX_TEXT
    assert not re.search("[\0\x1b\x7f]", shown)
    assert text.written(text.read(shown)) + "\n" == shown


def test_a_sites_own_backend_needs_no_change(conf, tmp_path):
    code = """
        class Own(Backend):
            kind = "other"
            def fetch(self):
                return []
            def read(self, answers, now):
                return Snapshot(figures={
                    Measure("slots_total", "slots", "Slots"): 8,
                    Measure("slots", "slots", "The same name once it is cleaned"): 9,
                    Measure("freeDisk", "GiB", ""): 2,
                    Measure("wait_minutes", "minutes", "Wait"): 3,
                    Measure("job_count", "jobs", "Jobs").about("job", "a b"): 4,
                    Measure("is_on", "", "On"): True,
                    Measure("motto", "", "Motto", "string"): "5",
                    Measure("cores_used", "cores", "Not a queue's"): 6,
                })
    """
    plugin(tmp_path, "queue", code)
    done = printed("-c", conf(PLUGIN_PATH=tmp_path), "--backend", "queue")
    found = {series.replace('backend="queue"', ""): n for series, n in values(done.stdout).items()}
    own = {series: n for series, n in found.items() if series.startswith("jobmond_queue_")}
    [renamed] = [series for series in own if re.match(r"jobmond_queue_cores_used_\w{8}{", series)]
    assert own == {
        "jobmond_queue_slots{}": 8,
        "jobmond_queue_free_disk_bytes{}": 2 << 30,
        "jobmond_queue_wait_seconds{}": 180,
        'jobmond_queue_job_job_count_value{,subject="a b"}': 4,
        "jobmond_queue_is_on{}": 1,
        renamed: 6,
    }
    assert "two figures are 'jobmond_queue_slots' in Prometheus" in done.stderr
    assert all(labels(series)["backend"] == "queue" for series in values(done.stdout))
