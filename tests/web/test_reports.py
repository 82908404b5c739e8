import itertools
import json
import math
import re
import runpy

from jobmond.toolkit import measures
from tests.project.test_structure import SCHEDULER
from tests.support import dry_run
from tests.web.sites import PLUGIN, SCHEMA


def test_the_committed_schema_is_what_the_script_writes(monkeypatch):
    monkeypatch.syspath_prepend(PLUGIN)
    written = runpy.run_path(str(PLUGIN / "make_schema.py"))["schema"]()
    assert json.loads(json.dumps(written)) == SCHEMA, "run plugins/ganglia-web/make_schema.py"


def test_no_other_file_names_a_scheduler():
    files = [*PLUGIN.glob("src/*"), *PLUGIN.glob("page/*"), PLUGIN / "jobmond-web"]
    assert [path.name for path in files if re.search(SCHEDULER, path.read_text())] == [
        "schema.json"
    ]


def test_every_series_is_a_number_that_jobmond_sends():
    sent = [metric["name"] for metric in dry_run("--demo")["metrics"] if metric["type"] != "string"]
    # A first poll has no rates, and the demo has no node backend.
    sent += [f"jobmond_slurm_{measure.name}" for measure in measures.PER_MINUTE.values()]
    sent += ["jobmond_node_cores_allocated", "jobmond_node_cores_busy"]
    for name in ("slurm", "workqueue", "node"):
        for report in SCHEMA["reports"][SCHEMA["backends"][name]["kind"]]:
            patterns = [series["metric"] for series in report["series"]]
            for pattern in patterns or ["{group}_.+_{measure}".format(**report["each"])]:
                assert any(
                    re.fullmatch(f"jobmond_{name}_{pattern}", sent_name) for sent_name in sent
                ), pattern


def test_a_graphs_series_differ_in_colour_and_their_labels_fit():
    for report in (report for reports in SCHEMA["reports"].values() for report in reports):
        colours = [series["color"] for series in report["series"]]
        assert len(set(colours)) == len(colours), report["title"]
        assert all(len(series["label"]) <= 12 for series in report["series"]), report["title"]


def test_no_two_names_have_colours_that_are_alike():
    colours = [*SCHEMA["colours_of_names"], SCHEMA["cluster_figure"]["color"], "FFFFFF"]
    pairs = itertools.combinations(map(bytes.fromhex, colours), 2)
    assert len(colours) == 66 and min(itertools.starmap(math.dist, pairs)) > 30
