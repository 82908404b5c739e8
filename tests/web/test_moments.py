"""Chromium on states that a real cluster passes through too quickly, or too seldom."""

import time
from urllib.parse import urlencode

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.analysis.judge import Judge
from jobmond.analysis.poll import Poll
from jobmond.analysis.privacy import Privacy
from jobmond.ganglia.records import nodes as node_records
from jobmond.ganglia.records import overview
from jobmond.model import GpuType, Node, Snapshot
from jobmond.polling.poller import Reading
from tests.standins import a_job, backend, encoder
from tests.support import eventually
from tests.web import figures, sites
from tests.web.browser import ESCAPE
from tests.web.canned import NOW, cluster, job, metric, poll
from tests.web.reading import MARKUP, ROWS, cells, column, facts, ids

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def url(frontend, tmp_path):
    (frontend / "jobmond").symlink_to(sites.PLUGIN / "page")
    with sites.web_server(sites.php8(), tmp_path, tmp_path / "php.log") as root:
        yield f"{root}/jobmond/?c=lab&refresh=1"


def sent(jobs, nodes, **settings):
    """What gmetad has after a poll of these."""
    slurm = backend("slurm", **settings)
    polled = Analyst(slurm).analyse(Reading(Snapshot(jobs, nodes), NOW, NOW))
    metrics = encoder(slurm).encode(Privacy(slurm.config).public_view(polled))
    return cluster(head="".join(metric(name, value) for name, value, _ in metrics))


def test_the_figures_of_awkward_jobs_lead_to_just_those(page, gmetad, url):
    types = GpuType("a100", 2, 1), GpuType("v100", 2, 1)
    nodes = [Node("g1", "mixed", 16, 6, 4, 2, queues=("a", "b"), gpu_types=types)]
    nodes += [Node("n1", "down", 8, 0), Node("n10", "down", 8, 0, drained=True)]
    nodes += [Node("n2", "offline", 8, 0, drained=True)]
    runs = {"queue": "a", "cores": 2, "hosts": ("g1",), "gpus": 1}
    waits = {"state": "queued", "queue": "a,b", "cores": 4, "gpus": 1, "submit_time": NOW - 600}
    jobs = [
        a_job(1, **runs, held_gpu_type="a100", account="bio"),
        a_job(2, **runs, held_gpu_type="v100"),
        a_job(3, **runs | {"gpus": 0, "queue": "b"}),
        a_job(4, "suspended", **runs),
        a_job("5_[1-3]", **waits, count=3, gpu_type="v100"),
        a_job(6, **waits, can_never_start=True, gpu_type="v100"),
        a_job("7_[1-9]", **waits | {"submit_time": NOW - 9000}, count=9, reason_class="dependency"),
        a_job(8, **waits | {"state": "held"}),
    ]
    gmetad.clusters = sent(jobs, nodes)
    assert figures.wrong_figures(page, [url, f"{url}&queue=b", f"{url}&account=(none)"])[0] == []
    page.open(url, ROWS)
    assert len(page.texts(".accounts a[href*=none]")) == 3
    page.click(".remark a")
    assert (ids(page), page.texts(".totals")) == (["6"], ["1 job, 4 cores, 1 GPU."])
    page.open(f"{url}&gpu=v100&state=running", ROWS)
    assert ids(page) == ["2"] and cells(page, ".gpus")[1] == ["v100", "1 of 2", "3"]
    gmetad.clusters = sent([a_job(1, **runs), jobs[-1]], nodes)
    eventually(lambda: "may hold another" in "".join(page.texts(".totals")))


