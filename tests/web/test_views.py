"""Each view of the demo cluster, held against what the commands say of the same cluster."""

import csv
import json
import re
import time
from collections import Counter
from datetime import datetime, timedelta
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

import pytest

from jobmond.history import file, store
from jobmond.polling.sources.source import Demo
from jobmond.toolkit.runs import from_job
from jobmond.toolkit.terminal import size
from tests.queries import questions
from tests.queries.test_arrays import sweep
from tests.standins import backend, pipeline
from tests.support import eventually, jobmond
from tests.web import figures, sites
from tests.web.browser import ENTER, ESCAPE, direct
from tests.web.reading import ROWS, cells, column, facts, ids, query

pytestmark = [pytest.mark.live, pytest.mark.slow]

# Those in which text is cut, with no tooltip that has it; and those that end outside the window.
UNREADABLE = """(e.scrollWidth > e.clientWidth && e.querySelector('[title]')?.title != e.textContent
    || e.getBoundingClientRect().right
        > e.closest('section, .card').getBoundingClientRect().right + 1)
    && e.outerHTML"""


def told(*words):
    return json.loads(jobmond(*words, "--format=json").stdout)


def of_slurm(*words):
    return told(*words, "--demo", "--backend=slurm")


def test_the_overview_is_what_status_says(site, page):
    status = of_slurm("status")
    page.open(site.page(all="users"), ROWS)

    def expected(part, *keys):
        return [[row["name"], *(f"{row[key]:,}" for key in keys)] for row in status[part]]

    of_queues = expected("queues", "cores_used", "cores_free", "cores_waiting", "jobs_queued")
    for row, room in zip(of_queues, status["rooms"]):
        row[2] += f" ({room['cores_booked']} booked)" * bool(room["cores_booked"])
        row.insert(3, size(room["memory_free_bytes"]))
    assert [row[:6] for row in cells(page, ".queues")] == of_queues
    assert cells(page, ".queues")[0][7] == "user07 31"
    assert cells(page, ".users") == expected("users", "cores_used", "jobs_queued")
    assert cells(page, ".accounts") == expected("accounts", "cores_used", "jobs_queued")[:4]
    assert cells(page, ".gpus")[:2] == [["a100", "24 of 24", "0"], ["h100", "0 of 8", "8"]]
    page.click(".alerts .more")
    alerts = [alert["text"] for alert in of_slurm("alerts")["alerts"]]
    shown = [text.removesuffix(". All that wait there") for text in page.texts(".alert")]
    assert [text[7:] for text in shown if text.startswith("Slurm: ")] == alerts
    page.click(".overview nav a:last-child")
    assert cells(page, ".queues")[0][2] == "–" != of_queues[0][2]  # noqa: RUF001


def test_each_figure_that_is_a_link_leads_to_just_what_it_counts(site, page):
    torque = pipeline(Demo(backend("torque"))).poll()  # of which the history has nothing yet
    with file.writing(str(site.folder / "history.sqlite")) as history, file.transaction(history):
        store.add_runs(history, "torque", [from_job(job) for job in torque.jobs if job.end_time])
    page.open(site.page(), ROWS)
    views = page.each(".tabs a, .overview nav a", "e.href")
    views += [site.page(all="alerts"), site.page(queue="gpu"), site.page(node="cn05")]
    wrong, kinds = figures.wrong_figures(page, [*views, site.page(user="user07")])
    assert not wrong, "\n".join(map(str, wrong))
    assert len(kinds) > 20 and "Node/Failed, last hour" in kinds


def test_the_overview_follows_the_filter_and_says_who_holds_a_queue(site, page):
    held = Counter()
    for job in of_slurm("jobs", "--queue=gpu", "--state=running")["jobs"]:
        held[job["owner"]] += job["cores"]
    [queue] = [queue for queue in of_slurm("status")["queues"] if queue["name"] == "gpu"]
    page.open(site.page(), ROWS)
    row = cells(page, ".queues")[3]
    assert row[6] == f"{queue['top_holder']} {max(held.values())}"
    page.click(".queues td.text a[href*='queue=gpu']")
    assert page.texts(".scope") == ["Only the jobs of queue gpu"]
    assert cells(page, ".queues") == [row]
    page.click(".users .more")
    assert {user: int(cores) for user, cores, _ in cells(page, ".users") if cores != "0"} == held
    assert sum(int(jobs) for _, jobs in cells(page, ".reasons")) == queue["jobs_queued"]


