"""How fast the jobs page is with 10,000 jobs on 1,000 nodes, and how much memory its PHP takes;
and how fast it searches a history of a million runs.

    PHP74=/path/to/php python tests/bench/web_page.py [HISTORY]

The real jobmond sends a made-up Slurm listing to a real gmond and gmetad on loopback. Chromium
loads the page from PHP's own web server, which has the default 128 MB. Exits 1 if over budget.
HISTORY is a file that tests/bench/history.py has made; without it, one is made.
"""

import statistics
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "plugins")]

from jobmond.model import Job, Node  # noqa: E402
from tests.bench import history  # noqa: E402
from tests.support import JOBMOND, eventually  # noqa: E402
from tests.web import sites  # noqa: E402
from tests.web.browser import chromium  # noqa: E402

JOBS, RUNNING, NODES, RUNS = 10_000, 4_000, 1_000, 7
MILLION = 10**6
BUDGET_SECONDS = 2
# Each gives the milliseconds until the frame after the page has changed.
PAINTED = "requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)))"
LOAD = f"""const [done] = arguments, start = 0;
    const wait = () => document.querySelector('a.job') ? {PAINTED} : setTimeout(wait, 5);
    wait();"""
SORT = f"""const [done] = arguments, start = performance.now();
    document.querySelector('th a[href$=name]').click(); {PAINTED}"""
SEARCH = f"""const [done] = arguments, start = performance.now();
    const field = document.querySelector('input');
    field.value = 'user1'; field.dispatchEvent(new Event('input', {{bubbles: true}})); {PAINTED}"""
# From Enter in the history's search. All but the first have to read every run.
HISTORY_SEARCHES = {
    "a user's latest": ("user", "user7"),
    "the oldest run's name": ("q", next(history.runs(MILLION))["name"]),
    "a node": ("node", "n9999"),
}
ASK = f"""const [name, text, done] = arguments, start = performance.now();
    const field = document.querySelector(`[name=${{name}}]`);
    field.value = text; field.dispatchEvent(new Event('change', {{bubbles: true}}));
    const wait = () => document.querySelector('[aria-busy]') ? setTimeout(wait, 5) : {PAINTED};
    wait();"""


def made_up_job(number, now):
    runs = number < RUNNING
    return Job(
        id=str(1_000_000 + number),
        state="running" if runs else "queued",
        name=f"simulation-{number * 7919 % JOBS}",
        owner=f"user{number % 200}",
        queue=f"queue{number % 8}",
        account=f"project{number % 40}",
        qos="normal",
        priority=number,
        nodes=1,
        cores=8,
        memory_bytes=16 << 30,
        time_limit_seconds=86_400,
        submit_time=now - 20_000 - number,
        start_time=now - number if runs else None,
        hosts=(f"node{number % NODES:04}",) if runs else (),
        reason_class="unstated" if runs else "priority",
    )


def search(site, browser, field, text):
    browser.open(site.page(view="history", refresh=3600), "a.job")
    milliseconds = browser.call("/execute/async", script=ASK, args=[field, text])
    found = browser.texts("a.job")
    assert {"user": len(found) == 100, "q": found[-1:] == ["1000"], "node": not found}[field]
    assert found or browser.texts(".empty") == ["No ended job matches."]
    return milliseconds / 1000


def main():
    jobs = [made_up_job(number, int(time.time())) for number in range(JOBS)]
    nodes = [Node(f"node{number:04}", "allocated", 32, 32) for number in range(NODES)]
    with sites.site(STEP="15") as site, chromium() as browser:
        with (site.folder / "etc" / "conf.php").open("a") as conf:
            peak = f"file_put_contents('{site.folder}/peak', memory_get_peak_usage())"
            conf.write(f"register_shutdown_function(fn () => {peak});\n")
        past = (
            sys.argv[1] if sys.argv[1:] else history.imported(site.folder, history.sacct, MILLION)
        )
        site.use_history([*JOBMOND, "web-query", "--history", past])
        site.send_slurm(jobs, nodes, SEND_RATE=2000)
        site.enable()
        eventually(lambda: site.job_count() == JOBS, 60)
        seconds = {"load": [], "sort": [], "search": []}
        for _ in range(RUNS):
            browser.call("/goog/cdp/execute", cmd="Network.clearBrowserCache", params={})
            browser.call("/url", url=site.page())
            for name, script in zip(seconds, (LOAD, SORT, SEARCH)):
                seconds[name].append(browser.call("/execute/async", script=script, args=[]) / 1000)
            assert f" of {JOBS:,} rows, page 1 of " in browser.texts(".count")[0]
        for name, (field, text) in HISTORY_SEARCHES.items():
            seconds[f"history, {name}"] = [search(site, browser, field, text) for _ in range(RUNS)]
        for name, runs in seconds.items():
            print(f"{name}: median {statistics.median(runs):.2f} s, slowest {max(runs):.2f} s")
        size = len(sites.get(f"{site.url}/jobmond/data.php?c=lab")[1])
        peak_bytes = int(eventually((site.folder / "peak").read_text))
        print(f"PHP's peak: {peak_bytes >> 20} MB; JSON: {size / 2**20:.1f} MB")
    return int(max(map(max, seconds.values())) > BUDGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
