import json

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond.polling.poller import Reading
from jobmond.toolkit.measures import flattened
from tests.standins import backend, encoder, read
from tests.support import FIXTURES, public_sample

DEBIAN, NEWER = FIXTURES / "workqueue/debian-9.9", FIXTURES / "workqueue/ndcctools-7.16.4"
NOW = 2_000_000_000


def manager(port=1, **fields):
    usual = {"type": "wq_master", "name": "head", "lastheardfrom": NOW, "starttime": 5}
    return {**usual, "port": port, "project": f"p{port}", **fields}


def catalog(*records):
    return [Answer("json", ("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n").encode())]


def figures(snapshot):
    return {flattened(measure).name: value for measure, value in snapshot.figures.items()}


def live(*records, **settings):
    return figures(backend("workqueue", **settings).read(catalog(*records), NOW))


@pytest.mark.parametrize("name", ["catalog-query.json", "catalog-detail-wq.html", "wq-queue.json"])
def test_every_form_gives_the_same_manager(name):
    snapshot = read(DEBIAN / name)
    [job], totals = snapshot.jobs, figures(snapshot)
    assert (job.name, job.owner, job.start_time, job.cores) == ("labproject", "root", 1798196374, 2)
    assert [totals[f"tasks_{key}"] for key in ("succeeded", "running", "waiting")] == [2, 2, 3]
    assert (totals["workers"], totals["memory_used_bytes"]) == (1, 200 << 20)
    assert [category[:5] for category in job.categories] == [
        ("processing", 1, 2, 2, 0),
        ("merge", 2, 0, 0, 0),
    ]


def test_taskvine_lean_updates_and_factories():
    snapshot = read(NEWER / "catalog-query.json")
    jobs = {job.name: job for job in snapshot.jobs}
    assert jobs.keys() == {"labproject", "vineproject", "leanproject", "retryproject"}
    lean = dict(jobs["leanproject"].details)
    assert (
        lean["tasks_waiting"] == 38
        and "tasks_failed" not in lean
        and jobs["leanproject"].cores is None
    )
    assert jobs["vineproject"].categories[0][5:] == ("~1", "~100", "~50", "~0")
    assert (figures(snapshot)["tasks_waiting"], figures(snapshot)["managers_partial"]) == (44, 1)


def test_odd_records_cost_a_field_at_most():
    snapshot = read(DEBIAN / "catalog-handwritten-records.txt")
    jobs = {job.id.partition(":")[2]: job for job in snapshot.jobs}
    assert (len(jobs), jobs["1"].name, jobs["3"].name) == (5, "café", 'a<b>"c\nd')
    assert jobs["3"].problem == "of the wrong type: tasks_running"
    assert (figures(snapshot)["tasks_running"], figures(snapshot)["workers"]) == (7, None)


def test_the_catalogs_own_time_wins_over_a_posted_one():
    text = f'[\n{{"lastheardfrom":{NOW},"type":"wq_master","port":1,"lastheardfrom":5}}\n]'
    assert len(backend("workqueue").read([Answer("json", text.encode())], NOW).jobs) == 1


@pytest.mark.parametrize("value", [None, True, -1, 2**63 - 1, 1e300, "many", [1], {"a": 1}])
def test_any_field_may_hold_anything(value):
    good = json.loads((DEBIAN / "catalog-query.json").read_text())[0]
    for key in good.keys() - {"type", "lastheardfrom"}:
        odd = {**good, "lastheardfrom": NOW, key: value}
        totals = live(odd, manager(tasks_running=5))
        assert totals["tasks_running"] == (5 if key == "tasks_running" else 7)


@pytest.mark.parametrize(
    "line", ['{"type":"wq_master","x":' + "[" * 100_000, '{"type":oops}', "7"], ids=len
)
def test_a_spoilt_line_costs_that_record(line):
    text = f"[\n{json.dumps(manager(1))},\n{line},\n{json.dumps(manager(2))}\n]\n"
    snapshot = read(text)
    assert (len(snapshot.jobs), snapshot.skipped) == (2, 1)