def test_one_of_many_nodes_is_found_with_its_whole_reason(page, gmetad, url):
    reason = f"NHC: {MARKUP}; " + "/scratch is not mounted, é " * 30 + "ticket 4711"
    nodes = [Node(f"n{number:03}", "idle", 4, 0) for number in range(700)]
    nodes[654:656] = [
        node._replace(state="down", reason=reason, since=NOW - 7200) for node in nodes[654:656]
    ]
    records = {
        "nodes": node_records.node_chunks(list(map(node_records.node_item, nodes)), [], "", NOW),
        "overview": overview.chunks(Poll("slurm", NOW, NOW, nodes=tuple(nodes))),
    }
    gmetad.clusters = cluster(
        head=poll(nodes_down=2)
        + "".join(
            metric(f"jobmond_slurm_{name}_{number}", chunk)
            for name, chunks in records.items()
            for number, chunk in enumerate(chunks)
        )
    )
    page.open(url, ".tile")
    page.click(".tile.bad")
    assert column(page, "note") == [reason, reason] and not page.texts("img")
    assert column(page, "since")[0].endswith(" (2h)")
    page.click("[data-view=nodes]")
    page.press("/N432")
    assert column(page, "id") == ["n432"] and page.each(".lit", "e.title")[0].startswith("n432: ")


@pytest.mark.parametrize(("weight", "order"), [(16, ["gpu", "cpu"]), (2, ["cpu", "gpu"])])
def test_waste_is_ranked_by_the_sites_weight_of_a_gpu(page, gmetad, url, weight, order):
    slurm, hour = backend("slurm", VERDICT_GPU_WEIGHT=weight), 3600
    ended = {"state": "failed", "measured_seconds": hour, "cpu_seconds": 0}
    unused_gpu = {"gpus": 1, "gpu_seconds": 0, "gpu_measured_seconds": hour}
    jobs = a_job("cpu", cores=5, **ended), a_job("gpu", **ended, **unused_gpu)
    judged = list(map(Judge(slurm.config).judge_ended, jobs))
    gmetad.clusters = sent(judged, [Node("n1", "idle", 4, 0)], VERDICT_GPU_WEIGHT=weight)
    page.open(f"{url}&verdict=any", ROWS)
    assert ids(page) == order
    assert page.texts(".jobs > .note") == [f"Worst first, with a GPU-hour as {weight} core-hours."]


def test_a_column_that_the_privacy_settings_empty_is_left_out(page, gmetad, url):
    def headings(*pairs):
        gmetad.clusters = cluster(head=poll() + "".join(map(job, "12", pairs)))
        page.open(url, ROWS)
        return page.texts(".jobs th")[:3]

    assert headings("name=a owner=user1", "") == ["Job", "Name", "User"]
    assert headings("owner=user1", "owner=user2") == ["Job", "User", "Queue"]
    assert headings("", "") == ["Job", "Queue", "State"]


def test_a_node_lists_only_the_jobs_that_are_on_it(page, gmetad, url):
    jobs = (job(status, "nodes=n1", status) for status in "RSCF")
    gmetad.clusters = cluster(head=poll() + "".join(jobs))
    page.open(f"{url}&node=n1", ROWS)
    assert (ids(page), page.texts(".count")) == (["R", "S"], ["2 of 4 rows"])
    page.open(f"{url}&node=n1&state=failed", ROWS)
    assert ids(page) == ["F"]


def test_each_schedulers_own_ids_work(page, gmetad, url):
    gmetad.clusters = cluster(
        head=poll()
        + job("7[1]", "id=7_1")
        + job("7[]", "id=7_[3-9:2,20%2] count=5", "Q")
        + job("77[5]", "id=77_5")
        + job("12.3")
        + job("12.5-19-2.abc", "id=12.5-19:2 count=8", "Q")
        + job("13.-5-9-.abc", "id=13.[5-9] count=5", "Q")
        + job("24[1]")
        + job("30[]", "count=9", "Q")
    )
    for asked, found in {
        "7_1": "7_1",
        "7[1]": "7_1",
        "7_5": "7_[3-9:2,20%2]",
        "7[]": "7_[3-9:2,20%2]",
        "12.3": "12.3",
        "12.7": "12.5-19:2",
        "13.6": "13.[5-9]",
        "24[1].server": "24[1]",
        "30[4]": "30[]",
        "7_4": "slurm:7_4",
        "12.6": "slurm:12.6",
    }.items():
        page.open(f"{url}&job=slurm:{asked}", ".detail h2")
        assert page.each(".detail h2", "e.firstChild.textContent") == [f"Job {found}"]
    page.open(f"{url}&job=slurm:7&q=7_5", ".detail h2")
    assert set(page.texts(".detail a.job")) == {"7_1", "7_[3-9:2,20%2]"}
    assert ids(page) == ["77_5", "7_[3-9:2,20%2]"]