@pytest.mark.parametrize("width", [1280, 1920])
def test_all_is_readable_and_the_running_jobs_are_on_the_first_screen(site, page, width):
    page.resize(width, 650)  # a laptop's 720 or 768, less the browser's own bars
    try:
        page.open(site.page(), ROWS)
        in_sight = page.each(ROWS, "e.getBoundingClientRect().bottom < innerHeight")
        assert set(column(page, "state")[:4]) == {"running"} and all(in_sight[:4])
        views = "", "&state=queued", "&verdict=any", "&view=nodes", "&view=history"
        for choices, part in (*((view, "main") for view in views), ("&job=48265", ".detail")):
            page.open(site.page() + choices, f"{part} .list td")
            assert not any(page.each("td, th", UNREADABLE))
            assert min(page.each(".list th[data-column=note]", "e.offsetWidth")) > 120, choices
            assert page.run("return document.documentElement.scrollWidth") <= width
    finally:
        page.resize(1600, 1000)


def test_a_phone_has_a_job_and_its_reason_on_the_first_screen(site, page):
    shown = "e.offsetWidth && e.getBoundingClientRect().bottom < innerHeight && e.dataset.column"
    page.resize(390, 660)  # 844, less the browser's own bars
    try:
        for choices, wanted in (
            ({"q": "48220"}, {"user", "state", "left"}),
            ({"q": "48220", "verdict": "any"}, {"user", "left"}),
            ({"user": "user07", "state": "queued"}, {"state", "waited"}),
            ({"view": "history"}, {"state", "ended"}),
            ({"view": "nodes"}, {"condition"}),
        ):
            page.open(site.page(**choices), ".list td")
            assert {"id", "note", *wanted} <= set(page.each(".list tr:first-child td", shown))
            assert list(filter(None, page.each(".list td", UNREADABLE))) == []
        page.click("[data-view=jobs]")
        assert not any(page.each(".tile, .alert, .card", "e.offsetWidth"))
        page.click(".on-a-phone")
        assert all(page.each(".tile, .alert, .card", "e.offsetWidth"))
        assert page.run("return document.documentElement.scrollWidth") <= 390
    finally:
        page.resize(1600, 1000)


def test_waste_has_the_worst_first_with_its_figure_and_its_nodes(site, page):
    worst = of_slurm("jobs", "--wasteful")["jobs"]
    page.open(site.page(), ROWS)
    page.click("[data-backend=slurm] a[href*=verdict]")
    assert ids(page) == [job["id"] for job in worst] != sorted(ids(page))
    for name, key in (("idle", "wasted_core_hours"), ("idle_gpu", "wasted_gpu_hours")):
        shown = [float(cell) for cell in column(page, name) if cell[0].isdigit()]
        hours = [job["details"][key] for job in worst if key in job["details"]]
        assert shown == pytest.approx(hours, rel=0.05, abs=0.1) and shown
    assert "cn11 cn12 cn13 unused node: 2 of 3 nodes idle" in column(page, "note")


def test_waste_has_a_menu_of_verdicts_and_takes_a_list_of_them(site, page):
    page.open(site.page(verdict="any", backend="slurm"), ROWS)
    everything = ids(page)
    page.click("select[name=verdict] option[value=idle]")
    assert (ids(page), query(page)["verdict"]) == (["48218"], "idle")  # and not idle_gpu
    page.click("select[name=verdict] option[value=any]")
    assert ids(page) == everything
    page.open(site.page(verdict="idle,pinned"), ROWS)
    assert ids(page) == ["48218", "48223"]


def test_each_waiting_job_has_the_commands_place_and_estimate(site, page):
    page.open(site.page(backend="slurm", state="queued", sort="place"), ROWS)
    titles = page.each("td[data-column=place] span", "e.title")
    shown = dict(zip(ids(page), zip(titles, column(page, "estimate"))))
    jobs = of_slurm("jobs", *list(shown)[::2])["jobs"]
    jobs = [job for job in jobs if job["state"] == "queued"]  # without a requeued job's first run
    for job in filter(lambda job: job["outlook"]["places"], jobs):
        places = (
            "{place} of {out_of} in {queue}".format(**place) for place in job["outlook"]["places"]
        )
        place, estimate = shown[job["id"]]
        assert place == "; ".join(places) + " for the first task" * (job["count"] > 1)
        assert estimate[0].isdigit() == bool(job["estimated_start"])
    assert len(jobs) > 30 and column(page, "place")[0] == "1st"
    page.open(site.page(job="slurm:48259"), "dt")
    assert facts(page)["Place"] == f"{shown['48259'][0]}, by priority"
    assert facts(page)["Will start"].endswith(", by the scheduler's estimate")


