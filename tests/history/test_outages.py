"""The nodes' outages, from polls to `jobmond nodes --since`. Times are seconds after T."""

import contextlib
import json
import sqlite3
import time

import pytest

from jobmond.history import backlog, file, migrations, outage_watch, retention
from jobmond.model import Node, Run
from jobmond.toolkit.terminal import moment
from jobmond_slurm.nodes import to_node
from tests.history.polled import Site, T, running
from tests.running import Past
from tests.support import as_json

DAY = 86400
SINCE = "--since", moment(T - DAY)


def down(name="n2", reason="fan", stamp=None, **fields):
    return Node(name, "down", reason=reason, since=None if stamp is None else T + stamp, **fields)


def drained(name="n2", reason="ECC", stamp=None):
    return down(name, reason, stamp, drained=True)._replace(state="offline")


def of_slurm(state, reason="none", **fields):
    sizes = {"CPUsState": "0/8/0/8", "Gres": "(null)", "Memory": "1", "AllocMem": "0"}
    return to_node({"NodeList": "n2", "StateComplete": state, "Reason": reason, **sizes, **fields})


def lost(job_id, hosts, end, start=-500, **fields):
    times = {"start_time": T + start, "end_time": T + end}
    return Run(job_id, "failed", "node_failure", hosts=hosts, **times, **fields)


class Cluster(Site, Past):
    def restart(self, **settings):
        super().restart(BATCH_POLL_INTERVAL=10, **settings)

    def see(self, seconds, *out, jobs=()):
        """n1 and n2 are idle, unless they are among `out`."""
        nodes = {name: Node(name, "idle") for name in ("n1", "n2")}
        nodes.update({node.name: node for node in out})
        for second in [seconds] if isinstance(seconds, int) else seconds:
            self.poll(second, *jobs, nodes=tuple(nodes.values()))

    def answer(self, *words):
        return self.json("nodes", *SINCE, *words)

    def outages(self, *keys, words=()):
        def shown(value):
            return value - T if type(value) is int and value > 10**8 else value

        keys = keys or ("state", "reason", "since", "until")
        return [tuple(shown(row[key]) for key in keys) for row in self.answer(*words)["outages"]]

    def text(self, *words):
        return self.run("nodes", *SINCE, *words).stdout

    def count(self, table="outages"):
        with contextlib.closing(sqlite3.connect(self.path)) as history:
            return history.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.fixture
def site(tmp_path):
    return Cluster(tmp_path / "history.sqlite")


@pytest.fixture
def other(tmp_path):
    return Cluster(tmp_path / "other.sqlite")


BOUNDS = "since", "until", "began_after", "known_since", "known_until", "ended_before"


def test_a_node_that_is_back_tells_when_why_and_what_it_killed(site):
    site.see(0)
    site.see(range(10, 310, 10), down(reason="fan\x1b[2J", stamp=4))
    site.see(310)
    site.add(lost("7", "n2", 4), lost("8", "n[1-2]", 4))  # as accounting tells, later
    site.add(lost("9", "n2", 4)._replace(outcome="failed"))
    keys = "backend", "node", "state", "reason", "since", "until", "jobs_killed"
    assert site.outages(*keys) == [("myq", "n2", "down", "fan\x1b[2J", 4, 310, ["7", "8"])]
    line = site.text("n2").splitlines()[1]
    assert line.split()[-5:] == ["5", "min", "7,", "8", "fan\\x1b[2J"]
    assert moment(T + 4, "%H:%M") in line and moment(T + 310, "%H:%M") in line
    of_other = site.answer("n1")
    assert of_other["outages"] == of_other["killed_without_outage"] == []


@pytest.mark.parametrize(("stamp", "since"), [(None, 110), (105, 105), (-200, 110), (900, 110)])
def test_the_schedulers_time_counts_only_between_the_two_polls(site, stamp, since):
    site.see(100)
    site.see(110, down(stamp=stamp))
    assert site.outages("since") == [(since,)]


