import re
import time

import pytest

from jobmond.analysis.poll import Poll
from jobmond.analysis.privacy import Privacy
from jobmond.config import file, settings
from jobmond.config.options import Options
from jobmond.config.setting import Config, Entry, declared_in
from jobmond.model import Node, Snapshot
from jobmond.polling import policy
from jobmond.site import Site
from tests.standins import a_job, plugin
from tests.support import dry_run, jobmond

OLD = """[DEFAULT]
# as Job Monarch's sites have it
DEBUG_LEVEL\t\t: 0
DAEMONIZE\t\t: 1
USE_SYSLOG\t\t: 1
SYSLOG_LEVEL\t\t: 0
SYSLOG_FACILITY\t\t: DAEMON
BATCH_API\t\t: pbs
BATCH_SERVER\t\t: localhost
TORQUE_POLL_INTERVAL\t: 7
QUEUE\t\t\t: 'long', "gpu"
GMETRIC_TARGET\t\t: 127.0.0.1:8649
GMETRIC_BINARY\t\t: /usr/bin/gmetric
DETECT_TIME_DIFFS\t: 1
BATCH_HOST_TRANSLATE\t: /\\.gig//, /^(n{1,2})ode/\\1/
"""


def values(path):
    config = file.load(str(path), settings.ALL)
    return {setting.key: config[setting] for setting in settings.ALL}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("[DEFAULT]", "[default]").replace("BATCH_API", "batch_api"),
        lambda text: text.replace("[DEFAULT]\n", ""),
        lambda text: re.sub(r": (.*)", r': "\1"', re.sub("['\"]", "", text)),
        lambda text: text.replace("BATCH_API", "[Schedulers]\nBATCH_API"),
        lambda text: "$ cat /etc/jobmond.conf\n" + text.replace("\n", "\n\n  "),
        lambda text: text.replace("\t: ", " = ").replace("= 7", "= 7  # seconds"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "clean").write_text(OLD)
    (tmp_path / "saved").write_bytes(saved(OLD).encode())
    clean = values(tmp_path / "clean")
    assert (clean["BATCH_POLL_INTERVAL"], clean["QUEUE"], clean["DAEMONIZE"]) == (
        7,
        ["long", "gpu"],
        True,
    )
    assert values(tmp_path / "saved") == clean


def test_old_keys_keep_their_meaning(tmp_path, torque):
    path = tmp_path / "old.conf"
    path.write_text(OLD + f"BATCH_PATH: {torque.folder}\n")
    result = dry_run("--config", path)
    assert (list(result["job"]), result["stderr"]) == (["10"], "")
    assert " poll_interval=7" in result["value"]["zplugin_monarch_job_0_10"]
    assert result["nodes"][0]["name"] == "n01"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "BATCH_POLL_INTERVAL : soon",
            ":2: BATCH_POLL_INTERVAL is 'soon', but must be a whole number",
        ),
        ("BATCH_POLL_INTERVAL : 0", "from 1 to 86400"),
        ("BATCH_HOST_TRANSLATE : /(/x/", "/regex/replacement/"),
        ("BATCH_HOST_TRANSLATE : /a/\\1/", "/regex/replacement/"),
        ("GMETRIC_TARGET : host:99999", "HOST:PORT"),
        ("BATCH_API : condor", ":2: BATCH_API: there is no backend 'condor'"),
        ("BATCH_API : slrum", "did you mean slurm?"),
        ("BATCH_API : pbs\nBATCH_SERVER : -x", "BATCH_SERVER is '-x'"),
        ("just words", ":2: expected KEY : value"),
        ("QUEUE : batch gpu", "with commas"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, message):
    (tmp_path / "bad.conf").write_text(f"[DEFAULT]\n{line}\n")
    done = jobmond("-n", "-c", tmp_path / "bad.conf")
    [said] = done.stderr.splitlines()
    assert (done.returncode, message in said, "bad.conf" in said) == (2, True, True), said


@pytest.mark.parametrize(
    "line", ["{} : 5", "{}: 5", "{}=5", "{}:5", "{} =\n    5"], ids=lambda line: line[2:5]
)
@pytest.mark.parametrize("key", ["POOL", "pool", "S3_POOL"])
@pytest.mark.parametrize(
    "place",
    ["{line}\n[DEFAULT]\n{others}", "[DEFAULT]\n{others}\n  {line}"],
    ids=["top", "indented"],
)
def test_a_backends_key_is_read_wherever_it_stands(tmp_path, place, key, line):
    name = f"has_{key.lower()}"
    plugin(tmp_path, name, f"""
        from jobmond.config.setting import TEXT, Setting
        class Mine(Backend):
            settings = (Setting("{key.upper()}", TEXT, "", ""),)
    """)  # fmt: skip
    others = f"PLUGIN_PATH: {tmp_path}\nBATCH_API: {name}"
    (tmp_path / "conf").write_text(place.format(line=line.format(key), others=others))
    site = Site(Options(str(tmp_path / "conf")))
    texts = {key: entry.text.strip() for key, entry in site.config.entries.items()}
    assert (texts[key.upper()], texts["BATCH_API"], site.warnings()) == ("5", name, [])


