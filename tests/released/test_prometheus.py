"""What dashboards and rules ask Prometheus for."""

import re
import runpy

from tests.prometheus.reading import labels, values
from tests.released import frozen, golden
from tests.released.releases import FOLDER
from tests.support import ROOT

# Their values are jobmond's words. Those of the others are a site's names.
OUR_WORDS = ("state", "reason", "outcome", "level", "collector")


def test_names_types_labels_and_alerts_stay(request):
    families = runpy.run_path(str(ROOT / "scripts/references.py"))["prometheus_families"]()
    pinned = {family.name: {"type": family.type, "labels": family.labels} for family in families}
    assert len(pinned) == len(families)
    for series in values(frozen.output("--dry-run", "--demo", "--format", "prometheus")):
        for label, word in labels(series).items():
            if label in OUR_WORDS and "rule" not in labels(series):
                pinned[series.partition("{")[0]].setdefault(label, {})[word] = True
    alerts = re.findall(r"- alert: (\w+)", (ROOT / "conf/prometheus-rules.yml").read_text())
    pinned["alerts"] = dict.fromkeys(alerts, True)
    refresh = request.config.getoption("--refresh-golden")
    golden.check(FOLDER / "prometheus.json", pinned, refresh, takes_additions=True)
