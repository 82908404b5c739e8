import json
import runpy

from tests.support import dry_run
from tests.web.sites import PLUGIN

FILES = {path.name: path.read_text() for path in (PLUGIN / "graph.d").iterdir()}
REPORTS = [json.loads(text) for text in FILES.values()]


def test_the_committed_reports_are_what_the_script_writes():
    assert runpy.run_path(str(PLUGIN / "make_reports.py"))["files"]() == FILES


def test_every_series_is_a_number_that_jobmond_sends():
    sent = {one["name"] for one in dry_run("--demo")["metrics"] if one["type"] != "string"}
    drawn = {series["metric"] for report in REPORTS for series in report["series"]}
    assert drawn - sent == {"jobmond_node_cores_allocated", "jobmond_node_cores_busy"}


def test_a_graphs_series_differ_in_colour_and_their_labels_fit():
    for report in REPORTS:
        colours = [series["color"] for series in report["series"]]
        assert len(set(colours)) == len(colours), report["title"]
        assert max(len(series["label"]) for series in report["series"]) <= 12, report["title"]