def test_a_waiting_job_has_the_commands_cause_and_advice(site, page):
    listed = [job for job in of_slurm("jobs")["jobs"] if job["state"] in ("queued", "held")]
    kinds = {
        (job["reason"], job["can_never_start"], job["short_of"], job["count"]): job["id"]
        for job in listed
    }
    jobs = of_slurm("jobs", *kinds.values())["jobs"]
    for job in jobs:
        page.open(site.page(job=f"slurm:{job['id']}"), ".outlook")
        assert page.texts(".outlook p") == [job["outlook"]["why"], job["outlook"]["advice"]]
        assert facts(page).get("Short of") == job["short_of"]
        assert ("Limit" in facts(page)) == bool(job["limit_name"])
        if job["state"] == "queued" and not job["outlook"]["places"]:
            assert facts(page)["Place"] == job["outlook"]["why_no_place"]
    assert any(job["short_of"] for job in jobs) and any(job["limit_name"] for job in jobs)
    assert len(jobs) > 4 and any("scontrol" in job["outlook"]["advice"] for job in jobs)


def test_what_could_start_now_is_what_status_says(site, page):
    page.open(site.page(view="nodes", backend="slurm"), ".openings")
    openings = of_slurm("status")["openings"]
    assert len(cells(page, ".openings")) == len(openings) > 1
    for (queue, nodes, each, _), opening in zip(cells(page, ".openings"), openings):
        assert (queue, int(nodes)) == (opening["queue"], opening["nodes"])
        assert each.startswith(f"{opening['cores']} cores, {size(opening['memory_bytes'])}")
    assert any(note.startswith("reserved from ") for note in column(page, "note"))


def test_the_nodes_that_need_somebody_come_first(site, page):
    page.open(site.page(), ROWS)
    page.click(".alert.critical")
    assert cells(page, ".of-nodes") == [
        ["cn64", "idle", "0 of 32", "0 of 4", "128 GiB", "8 of 8", "", "", "black hole", ""]
    ]
    page.open(site.page(view="nodes", backend="slurm", state="out"), ".of-nodes")
    assert column(page, "note") == ["keeps going out Not responding", "bad DIMM"]
    assert column(page, "since")[1].endswith(" (3d 8h)")
    page.click("[data-view=nodes]")
    assert column(page, "id")[:7] == ["cn64", "cn33", "old09", "cn22", "old06", "cn20", "cn58"]
    page.click("a[href*=strays]")
    assert cells(page, ".strays")[0] == ["cn20", "python3", "user03", "3", "2d 4h", "job 7702"]
    assert page.texts(".node.lit.suspect") == ["cn20"]


@pytest.mark.parametrize(
    ("state", "nodes"),
    [("gpu_missing", ["cn58"]), ("flapping", ["cn33"]), ("out", ["old06"])],
)
def test_an_alert_leads_to_its_nodes(site, page, state, nodes):
    page.open(site.page(all="alerts"), ROWS)
    page.click(f"a.alert[href*='state={state}']")
    assert column(page, "id") == nodes


def test_the_page_says_by_when_a_node_is_empty_and_what_is_in_the_way(site, page):
    page.open(site.page(view="nodes", backend="slurm", q="cn07"), ".of-nodes")
    [node] = [node for node in of_slurm("nodes")["nodes"] if node["name"] == "cn07"]
    [shown] = column(page, "empty")
    # The demo's times move with the clock, and the page's poll is a little older.
    assert -900 < datetime.fromisoformat(shown).timestamp() - node["empty_by"] <= 0
    answer = told("jobs", "--demo", "--backend=slurm", "--running-at=+50h")
    then = datetime.fromtimestamp(answer["running_at"]).strftime("%Y-%m-%dT%H:%M")
    page.open(site.page(backend="slurm", running_at=then), ROWS)
    assert sorted(ids(page)) == [job["id"] for job in answer["jobs"]]
    assert page.each("input[name=running_at]", "e.value") == [then]


