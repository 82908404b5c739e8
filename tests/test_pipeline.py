"""One poll, and the outputs that share it."""

import gc
import subprocess
import sys
import weakref

import pytest

from jobmond.output import Output
from jobmond.polling.sources.source import Demo
from jobmond.toolkit.measures import CORES_USED
from tests.standins import backend, encoder, pipeline, plugin
from tests.support import dry_run, environment, eventually, jobmond


class Kept(Output):
    name = "a test"

    def __init__(self):
        self.polls = []

    def take(self, poll):
        self.polls.append(poll)
        return ()


class Private(Kept):
    name, is_public = "the private one", False


class Full(Kept):
    name = "the full one"

    def take(self, poll):
        super().take(poll)
        raise OSError(28, "No space left on device")


def test_each_output_has_its_own_guard_and_view():
    full, public, private = Full(), Kept(), Private()
    polled = pipeline(Demo(backend("slurm", HIDE_OWNERS=1)), full, public, private)
    faults = polled.deliver(polled.poll())
    assert [[fault.text for fault in some] for some in faults.values()] == [
        ["a slurm poll did not reach the full one: No space left on device"],
        [],
        [],
    ]
    assert [poll.error is None for poll in full.polls] == [True, False]
    assert {job.owner for job in public.polls[0].jobs} == {None}
    assert all(job.owner for job in private.polls[0].jobs)
    hidden = private.polls[0].figures.items() - public.polls[0].figures.items()
    assert {measure.group for measure, _ in hidden} == {"account"}


def test_a_failed_poll_does_not_keep_its_reply_in_memory():
    replies = []

    def read(answers, now):
        reply = {"nonsense"}
        replies.append(weakref.ref(reply))
        try:
            int(*reply)
        except ValueError:
            raise ValueError("it makes no sense") from None

    source = Demo(backend("slurm"))
    source.backend.read = read
    gc.disable()  # as good as true of a daemon whose polls fail, since they make few objects
    try:
        assert pipeline(source).poll().failure == "slurm: it makes no sense"
        assert replies[0]() is None
    finally:
        gc.enable()


def test_no_output_can_change_a_poll():
    poll = pipeline(Demo(backend("slurm"))).poll()
    for part in (poll, poll.jobs, poll.jobs[0], poll.nodes, poll.figures, poll.job_counts):
        with pytest.raises(TypeError):
            part[0] = None


def test_assembling_needs_no_argparse():
    program = """
import sys
from jobmond.config.options import Options
from jobmond.queries.dry_run import Notices, Rehearsal, Site, targets
rehearsal = Rehearsal(Site(Options(demo=True)), Notices([], []), targets.Route())
[pipeline.poll_and_deliver() for pipeline in rehearsal.pipelines]
runs = rehearsal.result.runs
print(all(run.metrics for run in runs), "jobmond.cli" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=environment()) == (
        b"True False\n"
    )


@pytest.fixture
def own_figures(conf, tmp_path):
    def settings(figures, job="Job('1', 'running')"):
        plugin(tmp_path, "myq", f"""
            from jobmond.toolkit.measures import CORES_USED as USED, measure_for
            class Mine(Backend):
                def fetch(self): return []
                def read(self, answers, now): return Snapshot([{job}], figures={figures})
        """)  # fmt: skip
        return conf(BATCH_API="myq", PLUGIN_PATH=tmp_path)

    return settings


def test_a_figure_that_is_true_reaches_gmond_as_1(own_figures, gmond):
    path = own_figures("{Measure('on', '', 'On'): True, Measure('off', '', '', 'double'): False}")
    jobmond("--once", "-c", path, "--target", gmond.address)
    values = eventually(lambda: "jobmond_myq_heartbeat" in gmond.values() and gmond.values())
    assert (values["jobmond_myq_on"], values["jobmond_myq_off"]) == ("1", "0")


@pytest.mark.parametrize(
    ("name", "true_value"),
    [("jobs_running", 1), ("up", 1), ("records_skipped", 0), ("mine", 5), ("nodes_0", None)],
)
def test_a_figure_may_not_take_another_metrics_name(own_figures, name, true_value):
    figures = f"{{Measure('mine', '', 'A'): 5, Measure('{name}', '', 'B'): 99}}"
    result = dry_run("-c", own_figures(figures))
    sent = [
        metric["value"] for metric in result["metrics"] if metric["name"] == f"jobmond_myq_{name}"
    ]
    assert sent == ([] if true_value is None else [true_value])
    assert f"the figure {name} is refused" in result["stderr"]


def test_a_figure_has_its_subject_as_data_until_ganglia_names_it():
    source = Demo(backend("slurm"))
    poll = pipeline(source).poll()
    measure = CORES_USED.about("queue", "gpu")
    assert (measure.name, measure.subject) == ("cores_used", ("queue", "gpu"))
    sent = {metric.name: metric.value for metric in encoder(source.backend).encode(poll)}
    assert sent["jobmond_slurm_queue_gpu_cores_used"] == poll.figures[measure] > 0


@pytest.mark.parametrize(
    "spelling", ["measure_for('queue', 'a', USED)", "USED.about('queue', 'a')"]
)
def test_a_backend_may_overrule_a_queues_figure(own_figures, spelling):
    result = dry_run(
        "-c", own_figures(f"{{{spelling}: 99}}", "Job('1', 'running', queue='a', cores=1)")
    )
    name = "jobmond_myq_queue_a_cores_used"
    assert [metric["value"] for metric in result["metrics"] if metric["name"] == name] == [99]


def test_a_job_that_cannot_be_encoded_fails_the_poll_where_it_would_be_seen(own_figures):
    result = dry_run("-c", own_figures("{}", "Job('1', 'running', name=b'bytes')"), status=1)
    assert (result["value"], result["jobs"]) == ({"jobmond_myq_up": 0}, [])
