"""Makes docs/images/*.png from the demo cluster, in the real frontend. Needs pngquant.

    PHP74=/path/to/php PYTHONPATH=plugins python -m tests.web.screenshots [NAME...]

The demo has no past, and its nodes are no Ganglia hosts. So a few nodes are spoofed, and each graph
is given a past in which its present value held.
"""

import json
import subprocess
import sys
import time

from tests.support import JOBMOND, ROOT, dry_run, eventually, jobmond
from tests.web import sites
from tests.web.browser import chromium

PAST_SECONDS, STEP = 5 * 86_400, 120
LOADS = {"cn11": 30.7, "cn12": 0.1, "cn13": 0.1}  # of the demo's job with unused nodes


def give_a_past(rrd):
    printed = subprocess.check_output(["rrdtool", "lastupdate", rrd], text=True).splitlines()
    sources, values = printed[0].split(), printed[-1].split()[1:]
    end = int(time.time()) + STEP
    layout = [f"DS:{name}:GAUGE:{2 * STEP}:U:U" for name in sources] + [
        "RRA:AVERAGE:0.5:1:1000",
        "RRA:AVERAGE:0.5:10:400",
    ]
    start = ["--start", str(end - PAST_SECONDS - 1), "--step", str(STEP)]
    fresh = rrd.with_suffix(".new")  # gmetad goes on writing to the old one
    subprocess.run(["rrdtool", "create", fresh, *start, *layout], check=True)
    rows = [":".join([str(at), *values]) for at in range(end - PAST_SECONDS, end + 1, STEP)]
    subprocess.run(["rrdtool", "update", fresh, *rows], check=True)
    fresh.replace(rrd)


def last_of_its_kind(history):
    """The latest completed run of the job with unused nodes that got a verdict."""
    words = ["jobs", "--history", history, "--since=3d", "--state=completed", "--wasteful"]
    runs = json.loads(jobmond(*words, "--format=json").stdout)["jobs"]
    return max(
        (run for run in runs if run["name"] == "openfoam-mesh"), key=lambda run: run["end_time"]
    )


def main():
    jobs = dry_run("--demo")["jobs"]
    (wasteful,) = [job["id"] for job in jobs if job["name"] == "openfoam-mesh"]
    with sites.site(STEP="2") as site, chromium() as browser:

        def shoot(name, url, until, height, width=1500):
            if name not in (sys.argv[1:] or [name]):
                return
            browser.resize(width, height)
            browser.open(url, until)
            eventually(lambda: all(browser.each("img", "e.complete")), 60)
            small = subprocess.check_output(["pngquant", "--nofs", "-"], input=browser.screenshot())
            (ROOT / "docs" / "images" / f"{name}.png").write_bytes(small)

        sites.make_up_history(site.folder / "history")
        ended = last_of_its_kind(site.folder / "history")
        loads = {**dict(zip(ended["hosts"], LOADS.values())), **LOADS}
        for host, load in loads.items():
            site.send(host, {"load_one": load, "cpu_num": 32, "proc_run": round(load)})
        site.use_history([*JOBMOND, "web-query", "--history", site.folder / "history"])
        site.send_once("--demo")
        site.send("head", sites.rates("slurm"))
        site.enable()
        eventually(lambda: site.job_count() == len(jobs))
        site.enable()
        shoot("jobs-page", site.page(), "a.job", 830)
        time.sleep(5)  # for gmetad to write the sums
        for rrd in (site.folder / "rrds" / "lab").glob("*/*.rrd"):
            if rrd.parent.name in loads or rrd.name.startswith("jobmond_"):
                give_a_past(rrd)
        shoot("job-detail", site.page(job=f"slurm:{wasteful}"), "figure", 830)
        search = site.page(view="history", q="openfoam", job=f"slurm:{ended['id']}")
        shoot("history", search, "main:has(figure) a.job", 830)
        shoot("dashboard", f"{site.url}/?tab=v&vn=jobmond-lab", "img[src*=queue_use]", 1905, 1790)


if __name__ == "__main__":
    main()