def test_a_foreman_is_counted_once():
    parent = manager(9123, tasks_waiting=5, tasks_running=10)
    foreman = manager(9200, tasks_waiting=4, tasks_running=6, my_manager="head:9123")
    both = live(parent, foreman)
    assert both["tasks_waiting"] + both["tasks_running"] == 15
    assert live(foreman)["tasks_running"] == 6


def test_successes_are_not_attempts():
    totals = live(
        manager(
            tasks_submitted=10,
            tasks_done=12,
            tasks_exhausted_attempts=2,
            tasks_failed=1,
            tasks_waiting=0,
            tasks_on_workers=0,
        )
    )
    assert (totals["tasks_succeeded"], totals["tasks_failed"], totals["task_attempts"]) == (
        9,
        1,
        12,
    )
    assert totals["task_success_percent"] == 75


def test_old_field_names():
    old = manager(total_bytes_sent=7, total_tasks_complete=3, **{"workers-blacklisted": "a b"})
    details = dict(read(json.dumps([old])).jobs[0].details)
    assert details == {"task_attempts": 3, "bytes_sent": 7, "workers_blocked": ("a", "b")}


def test_a_stale_record_is_dropped_only_from_a_live_poll():
    stale = manager(lastheardfrom=NOW - 301, tasks_running=4)
    assert live(stale)["tasks_running"] == 0
    assert figures(read(json.dumps([stale])))["tasks_running"] == 4


def test_filters_and_listed_graphs():
    tasks = [{"category": "merge", "tasks_running": 2}, {"category": "other", "tasks_running": 9}]
    records = (
        manager(1, owner="a", tasks_running=1, categories=tasks),
        manager(2, owner="b", tasks_running=2),
        manager(31, owner="a", tasks_running=4),
    )
    assert live(*records, WORKQUEUE_OWNERS="a")["tasks_running"] == 5
    assert live(*records, WORKQUEUE_PROJECTS="p2, p3*")["tasks_running"] == 6
    totals = live(*records, WORKQUEUE_GRAPH_PROJECTS="p2", WORKQUEUE_GRAPH_CATEGORIES="merge")
    assert (totals["project_p2_tasks_running"], totals["category_merge_tasks_running"]) == (2, 2)
    assert not any("p1" in name or "other" in name for name in totals)


def test_rates_do_not_spike_when_a_manager_comes_restarts_or_leaves():
    reader = backend("workqueue")

    def rate(seconds, *records):
        heard = [{**record, "lastheardfrom": NOW + seconds} for record in records]
        return figures(reader.read(catalog(*heard), NOW + seconds))["bytes_sent_per_second"]

    assert rate(0, manager(1, bytes_sent=10**9)) is None
    assert rate(60, manager(1, bytes_sent=10**9 + 600), manager(2, bytes_sent=10**12)) == 10
    assert rate(60, manager(1, bytes_sent=10**9 + 600), manager(2, bytes_sent=10**12)) == 10
    assert (
        rate(120, manager(1, bytes_sent=10**10, starttime=99), manager(2, bytes_sent=10**12 + 60))
        == 1
    )
    assert rate(180, manager(1, bytes_sent=10**10 + 120, starttime=99)) == 2
    assert rate(240) == 0


