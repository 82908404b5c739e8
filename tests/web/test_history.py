"""page/history.php under PHP 7.4 and 8, with stand-ins for the command."""

import contextlib
import json
import re
import subprocess
import sys
from urllib.parse import urlencode

import pytest

from tests import serving
from tests.support import eventually, is_gone
from tests.web import sites

pytestmark = [pytest.mark.live, pytest.mark.slow]

ECHO = "import json, sys; print(json.dumps({'argv': sys.argv[1:], **json.load(sys.stdin)}))"


def python(code):
    return [sys.executable, "-c", code]


@pytest.fixture
def ask(php, frontend, tmp_path):
    (frontend / "jobmond").symlink_to(sites.PLUGIN / "page")
    log, usual = tmp_path / "php.log", (frontend / "conf.php").read_text()
    with sites.web_server(php, tmp_path, log) as url:

        def ask(settings, status, **query):
            (frontend / "conf.php").write_text(usual + settings)
            asked = urlencode({"c": "lab", "ask": "search", **query})
            answer = sites.get(f"{url}/jobmond/history.php?{asked}")
            assert answer[0] == status, (answer, log.read_text())
            return answer[1].decode()

        yield ask
    assert not re.findall(r"PHP (?:Warning|Notice|Deprecated|Fatal).*", log.read_text())


def test_nothing_from_the_url_is_an_argument(ask):
    echo = sites.history_setting(python(ECHO))
    texts = {"q": "--history other.sqlite", "user": "$(id) `id` ';", "job": "-o"}
    got = json.loads(ask(echo, 200, **texts, config="/tmp/x", **{"queue[]": "a"}))
    assert {key: value for key, value in got.items() if value} == {"ask": "search", **texts}
    for text in ("x" * 201, "a\0", "a\n", b"\xff"):
        assert "at most 200 characters" in ask(echo, 400, q=text)
    assert "list of words" in ask("$conf['jobmond_history']['lab'] = 'jobmond web-query';", 500)


def test_a_history_is_one_clusters_and_as_private_as_that(ask):
    settings = (
        sites.history_setting(python(ECHO), "secret")
        + "$conf['auth_system'] = 'enabled'; $_SERVER['ganglia_secret'] = 'salt';"
    )
    assert "argv" in ask(settings, 200, c="secret")
    settings += "GangliaAcl::getInstance()->addPrivateCluster('secret');"
    for kind in ("search", "job", "report", "csv"):
        assert "may not view" in ask(settings, 403, c="secret", ask=kind)
    for other in ("lab", "SECRET", "secret ", ""):
        assert "no history" in ask(settings, 404, c=other)


def test_a_command_that_fails_costs_one_answer(ask, tmp_path):
    def failure(command, status):
        return json.loads(ask(sites.history_setting(command), status))["error"]

    assert "error log" in failure(python("raise SystemExit('a password is required')"), 502)
    assert "a password is required" in (tmp_path / "php.log").read_text()
    assert "command" in failure(["/nowhere/jobmond"], 502)
    assert "over 8 MiB" in failure(["yes"], 507)


def test_a_slow_command_is_ended(php, frontend, tmp_path):
    slow = ["sh", "-c", 'echo $$ >"$0"; exec sleep 60', tmp_path / "pid"]
    with (frontend / "conf.php").open("a") as conf:
        conf.write(sites.history_setting(slow))
    code = """require $argv[1];
        (new Jobmond\\History(Jobmond\\Frontend::forCommand($argv[2]), 'lab'))->ask([], 1);"""
    command = [php, *sites.STRICT, "-r", code, sites.PLUGIN / "src/load.php", frontend]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert "took over 1 s" in done.stderr
    eventually(lambda: is_gone(int((tmp_path / "pid").read_text())), 10)


def test_it_asks_a_socket_in_place_of_a_command(ask):
    with serving.served() as site:
        setting = f"$conf['jobmond_history']['lab'] = 'unix://{site.socket}';"
        sites.make_up_history(site.history)
        assert "HISTORY_WEB_USERS" in ask(setting, 503)
        site.configure(HISTORY_WEB_USERS="root")
        assert len(json.loads(ask(setting, 200))["runs"]) == 100
        assert "at most 5 words" in ask(setting, 400, q="a b c d e f")
        with contextlib.ExitStack() as silent:
            for _ in range(13):  # three have their turn, and no more may wait
                silent.enter_context(site.connect("root"))
            assert "is busy" in ask(setting, 429)
    assert "is jobmond-history.socket started?" in ask(setting, 502)
    assert "list of words" in ask("$conf['jobmond_history']['lab'] = 'tcp://127.0.0.1:9';", 500)