def test_a_drained_node_that_goes_down_keeps_the_time_of_its_drain(site):
    site.see(0)
    site.see(10, drained(stamp=8))
    site.see(20, down(reason="ECC", stamp=8, drained=True))
    site.see(30, down(reason="new board", stamp=25, drained=True))
    site.see(40)
    site.add(lost("7", "n2", 15))
    assert site.outages("state", "reason", "since", "until", "next_state", "jobs_killed") == [
        ("offline", "ECC", 8, 20, "down", []),
        ("down", "ECC", 20, 25, "down", ["7"]),
        ("down", "new board", 25, 40, None, []),
    ]
    [total] = site.answer()["out_most"]
    assert (total["times"], total["seconds_out"]) == (1, 32)


@pytest.mark.parametrize("state", ["idle+drain", "down"])
@pytest.mark.parametrize(("polls", "later"), [(1, []), (2, []), (4, [("down", 20, 60)])])
def test_a_resumed_node_is_down_only_if_it_stays_silent(site, state, polls, later):
    out = of_slurm(state, "ECC", Timestamp=str(T + 8))
    site.see(0)
    site.see(10, out)
    site.see(range(20, 20 + 10 * polls, 10), of_slurm("idle+not_responding"))
    site.see(20 + 10 * polls)
    assert site.outages("state", "since", "until") == [(out.state, 8, 20), *later]


def test_a_short_silence_that_follows_no_resume_is_an_outage(site):
    site.see(0)
    site.see(10, drained(stamp=8))
    site.see(20)
    site.see(30, of_slurm("idle+not_responding"))
    site.see(40)
    assert site.outages("state", "since", "until") == [("offline", 8, 20), ("down", 30, 40)]


def test_at_first_sight_only_a_sound_stamp_is_a_beginning(site):
    both, moving = down("n3", stamp=-900, drained=True), down("n4", stamp=-3)
    site.see(0, down("n1", stamp=-900), down("n2"), both, moving)
    site.see(10, down("n1", stamp=-900), down("n2"), both, moving._replace(since=T + 7))
    assert sorted(site.outages("node", "since", "seconds_out")) == [
        ("n1", -900, 910),
        ("n2", None, 10),
        ("n3", None, 10),
        ("n4", None, 13),
    ]


@pytest.mark.parametrize(
    ("state", "reason", "is_outage"),
    [
        ("idle+cloud+powered_down+not_responding", "none", False),
        ("mixed+not_responding+powering_up", "none", False),
        ("mixed+drain+power_down", "POWER_DOWN_ASAP", False),
        ("mixed+drain+power_down", "none", False),
        ("idle+drain+powering_down", "POWER_DOWN_ASAP", False),
        ("idle+powering_down", "POWER_DOWN_ASAP", False),
        ("idle+drain+powering_down", "ECC", True),
        ("idle+drain+powered_down", "ECC", True),
        ("idle+maintenance+powering_down", "none", True),
        ("down+powered_down", "ResumeTimeout reached", True),
    ],
)
def test_power_saving_is_no_outage(site, state, reason, is_outage):
    site.see(0)
    site.see([10, 20], of_slurm(state, reason))
    assert len(site.outages()) == is_outage
    assert ("no outage was seen" in site.text()) != is_outage


def test_a_filter_that_finds_nothing_gives_no_clean_bill(site):
    site.see(0)
    site.see([10, 20], of_slurm("idle+drain", "ECC"))
    assert "no outage was seen in which a node was down." in site.text("--state=down")
    assert "A misspelt name gives the same answer" in site.text("n01x")
    assert "misspelt" not in site.text()


def test_a_node_that_stops_answering_is_one_outage_before_and_after_slurm_gives_it_up(site):
    site.see(0)
    site.see(range(10, 200, 10), of_slurm("mixed+not_responding"), jobs=[running(hosts=("n2",))])
    site.see(200, of_slurm("down+not_responding", "Not responding", Timestamp=str(T + 195)))
    site.see(210)
    site.add(lost("1", "n2", 195, start=0))
    keys = "reason", "since", "until", "jobs_killed", "jobs_stranded"
    assert site.outages(*keys) == [("Not responding", 10, 210, ["1"], [])]