def test_in_an_outage_a_jobs_state_is_unknown_since_a_stated_time(page, gmetad, url):
    since = f"unknown since {time.strftime('%Y-%m-%d %H:%M', time.localtime(NOW))}"
    gmetad.clusters = cluster(head=poll(up=0) + job(1, "cores=4"))
    page.open(f"{url}&job=slurm:1", ".detail dt")
    assert page.texts(".detail .state") == ["unknown"] and facts(page)["Cores"] == "4"
    assert since in page.texts(".detail .remark")[0]
    gmetad.clusters = cluster(head=metric("jobmond_slurm_up", 1, age=99))  # all else is deleted
    eventually(lambda: page.texts(".status") == ["silent"])
    for text in page.texts(".detail, .trouble"):
        assert since in text and "gmond run" in text and "ended" not in text


def test_in_an_outage_no_empty_list_passes_for_an_answer(page, gmetad, url):
    since = f"unknown since {time.strftime('%Y-%m-%d %H:%M', time.localtime(NOW))}"
    manager = metric(
        "jobmond_workqueue_job_0_submit-9123", f"status=R reported={NOW} id=submit:9123"
    )
    for others in ("", poll("workqueue", managers=1) + manager):
        gmetad.clusters = cluster(head=poll(up=0) + others)
        page.open(f"{url}&job=41&verdict=any", ".empty")
        for text in page.texts(".detail p, .empty"):
            assert since in text and "ended" not in text and "VERDICTS" not in text
    page.click("[data-view=nodes]")
    assert page.texts(".empty") == [f"No nodes are listed. Slurm's nodes are {since}."]
    for name in ("submit:9123", "workqueue:submit:9123"):
        page.open(f"{url}&job={name}", ".detail h2")
        assert page.texts(".detail h2 span") == ["Job submit:9123", "running"]


def test_searches_take_either_case_a_state_and_a_host_list(page, gmetad, url):
    def found(**choices):
        [rows] = figures.visited(page, [f"{url}&{urlencode(choices)}"], figures.ROWS_OF_EVERY_PAGE)
        return [row["id"] for row in rows]

    nodes = [Node(f"ghost00{number}", "idle", 4, 0) for number in range(1, 7)]
    nodes += [Node("r1n2-ib", "offline", 4, 0, drained=True, reason="Bad DIMM")]
    jobs = [a_job(1, name="melt", owner="alice", hosts=("ghost004",))]
    jobs += [a_job(2, owner="Bob"), a_job(3, owner="bob")]
    gmetad.clusters = sent(jobs, nodes)
    page.open(url, ROWS)
    for words in ("Drained", "offline", "bad dimm", "r[1-2]n[1-3]-ib"):
        assert found(view="nodes", q=words) == ["r1n2-ib"]
    assert found(view="nodes", q="Ghost[003-004],ghost006") == ["ghost003", "ghost004", "ghost006"]
    assert found(q="ghost[003-005]") == found(q="Alice") == found(user="Alice") == ["1"]
    assert (found(user="Bob"), found(q="n[1-999999999][1-999999999]")) == (["2"], [])
    gmetad.clusters = sent(jobs, nodes, HIDE_JOB_NAMES=1)
    page.open(f"{url}&q=melt", ".empty")
    assert "This site hides jobs' names, so a search cannot" in page.texts(".empty")[0]


