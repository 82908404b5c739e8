"""The page and `enable`, while gmetad has only a part of a poll."""

import json
import subprocess

import pytest

from tests.ganglia import parts
from tests.ganglia.parts import Gmetad, over, sent, without
from tests.ganglia.test_wholeness import PARTS, WHOLE
from tests.standins import NOW, server
from tests.support import eventually
from tests.web import sites
from tests.web.reading import ROWS, ids

pytestmark = pytest.mark.live

READ_EACH = r"""
    require $argv[1];
    $gmetad = new Jobmond\Gmetad('127.0.0.1', (int) $argv[2]);
    foreach (range(0, $argv[3] - 1) as $number) {
        echo json_encode((new Jobmond\Reading($gmetad, "$number", 0))->parts), "\n";
    }
"""


def test_whichever_metrics_are_missing_the_part_is_known(php):
    cases = list(parts.cases())

    def answer(request):
        number, is_summary, _ = request.decode().strip("/\n").partition("?")
        case = cases[int(number)]
        metrics = case.counted if is_summary else case.metrics
        return parts.document(parts.as_xml(metrics, bool(is_summary), name=number))

    with server(answer) as address:
        words = sites.PLUGIN / "src/load.php", address.split(":")[1], str(len(cases))
        command = [php, *sites.STRICT, "-r", READ_EACH, *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.stderr == ""
    assert [set(json.loads(line)) for line in done.stdout.split()] == [case.parts for case in cases]


class Site:
    """The frontend, on a gmetad that the test can exchange."""

    def __init__(self, frontend):
        self.frontend, self.gmetad, self.url = frontend, Gmetad(WHOLE), None

    def set(self, key, value):
        with (self.frontend / "conf.php").open("a") as conf:
            conf.write(f"$conf['{key}'] = {value};\n")

    def data(self):
        return json.loads(sites.get(f"{self.url}/jobmond/data.php?c=lab")[1])


@pytest.fixture
def canned(frontend, tmp_path):
    site = Site(frontend)
    (frontend / "jobmond").symlink_to(sites.PLUGIN / "page")
    with (
        server(lambda request: site.gmetad(request)) as address,
        sites.web_server(sites.php74(), tmp_path, tmp_path / "php.log") as site.url,
    ):
        site.set("ganglia_port", address.split(":")[1])
        site.set("jobmond_wait_seconds", "null")
        yield site


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["the counts and a job", "all but two jobs", "all"])
def test_a_fresh_load_waits_for_gmetads_next_reading(canned, missing):
    whole = canned.data()
    canned.gmetad = Gmetad(PARTS[missing], WHOLE)
    assert canned.data() == whole and len(whole["jobs"]) == 12
    assert canned.gmetad.whole_answers == 2


@pytest.mark.slow
def test_enable_waits_too_and_tells_of_a_part_that_lasts(canned):
    def enable(*readings):
        sites.jobmond_web("disable", "--root", canned.frontend)
        canned.gmetad = Gmetad(*readings, counted=WHOLE)
        canned.gmetad.summaries = -1  # it first asks for the clusters' names
        done = sites.jobmond_web("enable", "--root", canned.frontend)
        return done.stdout + done.stderr

    right = enable(WHOLE)
    assert enable(without(WHOLE, "cores_", "queue_"), WHOLE) == enable([], WHOLE) == right
    canned.set("jobmond_wait_seconds", 0)
    assert "only a part" not in right
    assert "only a part" in enable(PARTS["a job"]) and "only a part" in enable([])


@pytest.mark.slow
def test_a_job_of_the_poll_before_has_no_place(canned):
    canned.set("jobmond_wait_seconds", 0)
    canned.gmetad = Gmetad(over(sent(now=NOW - 30), without(WHOLE, "job_0_7")))
    jobs = {job["id"]: job for job in canned.data()["jobs"]}
    assert "places" in jobs["2"] and "places" not in jobs["7"]


@pytest.mark.slow
def test_while_gmetad_is_slow_the_last_whole_poll_stays_and_a_real_loss_is_told(canned, page):
    def said():
        return " ".join(page.texts(".status, .remark, .trouble"))

    url = f"{canned.url}/jobmond/?c=lab&refresh=1"
    canned.set("jobmond_wait_seconds", 0)
    page.open(url, ROWS)
    canned.gmetad = slow = Gmetad(PARTS["all but two jobs"], counted=WHOLE, reads_on=False)
    eventually(lambda: slow.whole_answers > 3)
    assert (len(ids(page)), said()) == (12, "live")
    assert page.texts(".age") != ["polled 7s ago"] and page.texts(".age")[0].startswith("polled ")

    page.open(f"{url}&job=slurm:6", ".status")
    assert said().startswith("incomplete") and "has not read gmond" in said()
    assert "lost" not in said() and "ended" not in page.texts(".detail")[0]

    canned.set("jobmond_wait_seconds", 2.5)
    canned.gmetad = Gmetad(PARTS["a job"])
    eventually(lambda: "packets are being lost" in said())
    assert said().startswith("incomplete 1 job counted, but not here.")
    canned.gmetad = Gmetad([])
    eventually(lambda: page.texts(".notice.silent"))