def test_ends_that_fell_in_a_gap_are_unknown(site):
    site.see(0)
    site.see([1000, 1010], down())
    site.see(2000)
    assert site.outages(*BOUNDS, "seconds_out") == [(None, None, 0, 1000, 1010, 2000, 10)]
    line = site.text().splitlines()[1]
    assert "before" in line and "after" in line and ">10 s" in line
    gaps = [(gap["since"] - T, gap["until"] - T) for gap in site.answer()["unwatched"]]
    assert gaps[:-1] == [(-DAY, 1000)] and gaps[-1][0] == 1010


def test_the_longest_gaps_are_named(site):
    for second in (0, 100, 200, 300, 400, 7610):
        site.see([second, second + 10])
    text = " ".join(site.text().split())
    assert f"2 h from {moment(T + 410)}" in text and "and 4 shorter gaps; " in text


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ((None, None), [(10, 1010, 990)]),
        ((5, 5), [(5, 1010, 0)]),
        ((5, 600), [(5, None, 0), (600, 1010, 0)]),
    ],
)
def test_only_the_scheduler_can_say_that_a_node_stayed_out_through_a_gap(site, stamps, expected):
    site.see(0)
    site.see(10, down(stamp=stamps[0]))
    site.see(1000, down(stamp=stamps[1]))
    site.see(1010)
    assert site.outages("since", "until", "unwatched_seconds") == expected


def test_a_failed_poll_or_one_without_nodes_ends_nothing(site):
    site.see(0)
    site.see(5, down())
    site.poll(10, jobs=None, nodes=None)
    site.poll(15, nodes=None)
    site.poll(20, nodes=())
    site.see(25, down())
    for second in range(30, 200, 10):
        site.poll(second, nodes=None)
    site.see(200)
    assert site.outages(*BOUNDS) == [(5, None, None, 5, 25, 200)]


@pytest.mark.parametrize(("stamp", "expected"), [(5, [(5, 40)]), (None, [(10, None), (None, 40)])])
def test_a_node_whose_state_is_unknown_is_not_back(site, stamp, expected):
    site.see(0)
    site.see(10, down(stamp=stamp))
    site.see(20, Node("n2", "unknown"))
    site.see(30, down(stamp=stamp))
    site.see(40)
    assert site.outages("since", "until") == expected


def test_a_node_is_still_out_only_while_polls_go_on(site):
    site.see([0, 10], down())
    assert site.outages("is_ongoing", "until", "known_until") == [(False, None, 10)]
    site.see(int(time.time()) - T, down())
    assert site.outages("is_ongoing", "until") == [(True, None)] and "still out" in site.text()


def test_a_period_has_whole_outages_but_counts_only_its_own_time(site):
    site.see(0)
    site.see(range(10, 200, 10), down(), down("n1", "disk"))
    site.see(range(200, 600, 10), down())
    site.see(600)
    site.add(lost("7", "n2", 10))
    answer = site.json("nodes", "--since", moment(T + 240), "--until", moment(T + 300))
    assert [(row["node"], row["jobs_killed"]) for row in answer["outages"]] == [("n2", ["7"])]
    assert answer["out_most"][0]["seconds_out"] == 60 and answer["unwatched"] == []
    ranking = site.text().split("\n\n")[1].splitlines()
    assert [line.split() for line in ranking[1:]] == [
        ["n2", "1", "10", "min"],
        ["n1", "1", "3", "min"],
    ]


