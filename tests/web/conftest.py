import shutil

import pytest

from tests.support import JOBMOND, dry_run, eventually
from tests.web import sites
from tests.web.browser import chromium
from tests.web.canned import CannedGmetad


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module", params=[sites.php74, sites.php8])
def php(request):
    return request.param()


@pytest.fixture
def gmetad():
    with CannedGmetad() as server:
        yield server


@pytest.fixture
def frontend(tmp_path, gmetad):
    """The real frontend's configuration and access code, pointed at the canned gmetad."""
    sites.need_frontend()
    root = tmp_path / "ganglia"
    shutil.copytree(sites.FRONTEND, root, ignore=shutil.ignore_patterns("js", "css", "dwoo", "img"))
    (root / "conf").mkdir()
    folders = ("rrds", "conf_dir", "views_dir", "dwoo_compiled_dir", "dwoo_cache_dir")
    (root / "conf.php").write_text(
        f"<?php\n$conf['ganglia_port'] = {gmetad.port};\n$conf['overlay_events'] = false;\n"
        "$conf['jobmond_wait_seconds'] = 0;\n"  # this gmetad never reads a gmond
        + "".join(f"$conf['{key}'] = '{root}/conf';\n" for key in folders)
    )
    return root


@pytest.fixture(scope="package")
def demo():
    return dry_run("--demo")


@pytest.fixture(scope="package")
def site(demo):
    """The demo cluster, of whose nodes Ganglia knows three, under longer names."""
    with sites.site(STEP="2") as site:
        own = site.root / "templates" / "own"
        own.mkdir()
        (own / "cluster_extra.tpl").write_text('<p id="own-extra">{$cluster}</p>')
        (own / "footer.tpl").write_text('<p id="own-footer"></p>')
        with (site.folder / "etc" / "conf.php").open("a") as conf:
            conf.write("$conf['template_name'] = 'own';\n")
        for host in ("cn01.example.org", "cn11.example.org", "cn12.example.org"):
            used = {"jobmond_node_cores_busy": 30, "jobmond_node_cores_allocated": 32}
            site.send(host, {"load_one": 30, "cpu_num": 32, "proc_run": 31, **used})
        history = site.folder / "history.sqlite"
        sites.make_up_history(history)
        site.use_history([*JOBMOND, "web-query", "--history", history])
        site.send_once("--demo")
        site.enable()
        eventually(lambda: site.job_count() == len(demo["jobs"]), 60)
        site.enable()  # again, now that gmetad has every backend
        yield site
        assert not site.our_warnings()


@pytest.fixture
def page(browser):
    browser.open("data:,")
    browser.errors()
    yield browser
    browser.open("data:,")  # or it would go on asking a server that has gone
    ours = [error for error in browser.errors() if "/jobmond/" in error]
    assert not [error for error in ours if "Failed to load resource" not in error]