@pytest.mark.parametrize("text", ["COLOUR=red\n[DEFAULT]\nQUEUE: a", "QUEUE: a\n  colour : red"])
def test_an_unknown_key_of_one_word_is_named(tmp_path, text):
    (tmp_path / "conf").write_text(text)
    site = Site(Options(str(tmp_path / "conf")))
    assert site.config[settings.QUEUE] == ["a"]
    assert "'COLOUR' is no setting" in site.warnings()[0]


def test_addresses_on_further_lines_are_no_keys(tmp_path):
    (tmp_path / "conf").write_text("GMETRIC_TARGET : a\n  b:1, c:2\n  HEAD:3\n")
    hosts = [address.host for address in values(tmp_path / "conf")["GMETRIC_TARGET"]]
    assert hosts == ["a", "b", "c", "HEAD"]


def test_a_misspelt_key_gets_a_suggestion(conf):
    assert (
        "did you mean WORKQUEUE_CATALOG?"
        in dry_run("--demo", "-c", conf(WORKQUE_CATALOG="x"))["stderr"]
    )


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("QUEUE : bacth", "QUEUE matches no job; the jobs are in batch, long"),
        ("QUEUE : a\nQUEUE : batch", ":2: QUEUE is set 2 times"),
        ("PLUGIN_PATH : /no/such", "has no folder /no/such"),
        ("BATCH_HOST_TRANSLATE : /^node(.*)/n$1/", "turns 4 nodes into n$1"),
    ],
)
def test_a_likely_mistake_gets_a_warning(tmp_path, torque, lines, warning):
    (tmp_path / "conf").write_text(lines)
    assert warning in dry_run("-c", tmp_path / "conf", PATH=str(torque.folder))["stderr"]


@pytest.mark.parametrize("key", ["HIDE_OWNERS", "HIDE_JOB_NAMES"])
def test_only_the_class_of_a_reason_is_public(key):
    job = a_job(1, "queued", reason="USER1 is over the limit of apollo", reason_class="limit")
    [public] = (
        Privacy(Config({key: Entry("1", "test")})).public_view(Poll("q", 0, 0, jobs=(job,))).jobs
    )
    assert (public.reason, public.reason_class) == (None, "limit")


def test_privacy(conf):
    shown = jobmond("-n", "--demo", "--format", "json").stdout
    hidden = jobmond(
        "-n", "--demo", "--format", "json", "-c", conf(HIDE_JOB_NAMES="yes", HIDE_OWNERS="on")
    ).stdout
    for secret in ("user0", "genomics", "gromacs", "detector-skim", "calibrate"):
        assert secret in shown and secret not in hidden


def test_hosts_lose_our_domain_and_then_follow_the_rules():
    rules = Config({"BATCH_HOST_TRANSLATE": Entry("'/-ib$//', '/^n/node/'", "test")})
    hosts = ("n1-ib.example.org", "n1.example.org", "n2.other.org")
    snapshot = Snapshot([a_job(hosts=hosts)], [Node(hosts[0], "idle")])
    policy.Policy(rules, "example.org").rename_hosts(snapshot)
    assert (snapshot.jobs[0].hosts, snapshot.nodes[0].name) == (
        ("node1", "node2.other.org"),
        "node1",
    )


def test_a_schedulers_clock_that_is_ahead():
    follower = policy.Policy(Config({"DETECT_TIME_DIFFS": Entry("1", "test")}), "")
    now = int(time.time())
    ahead = Snapshot([a_job(start_time=now + 600), a_job(2, start_time=now + 10**8)])
    assert policy.Policy(Config(), "").scheduler_time(ahead, now) == now
    assert now + 600 <= follower.scheduler_time(ahead, now) < now + 660
    assert follower.scheduler_time(Snapshot([]), now) >= now + 600
    assert follower.scheduler_time(Snapshot([]), now + 900) == now + 900  # ours was put right


def test_a_schedulers_clock_that_was_put_right_is_followed_no_longer():
    follower = policy.Policy(Config({"DETECT_TIME_DIFFS": Entry("1", "test")}), "")
    now = int(time.time())
    early = a_job(start_time=now + 8 * 3600)
    assert follower.scheduler_time(Snapshot([early]), now) >= early.start_time
    for _ in range(2):
        assert follower.scheduler_time(Snapshot([early, a_job(2, start_time=now)]), now) == now


def test_every_setting_is_in_a_section():
    assert set(declared_in(vars(settings))) <= set(settings.ALL)