def test_only_the_node_that_failed_is_charged(site):
    site.see(0, drained("n1"))
    site.see(10, drained("n1"), down("n2", stamp=3))
    both = down("n4", stamp=16), down("n5", stamp=16)
    site.see(range(20, 400, 10), drained("n1"), down("n2", stamp=3), *both)
    site.add(lost("1", "n[1-2,4]", 3), lost("2", "n4.example.org,n5", 16), lost("3", "n1", 300))
    site.add(lost("4", "n2", 0, is_watched=True))  # requeued, so last seen at the poll before
    assert site.outages("node", "jobs_killed") == [
        ("n1", []),
        ("n2", ["4", "1"]),
        ("n4", ["2"]),
        ("n5", ["2"]),
    ]
    assert site.outages("jobs_killed", words=["n4"]) == [(["2"],)]
    assert [run["id"] for run in site.answer()["killed_without_outage"]] == ["3"]
    assert "That killed 3 jobs" in site.text() and "no outage was seen: 3." in site.text()


def test_nodes_that_differ_only_in_their_domain_are_kept_apart(site):
    site.see(0)
    site.see(10, down("c1.east"), down("c1.west"))
    site.add(lost("1", "c1.east.example.org", 5))
    assert site.outages("node", "jobs_killed") == [("c1.east", ["1"]), ("c1.west", [])]
    assert site.outages("node", words=["c1.west"]) == [("c1.west",)]


def test_no_other_node_is_charged_than_the_one_that_the_scheduler_names(site):
    site.see(0)
    site.see(10, drained("n1", stamp=6))  # and n2 was down between these polls
    site.add(lost("1", "n[1-2]", 5, reason="FailedNode=n2"))
    assert site.outages("node", "jobs_killed") == [("n1", [])]
    assert [len(site.answer(node)["killed_without_outage"]) for node in ("n1", "n2")] == [0, 1]


def test_each_of_a_nodes_outages_has_its_own_victims(site):
    for first in (0, 30):
        site.see(first)
        site.see(first + 10, down())
        site.see(first + 20)
    site.add(lost("1", "n2", 5), lost("2", "n2", 33, start=22))
    assert site.outages("jobs_killed") == [(["1"],), (["2"],)]


@pytest.mark.parametrize(("stamp", "killed"), [(600, ["2"]), (1000, []), (None, [])])
def test_in_a_gap_only_the_schedulers_time_links_a_run_to_an_outage(site, stamp, killed):
    site.see(0)
    site.see(1000, down(stamp=stamp))
    site.add(lost("1", "n2", 200), lost("2", "n2", 600))
    assert site.outages("jobs_killed") == [(killed,)]
    assert len(site.answer()["killed_without_outage"]) == 2 - len(killed)


def test_a_run_may_be_given_up_only_once_its_host_is_back(site):
    job = running(1, hosts=("n2",))
    site.see(0, jobs=[job])
    site.see(range(10, 300, 10), down(), jobs=[job])
    site.see(300, jobs=[job])
    site.add(lost("1", "n2", 300, start=0))
    assert site.outages("jobs_killed", "jobs_stranded") == [(["1"], [])]


def test_a_job_that_was_only_on_it_is_not_called_killed(site):
    jobs = running(1, hosts=("n2",)), running(2, hosts=("n2",)), running(3)
    site.see(0, jobs=jobs)
    site.see(10, down(), jobs=jobs)
    site.add(lost("2", "n2", 10, start=0))
    assert site.outages("jobs_killed", "jobs_stranded") == [(["2"], ["1"])]
    assert "fan; jobs on it then: 1" in site.text()