def test_the_scroll_position_and_the_focus_stay_with_a_job(page, gmetad, url):
    def send(numbers):
        gmetad.clusters = cluster(head=poll() + "".join(map(job, numbers)))

    send(range(101, 201))
    page.open(url, ROWS)
    for close in (lambda: page.press(ESCAPE), lambda: page.click(".close")):
        page.run("scrollTo(0, 1200)")
        page.click(f"{ROWS}:nth-child(81) a.job")
        assert page.run("return scrollY") < 300
        close()
        assert (page.run("return scrollY"), page.texts("a.job:focus")) == (1200, ["181"])
    send(range(104, 204))
    eventually(lambda: ids(page)[0] == "104")
    assert (page.run("return scrollY"), page.texts("a.job:focus")) == (1200, ["181"])
    send(range(182, 282))
    eventually(lambda: ids(page)[0] == "182")
    assert not page.texts("a.job:focus")


def test_without_a_history_the_page_says_how_to_get_one(page, url):
    page.open(f"{url}&job=slurm:1", ".detail p")
    assert page.texts(".detail p")[0].startswith("It is not listed; it may have ended.")
    for way in (".detail p a", "[data-view=reports]"):
        page.click(way)
        assert "$conf['jobmond_history']['lab'] = 'unix://" in page.texts(".setup pre")[-1]


def test_the_url_needs_no_last_slash_and_private_clusters_ask_for_a_login(page, frontend, url):
    page.open(url.replace("/?", "?"), ".tile")
    with (frontend / "conf.php").open("a") as conf:
        conf.write(
            "$conf['auth_system'] = 'enabled'; $_SERVER['ganglia_secret'] = 'salt';"
            "GangliaAcl::getInstance()->addPrivateCluster('lab');"
        )
    page.open(url.partition("/?")[0], "a[href$='login.php']")
    assert page.texts(".notice:not([hidden]) a") == ["Log in"]


def test_a_sparse_array_has_a_short_row_and_is_found_without_its_backend(page, gmetad, url):
    tasks = ",".join(map(str, range(101, 600, 7)))
    record = job(
        "7-sparse", f"id=7_[{tasks}] count=72 queue=batch priority=5 places=1/72", status="Q"
    )
    gmetad.clusters = cluster(head=poll(jobs_queued=72) + record)
    page.open(url, ROWS)
    assert page.texts("a.job") == ["7_[101,108,1…1,598]"]
    assert page.each("a.job", "new URL(e.href).searchParams.get('job')") == ["slurm:7-sparse"]
    page.open(f"{url}&job=7_108", ".detail dt")
    assert facts(page)["Place"] == "1 of 72 in batch for the first task, by priority"


def test_a_running_job_has_its_time_left_which_is_never_negative(page, gmetad, url):
    started = f"start_timestamp={NOW - 1800}"
    gmetad.clusters = cluster(
        head=poll()
        + job("1", f"{started} requested_time=2:00:00")
        + job("2", f"{started} requested_time=0:20:00")
        + job("3", started)
        + job("4", f"{started} requested_time=2:00:00 ending=1")
        + job("5", "requested_time=2:00:00", "Q")
    )
    page.open(f"{url}&job=slurm:1", ROWS)
    assert column(page, "left") == ["1h 30m", "0s", *["–"] * 3]  # noqa: RUF001
    assert facts(page)["Time left"] == "1h 30m"
    page.click("th[data-column=left] a")
    assert ids(page)[:2] == ["2", "1"]
    page.open(f"{url}&job=slurm:2", "dt")
    assert facts(page)["Time left"] == "none; it has reached its limit"


def test_a_jobs_hosts_that_are_down_are_named(page, gmetad, url):
    nodes = [Node("n1", "mixed", 4, 1), Node("n2", "down", 4, 1), Node("n3", "offline", 4, 1)]
    jobs = [a_job(1, hosts=("n1", "n2")), a_job(2, hosts=("n3",))]
    jobs.append(a_job(3, "completed", hosts=("n2",)))
    gmetad.clusters = sent(jobs, nodes)
    page.open(f"{url}&job=slurm:1", ROWS)
    assert column(page, "note") == ["n1 n2 n2 is down", "n3", "n2"]
    assert page.texts("p.lost") == ["n2 is down, so the job may be lost, and its use is unknown."]
