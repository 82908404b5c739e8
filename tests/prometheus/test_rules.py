"""The shipped alert rules, run by promtool on made-up series."""

import json

import pytest

from tests.prometheus.reading import promtool
from tests.support import ROOT

pytestmark = pytest.mark.live
RULES = ROOT / "conf/prometheus-rules.yml"
WELL = {  # a value a minute
    "jobmond_up": "1x60",
    "jobmond_updated_timestamp_seconds": "0+60x60",
    "jobmond_poll_interval_seconds": "30x60",
    "jobmond_collector_up": "1x60",
}
CASES = [
    ({}, None),
    ({"jobmond_up": "1x44 0x5 1x9"}, None),  # a short outage
    ({"jobmond_up": "1x20 0x40"}, "JobmondPollsFail"),
    ({"jobmond_updated_timestamp_seconds": "0x60"}, "JobmondDead"),
    ({"jobmond_updated_timestamp_seconds": "0x60", "jobmond_up": "0x60"}, "JobmondDead"),  # stopped
    (dict.fromkeys(WELL, "1x1 stale"), "JobmondMissing"),
    ({"jobmond_collector_up": "0x60"}, "JobmondCollectorFails"),
    ({"jobmond_rule_alerts": "1x60"}, "JobmondClusterAlert"),
]


def test_each_trouble_fires_its_rule_and_no_other(tmp_path):
    def case(changes, alert):
        series = [
            {"series": f'{name}{{backend="slurm"}}', "values": values}
            for name, values in (WELL | changes).items()
        ]
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "50m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}

    tests = {"rule_files": [str(RULES)], "tests": [case(*pair) for pair in CASES]}
    (tmp_path / "tests.yml").write_text(json.dumps(tests))
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "tests.yml")