def test_a_thousand_nodes_are_one_line(site):
    names = [f"r{number:04}" for number in range(1, 1001)]
    idle = [Node(name, "idle") for name in names]
    out = [down(name, "power", 52 + place // 100) for place, name in enumerate(names)]
    site.see(50, *idle)
    site.see(60, *idle, *out[:700])
    site.see([70, 80], *out)
    site.see(90, *idle, *out[500:])
    site.see(100, *idle)
    table = site.text().split("\n\n")[0].splitlines()
    assert len(table) == 2 and table[1].split()[:3] == ["r[0001-1000]", "1000", "down"]
    assert len(site.outages()) == site.count() == 1000 and site.count("nodes_watched") == 1
    assert site.text("--all").count("power") == 1000


def test_a_node_that_flaps_is_folded_and_its_present_outage_is_not(site):
    for second in range(0, 2000, 20):
        site.see(second)
        site.see(second + 10, down())
    site.add(lost("7", "n2", 1505, start=1500))
    assert site.count() == outage_watch.MOST_A_DAY + 1
    assert site.outages("since", "until", "times", "seconds_out", "jobs_killed")[-2:] == [
        (230, 1980, 88, 880, ["7"]),
        (1990, None, 1, 0, []),
    ]
    [total] = site.answer()["out_most"]
    assert (total["times"], total["seconds_out"]) == (100, 990)
    assert "folded: out 88 times" in site.text()


def test_a_reason_that_keeps_changing_is_one_time_out(site):
    site.see(0)
    for second in range(10, 500, 10):
        site.see(second, drained(reason=f"load is {second}"))
    site.see(500)
    [total] = site.answer()["out_most"]
    assert (total["times"], total["seconds_out"]) == (1, 490)
    assert site.count() == outage_watch.MOST_A_DAY and "folded: it kept changing" in site.text()


def test_they_outlive_a_restart_a_reload_and_a_locked_file(site):
    site.see(0)
    site.see(10, down())
    site.restart()
    site.see(20, down())
    with site.locked():
        site.see(30, down(), drained("n1", "bad \udcff\0"))
        site.reload()
        site.poll(35, nodes=None)
        site.see(40, drained("n1", "bad \udcff\0"))
    site.reload()
    site.see(50)
    assert site.outages() == [("down", "fan", 10, 40), ("offline", "bad ??", 30, 50)]


@pytest.mark.parametrize("limit", ["MAX_WAITING", "MAX_NODE_CHANGES"])
def test_what_a_full_backlog_gives_up_is_unknown(site, monkeypatch, limit):
    monkeypatch.setattr(backlog, limit, 1)
    site.see(0)
    site.see(10, down())
    with site.locked():
        site.see(20, down(), down("n3"))
        site.see(range(30, 100, 10), down("n3"))
    site.see([100, 110], down("n3"))
    [(_, first_until), (_, last_until)] = site.outages("node", "until")
    assert first_until is None and last_until is None
    assert site.outages("node", "known_until")[1] == ("n3", 110)


@pytest.mark.parametrize("offset", [DAY, -DAY // 2])
def test_what_was_seen_under_a_wrong_clock_is_taken_back(site, offset):
    site.see(0)
    site.see(range(10, 110, 10), down(stamp=5), down("n1"))
    site.see([offset, offset + 10], down(stamp=5), down("n3"))
    site.see([140, 150], down(stamp=5))
    site.see(160)
    assert site.outages("node", "since", "until", "known_until") == [
        ("n2", 5, 160, 160),
        ("n1", 10, None, 100),
    ]
    assert site.count("nodes_watched") == 2


def test_they_expire_and_their_time_is_then_unknown(site):
    site.see(0)
    site.see(10, down(), down("n1"))
    site.see(20, down())
    site.see([2 * DAY, 2 * DAY + 10], down())
    with file.writing(site.path) as history:
        retention._remove_oldest(history, 100, T + DAY)
    assert site.outages("node") == [("n2",)]
    assert site.answer()["unwatched"][0]["until"] == T + 2 * DAY


def test_they_give_way_to_the_limit_on_size(site):
    site.see(0)
    site.see(10, down())
    site.see(20)
    with file.writing(site.path) as history:
        retention.tidy(history, T, 0)
    assert site.count() == 0


def test_a_merge_joins_the_parts_of_an_outage_and_can_be_undone(site, other):
    other.see(0)
    other.see(10, down("n1"), down(stamp=5))
    other.see(20, down(stamp=5))
    other.add(lost("7", "n2", 5))
    site.see(500, down(stamp=5))
    site.see(510)
    before = site.answer()["outages"]
    for _ in range(2):
        site.run("import", other.path)
    merged = [("n2", 5, 510, 505, ["7"]), ("n1", 10, 20, 10, [])]
    keys = "node", "since", "until", "seconds_out", "jobs_killed"
    assert site.outages(*keys) == merged and site.count() == 3
    site.run("import", "--undo", 1)
    assert site.outages(*keys) == merged
    site.run("import", "--undo", 2)
    assert site.answer()["outages"] == before and site.count("nodes_watched") == 1


def test_a_backup_neither_doubles_nor_ends_an_outage(site, other):
    for history in (site, other):
        history.see(0)
        history.see(10, down())
    site.see(20, down())
    site.run("import", other.path)
    site.see(30)
    assert site.outages() == [("down", "fan", 10, 30)] and site.count() == 1


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_damaged_file_yields_its_outages_or_leaves_their_time_unknown(site, other, is_lost):
    other.see(0)
    other.see(10, down())
    other.see(20)
    other.add(lost("7", "n2", 5))
    with contextlib.closing(sqlite3.connect(other.path)) as history:
        name = "outages" if is_lost else "runs_by_id"
        [(page,)] = history.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name])
    with open(other.path, "r+b") as damaged:
        damaged.seek((page - 1) * 4096)
        damaged.write(bytes(4096))
    assert "is damaged" in site.run("import", other.path).stderr
    assert site.outages("since", "until", "jobs_killed") == ([] if is_lost else [(10, 20, ["7"])])
    assert len(site.answer()["unwatched"]) == (1 if is_lost else 2)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_an_earlier_release_has_not_watched_its_nodes(past, site, tmp_path, version):
    past.path = tmp_path / "old.sqlite"
    with contextlib.closing(sqlite3.connect(past.path, isolation_level=None)) as history:
        migrations.apply(history, 0, version)
        history.execute(
            "INSERT INTO watched (backend, since, until) VALUES ('myq', ?1, ?1 + 600)", [T]
        )
    site.run("import", past.path)
    assert site.count("nodes_watched") == 0
    answer = past.json("nodes", *SINCE)
    [gap] = answer["unwatched"]
    assert not answer["outages"] and (gap["since"], gap["until"]) == (
        answer["since"],
        answer["until"],
    )


@pytest.mark.parametrize("words", ["--strays", "--queue=a", "--state=idle", "--from-ganglia"])
def test_what_is_of_the_present_is_refused(past, words):
    assert past.run("nodes", "--since", "1d", words, status=2).stderr.count("\n") == 1


def test_the_demos_node_did_not_kill_a_job_long_after_it_went_down():
    [row] = as_json("nodes", "--since=1d", "--state=down", "--demo", "--backend=lsf")["outages"]
    assert row["jobs_killed"] and row["seconds_out"] < DAY


def test_the_demos_outages_agree_with_its_runs_and_its_nodes():
    def ask(*words):
        return as_json(*words, "--demo", "--backend=slurm")

    answer = ask("nodes", "--since", "200d")
    runs = ask("jobs", "--since", "200d", "--state", "node_failure")["jobs"]
    killed = [(job, row["node"]) for row in answer["outages"] for job in row["jobs_killed"]]
    assert len(killed) == len(runs) > 2
    assert set(killed) <= {(run["id"], host) for run in runs for host in run["hosts"]}
    out = {(node["name"], node["state"]) for node in ask("nodes", "--state=down,offline")["nodes"]}
    assert {(row["node"], row["state"]) for row in answer["outages"] if row["is_ongoing"]} == out


@pytest.mark.slow  # each question is a process
def test_the_page_gets_no_owner_and_no_name_of_a_victim(site):
    site.see(0)
    site.see(10, down(), down("n1"))
    site.add(lost("7", "n2", 10, owner="secret", name="secret"))
    question = {"ask": "outages", "node": "n2", "since": "7d"}
    text = site.run("web-query", stdin=json.dumps(question)).stdout
    [outage] = json.loads(text)["outages"]
    assert outage["killed"] == [{"backend": "myq", "id": "7", "end_time": T + 10}]
    assert "secret" not in text
    assert "name the node" in site.run("web-query", stdin='{"ask": "outages"}', status=2).stdout