def test_a_search_leads_to_a_post_mortem_and_to_graphs_of_the_run(site, page):
    words = ["--history", site.folder / "history.sqlite", "--since=200d"]
    runs = told("jobs", *words, "--user=user03", "--state=completed", "--host=cn12")["jobs"]
    page.open(site.page(view="history", state="completed", node="cn12"), ROWS)
    page.click("input[name=user]")
    page.press("user03" + ENTER)
    latest = [run["end_time"] for run in reversed(runs)][:100]
    eventually(lambda: page.each(".jobs a.job", "+e.href.match(/run=(\\d+)/)[1]") == latest)
    page.click("a.job")
    assert page.wait(".post-mortem b") == ["It completed normally."]
    (graph, *_) = page.each("figure img[src*=cn12]", "e.src")
    asked = dict(parse_qsl(urlsplit(graph).query))
    assert (int(asked["cs"]), int(asked["ce"])) == (runs[-1]["start_time"], runs[-1]["end_time"])
    assert "/home/" not in page.texts("body")[0]
    page.press(ESCAPE)
    assert page.texts("a.job:focus") == [runs[-1]["id"]] and "run" not in query(page)


def test_times_and_dates_are_in_the_zone_of_the_graphs_which_the_page_names(site, page):
    words = ["--history", site.folder / "history.sqlite", "--since=9d", "--host=cn01"]
    runs = [run for run in told("jobs", *words)["jobs"] if run["end_time"]]
    run = runs[len(runs) // 2]
    zone = {"timezoneId": "America/Los_Angeles"}
    page.call("/goog/cdp/execute", cmd="Emulation.setTimezoneOverride", params=zone)
    try:
        page.open(site.page(job=f"slurm:{run['id']}", run=run["end_time"]), "dt")
        assert facts(page)["Ended"] == f"{datetime.fromtimestamp(run['end_time']):%F %R}"
        page.open(f"{site.url}/?c=lab&tz=Pacific/Auckland")  # as the frontend's menu does
        ended = datetime.fromtimestamp(run["end_time"], ZoneInfo("Pacific/Auckland"))
        day = {"since": ended.date(), "until": ended.date() + timedelta(1)}
        page.open(site.page(view="history", node="cn01", tasks="all", **day), ROWS)
        assert page.texts(".zone") == ["Times: Pacific/Auckland"]
        times = [datetime.fromtimestamp(run["end_time"], ended.tzinfo) for run in runs]
        expected = {f"{time:%F %R}" for time in times if time.date() == ended.date()}
        assert set(column(page, "ended")) == expected
    finally:
        page.call(
            "/goog/cdp/execute", cmd="Emulation.setTimezoneOverride", params={"timezoneId": ""}
        )
        page.call("/cookie", "DELETE")


def test_a_node_failure_is_found_blames_nobody_and_shows_below_its_waiting_job(site, page):
    page.open(site.page(view="history", state="node_failure"), ROWS)
    assert set(column(page, "state")) == {"node failure"} and not page.texts(".jobs .verdict")
    page.click("a.job")
    assert "not the fault of the job or its owner" in page.wait(".post-mortem b")[0]
    [waiting] = [job["id"] for job in of_slurm("jobs")["jobs"] if job["restarts"]]
    page.open(site.page(job=f"slurm:{waiting}"), ".detail h3")
    assert page.wait(".detail tbody .state") == ["node failure"]


def test_the_history_takes_a_name_in_either_case_and_the_cross_clears_its_search(site, page):
    page.open(site.page(view="history", user="User03", queue="BATCH", q="no-such"), ".empty")
    page.wait(".jobs:not([aria-busy])")
    page.click("input[name=q]")
    [[x, y]] = page.each("input[name=q]", "(({right, y}) => [right, y])(e.getBoundingClientRect())")
    page.click_at(x - 16, y + 12)
    page.wait(ROWS)
    assert "q" not in query(page) and set(column(page, "user")) == {"user03"}


def test_the_history_is_searched_by_verdict(site, page):
    words = ["--history", site.folder / "history.sqlite", "--since=3d", "--verdict=serial"]
    runs = [run["id"] for run in told("jobs", *words)["jobs"] if run["end_time"]]
    page.open(site.page(view="history", since="3d", tasks="all"), ROWS)
    page.click("select[name=verdict] option[value=serial]")
    eventually(lambda: sorted(ids(page)) == sorted(runs) != [])
    page.click(".chips .button:last-child")
    assert query(page)["view"] == "history" and "verdict" not in query(page)
    for view in ("history", ""):
        page.open(site.page(view=view, verdict="lazy"), ".empty")
        eventually(lambda: "There is no verdict 'lazy'; choose from" in page.texts(".empty")[0])


def test_a_running_and_an_ended_job_have_charts_of_their_own_use(site, page):
    words = ["jobs", "--history", site.folder / "history.sqlite"]
    runs = told(*words, "--since=3d", "--queue=gpu")["jobs"]
    for state in ("running", "completed"):
        job_id = [run["id"] for run in runs if run["state"] == state and run["gpu_seconds"]][-1]
        [job] = told(*words, job_id, "--since=3d")["jobs"]
        page.open(site.page(job=f"slurm:{job_id}"), ".plot")
        assert page.texts(".profile b") == ["Busy cores", "Memory", "Busy GPUs"]
        heights = page.each(
            ".profile > :first-child .plot > span > *", "parseFloat(e.style.height)"
        )
        cores = [busy for busy in job["profile"]["cores_busy"] if busy is not None]
        assert heights == pytest.approx([100 * busy / job["cores"] for busy in cores], abs=0.1)
        assert page.each(".plot .request", "e.style.bottom") == ["100%"] * 3
        assert bool(page.texts(".post-mortem")) == (state == "completed")


def test_a_report_has_its_chart_and_its_csv(site, page):
    report = told("report", "--history", site.folder / "history.sqlite", "--month=last")
    page.open(site.page(view="reports"), "iframe")
    page.click("a[href$='month=last']")
    with page.in_frame():
        assert page.wait(".tiles b")[0] == f"{report['total']['jobs']:,}"
        assert re.fullmatch(r"Cluster use, \w+ \d+", page.texts("h1")[0])
        assert len(page.texts("svg rect.busy")) >= 28
    table = csv.DictReader(sites.get(page.each("a.csv", "e.href")[0])[1].decode().splitlines())
    hours = [(row["name"], row["core_hours"]) for row in report["rows"]]
    assert [(row["name"], float(row["core_hours"])) for row in table] == hours


def test_a_report_takes_filters_and_two_groupings(site, page):
    flags = "--month=last", "--by=account,size", "--queue=batch"
    report = told("report", "--history", site.folder / "history.sqlite", *flags)
    page.open(site.page(view="reports", month="last"), "iframe")
    page.click("select[name=by] [value=account]")
    page.click("select[name=then] [value=size]")
    page.click("input[name=queue]")
    page.press(f"batch{ENTER}")
    with page.in_frame():
        assert page.wait(".tiles b")[0] == f"{report['total']['jobs']:,}"
        assert page.texts("h2")[1] == "By account and size in cores"
    with direct.open(page.each("a.csv", "e.href")[0]) as download:
        month = time.strftime("%B-%Y", time.localtime(report["since"]))
        name = f"jobmond-report-{month}-by-account-size-filtered.csv"
        assert download.headers.get_filename() == name
        assert len(download.readlines()) == 1 + len(report["rows"])
    page.click("a[href*='one_page=1']")
    with page.in_frame():
        assert len(page.wait(".column")) == 12
        assert page.texts(".lead")[0].startswith("Only jobs in the queue batch.")


def test_a_busy_history_says_so_and_is_asked_again(site, page):
    busy = "The history is busy; try again in a moment."
    with questions.stuck(site.folder / "history.sqlite", 3) as (first, *_):
        page.open(site.page(view="reports"), "iframe")
        with page.in_frame():
            assert page.wait("p") == [f"{busy} Try again"]
        status, text = sites.get(page.each("a.csv", "e.href")[0])
        assert status == 429 and f">{busy} <a" in text.decode()
        page.open(site.page(view="history", refresh=1), ".empty")
        eventually(lambda: page.texts(".empty") == [busy])
        first.kill()
        page.wait(ROWS)


def test_an_ended_array_is_one_row_that_opens_its_summary(site, page):
    with file.writing(str(site.folder / "history.sqlite")) as history, file.transaction(history):
        store.add_runs(history, "slurm", sweep("999000_{}"))
    page.open(site.page(view="history", q="999000"), ROWS)
    assert column(page, "note") == ["8 completed, 3 failed, 1 timeout"]
    page.click("a.job")
    assert "--array=3-5,9" in page.wait(".detail code")
    assert facts(page)["Ran"].startswith("1h 15m to 4h, median 2h 30m, in 12 tasks")
    page.click(".detail a[href*='tasks=all']")
    eventually(lambda: len(page.texts(".jobs a.job")) == 13)