def test_a_table_with_bars():
    rows = {
        "Key": "Value",
        "---": "---",
        "type": "wq_master",
        "project": "007",
        "tasks_waiting": "3",
        "workers_blocked": '["a|b"]',
    }
    text = "".join(f"| {key} | {value} |\n" for key, value in rows.items())
    [job] = read(text).jobs
    assert (job.name, dict(job.details)) == (
        "007",
        {"tasks_waiting": 3, "workers_blocked": ("a|b",)},
    )
    with pytest.raises(ReadError, match="cut off"):
        read(text[:-5])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((DEBIAN / "catalog-query.json").read_bytes()[:-100], "cut off"),
        ((DEBIAN / "catalog-detail-wq.html").read_bytes()[:3000], "no job in it|cut off"),
        ((DEBIAN / "catalog-unknown-path.http").read_bytes(), "web page"),
        ((DEBIAN / "wq-categories.json").read_bytes(), "no job or node listing"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_what_is_refused(data, cause):
    with pytest.raises(ReadError, match=cause):
        read(data)


def test_the_public_record():
    snapshot = read(public_sample("workqueue/catalog-detail-table.txt"))
    totals = figures(snapshot)
    assert (totals["tasks_running"], totals["workers"], totals["workers_idle"]) == (8, 55, 47)
    assert (totals["cores_used"], totals["cores_total"]) == (8, 220)
    assert (totals["tasks_succeeded"], totals["task_attempts"]) == (7181, 8305)
    assert totals["exhausted_time_percent"] == 12.3
    assert len(dict(snapshot.jobs[0].details)["workers_blocked"]) == 3


def test_managers_that_name_each_other_both_count():
    pair = [manager(port, tasks_running=port, my_manager=f"head:{3 - port}") for port in (1, 2)]
    assert (live(*pair)["managers"], live(*pair)["tasks_running"]) == (2, 3)


def test_one_managers_lists_leave_room_for_the_others():
    categories = [{"category": f"kind{n}", "tasks_running": int(n == 9000)} for n in range(14_000)]
    greedy = manager(1, categories=categories, workers_blocked=[f"w{n}" for n in range(14_000)])
    queue = backend("workqueue")
    snapshot = queue.read(catalog(greedy, *map(manager, range(2, 21))), NOW)
    metrics = encoder(queue, cap=50).encode(Analyst(queue).analyse(Reading(snapshot, NOW, NOW)))
    values = {metric.name: metric.value for metric in metrics}
    assert values["jobmond_workqueue_records_omitted"] == 0
    text = " ".join(map(str, values.values()))
    for pair in ("categories_omitted=13900", "workers_blocked_omitted=13900", "=kind9000,,1;"):
        assert pair in text


def test_a_foremans_workers_count_in_its_place():
    parent = manager(9123, workers=2, workers_busy=2, workers_idle=0)
    foreman = manager(
        9200,
        workers=100,
        workers_busy=60,
        workers_idle=40,
        tasks_running=60,
        my_manager="head:9123",
    )
    totals = live(parent, foreman)
    assert [totals[f"workers{kind}"] for kind in ("", "_busy", "_idle")] == [101, 61, 40]


def test_a_port_in_common_does_not_make_a_parent():
    foremen = [
        manager(9123, name=name, my_manager="192.0.2.9:9123", tasks_running=50) for name in "ab"
    ]
    stranger = manager(9123, tasks_running=1, network_interfaces=[{"host": "192.0.2.7"}])
    assert live(*foremen, stranger)["tasks_running"] == 101
    assert live(*foremen, {**stranger, "address": "192.0.2.9"})["tasks_running"] == 1


def test_taskvine_that_counts_retries_as_failures():
    counts = {"tasks_done": 141, "tasks_failed": 41, "tasks_successful": 100, "tasks_waiting": 0}
    record = manager(
        tasks_submitted=101, tasks_on_workers=0, categories=[{"category": "a", **counts}], **counts
    )
    totals = live(record, WORKQUEUE_GRAPH_CATEGORIES="a")
    assert (totals["tasks_succeeded"], totals["tasks_failed"], totals["task_attempts"]) == (
        100,
        1,
        141,
    )
    assert totals["category_a_tasks_succeeded"] == 100


@pytest.mark.parametrize("name", ["vine-library.json", "vine-library-ended.json"])
def test_a_librarys_instances_are_no_tasks(name):
    snapshot = read(NEWER / name)
    counts = [figures(snapshot)[f"tasks_{state}"] for state in ("succeeded", "running", "failed")]
    assert (counts, snapshot.jobs[0].categories[0][:5]) == ([3, 0, 0], ("default", 0, 0, 3, 0))


def test_managers_with_one_name_and_port_never_merge_silently():
    def read_all(*records):
        return backend("workqueue").read(catalog(*records), NOW)

    apart = read_all(*(manager(address=f"192.0.2.{n}", tasks_running=n) for n in (1, 2)))
    assert [job.id for job in apart.jobs] == ["head:1@192.0.2.1", "head:1@192.0.2.2"]
    assert figures(apart)["tasks_running"] == 3
    again = read_all(manager(starttime=9, tasks_running=1), manager(lastheardfrom=NOW - 9))
    assert (figures(again)["tasks_running"], len(again.problems)) == (1, 1)
