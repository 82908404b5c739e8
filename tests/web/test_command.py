"""`jobmond-web enable` and `disable`, under PHP 7.4 and 8."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import labs
from tests.support import eventually, need_root
from tests.web import sites
from tests.web.canned import cluster, metric, poll

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def run(php, frontend):
    def run(action, status=0):
        done = sites.jobmond_web(action, "--root", frontend, php=php)
        assert done.returncode == status, done.stderr
        assert done.stderr.count("\n") == status, done.stderr  # no warnings; an error is one line
        return done.stdout + done.stderr

    return run


def tree(root):
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in root.rglob("*")
    }


def reports(frontend, name="lab"):
    return json.loads((frontend / f"conf/cluster_{name}.json").read_text())["included_reports"]


def template_name(php, frontend):
    code = "$conf = ['template_name' => 'default']; require $argv[1]; echo $conf['template_name'];"
    return subprocess.check_output([php, "-r", code, frontend / "conf.php"], text=True)


def test_each_cluster_gets_the_graphs_of_what_it_has(run, gmetad, frontend):
    gmetad.clusters = (
        cluster(head=poll(gpus_total=0, cores_measured=0) + poll("torque", age=99))
        + cluster("big one", head=poll("torque", gpus_total=2))
        + cluster("nodes", n1=poll("node") + metric("jobmond_node_cores_busy", 1))
        + cluster("storage", disk="")
    )
    assert "lab: slurm: 6 graphs" in run("enable")
    subjects = ("jobs", "cores", "efficiency", "nodes", "reasons", "wait")
    assert reports(frontend) == [f"jobmond_slurm_{subject}_report" for subject in subjects]
    assert "jobmond_torque_gpus_report" in reports(frontend, "big_one")
    assert "jobmond_torque_efficiency_report" not in reports(frontend, "big_one")
    assert reports(frontend, "nodes") == ["jobmond_node_efficiency_report"]
    assert not list(frontend.glob("conf/*storage*"))


ENDINGS = [
    "",
    "?>\n",
    "?>\n<!-- the site's -->\n",
    "$last = 1 ?>",
    "$text = '?>';",
    "// no line end",
    "$conf['template_name'] = 'x';",
]


@pytest.mark.parametrize("ending", ENDINGS)
def test_enabling_twice_is_once_and_disabling_undoes_it(run, php, frontend, gmetad, ending):
    with (frontend / "conf.php").open("a") as conf:
        conf.write(ending)
    before = tree(frontend)
    printed = "<!-- the site's -->\n" if "<!--" in ending else ""
    run("enable")
    once = tree(frontend)
    assert template_name(php, frontend) == printed + "jobmond"
    assert [path for path in before if before[path] != once[path]] == [frontend / "conf.php"]
    run("enable")
    assert tree(frontend) == once
    gmetad.server_close()
    run("disable")
    assert tree(frontend) == before


def test_debians_packaged_conf_is_left_alone(run, php, frontend, tmp_path):
    own = tmp_path / "conf.php"
    with (frontend / "conf.php").open("a") as conf:
        conf.write(f'if (file_exists("{own}")) {{\n  include_once "{own}";\n}}\n')
    packaged = (frontend / "conf.php").read_text()
    run("enable")
    assert template_name(php, frontend) == "jobmond"
    assert (frontend / "conf.php").read_text() == packaged
    run("disable")
    assert not own.exists()


CLUSTER_FILES = [
    "{}",
    "[]",  # as the frontend saves it, when nothing is chosen
    " {\n}\n\n",
    '{"included_reports":[]}',
    '{"included_reports": [\n]}\n',
    '{"included_reports": null}',
    '{"included_reports":{"1":"io_report"}}',
    '{"excluded_reports":["mem_report"]}',
    '{\r\n\t"included_reports" : [\r\n\t\t"io_report" ,\r\n\t\t"a\\/b"\r\n\t] ,\r\n\t"x": {}\r\n}',
    '{"a": {"included_reports": [1.0, {}]}, "b": "é \\u00e9 \\"],{", "included_reports": ["io"]}',
]


def test_the_sites_own_file_keeps_each_of_its_bytes(run, gmetad, frontend):
    files = {frontend / f"conf/cluster_c{n}.json": text for n, text in enumerate(CLUSTER_FILES)}
    for file, text in files.items():
        file.write_bytes(text.encode())
    for gpus in (0, 4):  # which adds a graph
        gmetad.clusters = "".join(
            cluster(f"c{n}", head=poll(gpus_total=gpus)) for n in range(len(files))
        )
        run("enable")
    for file, text in files.items():
        own, now = json.loads(text) or {}, json.loads(file.read_bytes())
        listed = own.pop("included_reports", None) or []
        listed = list(listed.values()) if isinstance(listed, dict) else listed
        assert now["included_reports"][: len(listed) + 1] == [*listed, "jobmond_slurm_jobs_report"]
        assert now["included_reports"][-1] == "jobmond_slurm_gpus_report"
        assert {key: now[key] for key in own} == own
    run("disable")
    assert {file: file.read_bytes().decode() for file in files} == files


def test_what_the_site_writes_while_it_is_enabled_stays_as_written(run, frontend):
    file = frontend / "conf/cluster_lab.json"
    file.write_text('{ "x":{} }')
    run("enable")
    file.write_text(file.read_text().replace('_cores_report",', '_cores_report", "io_report",'))
    run("disable")
    assert file.read_text() == '{ "x":{}, "included_reports": ["io_report"] }'


def test_a_sites_backend_gets_reports_but_those_that_the_site_wrote_stay(run, gmetad, frontend):
    gmetad.clusters = cluster(head=poll() + poll("myq", jobs_running=1, cores_used=2))
    run("enable")
    graphs = frontend / "graph.d"
    copied = (graphs / "jobmond_slurm_jobs_report.json").read_text().replace("slurm", "myq")
    run("disable")
    (graphs / "jobmond_myq_jobs_report.json").write_text(copied)
    before = tree(frontend)
    run("enable")
    assert reports(frontend)[:2] == ["jobmond_myq_jobs_report", "jobmond_myq_cores_report"]
    assert (
        json.loads((graphs / "jobmond_myq_cores_report.json").read_text())["title"] == "myq cores"
    )
    run("disable")
    assert reports(frontend) == ["jobmond_myq_jobs_report"]
    (frontend / "conf/cluster_lab.json").unlink()
    assert tree(frontend) == before


@pytest.mark.parametrize("obstacle", ["jobmond", "templates/jobmond", "conf/cluster_lab.json"])
def test_what_is_in_the_way_is_named_and_nothing_changes(run, frontend, obstacle):
    (frontend / obstacle).write_text("the site's")
    before = tree(frontend)
    assert str(frontend / obstacle) in run("enable", 1)
    run("disable")
    assert tree(frontend) == before


def test_errors_name_their_remedy(run, php, frontend, gmetad, tmp_path):
    gmetad.clusters = cluster(head="")
    assert "start jobmond" in run("enable", 1)
    gmetad.server_close()
    assert "check that it runs" in run("enable", 1)
    elsewhere = sites.jobmond_web("enable", "--root", tmp_path, php=php)
    assert (elsewhere.returncode, "--root" in elsewhere.stderr) == (1, True)
    assert sites.jobmond_web("enlarge", "--root", frontend, php=php).returncode == 2


def view(frontend, name="lab"):
    return json.loads((frontend / f"conf/view_jobmond-{name}.json").read_text())


def graphs(frontend):
    return [item["graph"] for item in view(frontend)["items"]]


def test_what_the_site_made_outlasts_enabling_and_disabling(run, frontend):
    run("enable")
    dashboard = (frontend / "conf/view_jobmond-lab.json").read_text()
    report = (frontend / "graph.d/jobmond_slurm_jobs_report.json").read_text()
    code = (frontend / "graph.d/jobmond_slurm_jobs_report.php").read_text()
    own = {
        "conf/view_jobmond-lab-mine.json": dashboard,
        "conf/view_jobmond-other.json": dashboard.replace("lab", "other"),
        "conf/view_jobmond-lab.json": '{"view_name": "jobmond-lab", "items": []}',
        "graph.d/jobmond_torque_jobs_report.json": report.replace("slurm", "torque"),
        "graph.d/jobmond_torque_jobs_report.php": code.replace("slurm", "torque"),
        "graph.d/jobmond_slurm_wait_report.json": '{"title": "ours is better"}',
        "graph.d/jobmond_slurm_nodes_report.php": "<?php",
        "templates/jobmond/header.tpl": "the site's",
    }
    for name, text in own.items():
        (frontend / name).write_text(text)
    assert "the view jobmond-lab is the site's own" in run("enable")
    run("disable")
    assert {name: (frontend / name).read_text() for name in own} == own
    assert reports(frontend) == ["jobmond_slurm_wait_report"]


def test_a_graph_that_the_site_put_on_the_cluster_page_stays_in_its_place(run, frontend):
    run("enable")
    chosen = ["jobmond_slurm_health_report", *reports(frontend), "io_report"]
    (frontend / "conf/cluster_lab.json").write_text(json.dumps({"included_reports": chosen}))
    run("enable")
    assert reports(frontend) == chosen


def test_files_of_earlier_releases_are_ours(run, frontend):
    before = tree(frontend)
    item = {"graph": "jobmond_slurm_jobs_report", "cluster": "lab"}
    (frontend / "conf/view_jobmond-lab.json").write_text(
        json.dumps({"jobmond_backends": ["slurm"], "items": [item, {"aggregate_graph": "true"}]})
    )
    (frontend / "graph.d/jobmond_slurm_jobs_report.json").write_text(
        json.dumps({"jobmond": {"backend": "slurm", "on_cluster_page": True}})
    )
    run("enable")
    assert "jobmond_slurm_cores_report" in graphs(frontend)
    run("disable")
    assert tree(frontend) == before


@pytest.mark.parametrize(
    "lab",
    [
        cluster(head=""),
        "",
        cluster(head=poll(up=0) + poll("myq", up=0)),
        cluster(head=poll() + poll("myq", age=99)),
    ],
    ids=["silent", "unknown to gmetad", "failed", "fewer figures"],
)
def test_a_quiet_cluster_keeps_its_graphs(run, gmetad, frontend, lab):
    def kept():
        files = {path: text for path, text in tree(frontend).items() if "view_" not in path.name}
        return files, sorted(graphs(frontend)), view(frontend)["jobmond_backends"]

    other = cluster("other", head=poll("torque"))
    slurm = poll(gpus_total=4, cores_measured=1, queue_batch_cores_used=1)
    described = metric("jobmond_myq_up", 1, DESC="batch backend: myq")
    gmetad.clusters = cluster(head=slurm + poll("myq", jobs_running=1) + described) + other
    run("enable")
    before = kept()
    assert {"jobmond_slurm_gpus_report", "jobmond_myq_jobs_report"} <= set(before[1])
    gmetad.clusters = lab + other
    run("enable")
    assert kept() == before


def test_a_failed_poll_and_a_quiet_backend_are_told(run, gmetad, frontend):
    gmetad.clusters = cluster(head=poll(up=0))
    assert "the last poll of slurm failed" in run("enable")
    assert "jobmond_slurm_gpus_report" not in reports(frontend)
    gmetad.clusters = cluster(head=poll("torque"))
    assert "slurm is quiet" in run("enable")
    run("disable")
    run("enable")
    assert view(frontend)["jobmond_backends"] == ["torque"]


def test_polls_may_be_quicker_than_gmetad(frontend, gmond, tmp_path):
    """The real one reads gmond every 5 s, and hides what lives for 2 s until its next reading."""

    def shows_the_poll():
        return b"jobmond_slurm_up" in labs.fetch(port)

    def send():
        poll = {"jobmond_slurm_up": 1, "jobmond_slurm_heartbeat": "1"}
        poll["jobmond_slurm_packets_sent"] = 6
        labs.send_as("head", poll, gmond.port, dmax=2)
        return True

    with labs.gmetad(tmp_path, [gmond]) as port, ThreadPoolExecutor() as pool:
        with (frontend / "conf.php").open("a") as conf:
            conf.write(f"$conf['ganglia_port'] = {port + 1};\n")
        eventually(lambda: send() and shows_the_poll())
        eventually(lambda: send() and not shows_the_poll())
        enabling = pool.submit(sites.jobmond_web, "enable", "--root", frontend)
        eventually(lambda: send() and enabling.done())
    assert "lab: slurm: " in enabling.result().stdout, enabling.result().stderr


@pytest.mark.parametrize("shared", ["elsewhere.json", "conf/cluster_shared.json"])
def test_a_linked_cluster_file_stays_a_link(run, frontend, shared):
    link, target = frontend / "conf/cluster_lab.json", frontend / shared
    target.write_text('{"included_reports": []}')
    link.symlink_to(target)
    run("enable")
    assert link.is_symlink() and "jobmond_slurm_jobs_report" in target.read_text()
    run("disable")
    assert link.is_symlink() and reports(frontend) == []


def test_a_link_that_another_account_made_is_not_followed(run, frontend):
    need_root()
    link, target = frontend / "conf/cluster_lab.json", frontend / "roots.json"
    target.write_text("{}")
    link.symlink_to(target)
    os.lchown(link, 54321, 54321)
    before = tree(frontend)
    assert "another account's file" in run("enable", 1)
    assert tree(frontend) == before


def test_a_link_of_the_sites_in_place_of_the_page_stays(run, frontend):
    (frontend / "jobmond").symlink_to("conf")
    assert "is not ours" in run("enable", 1)
    run("disable")
    assert os.readlink(frontend / "jobmond") == "conf"


def test_ways_to_name_the_root(php, frontend):
    for arguments in (["enable", f"--root={frontend}"], ["--root", frontend, "disable"]):
        assert sites.jobmond_web(*arguments, php=php).returncode == 0
        assert (frontend / "jobmond").exists() == ("enable" in arguments)
    for arguments in (["enable", "--root"], ["enable", "--root="], ["--root", frontend]):
        assert sites.jobmond_web(*arguments, php=php).returncode == 2


def test_the_real_frontend_shows_a_changed_template():
    with sites.site(STEP="2") as site:
        conf = site.folder / "etc" / "conf.php"
        for name in ("first", "second", "third"):  # all older than any compiled copy
            (site.root / "templates" / name).mkdir()
            (site.root / "templates" / name / "footer.tpl").write_text(f"[{name} footer]")
            (site.root / "templates" / name / "cluster_extra.tpl").write_text(f"[{name} extra]")
            # One that includes others, and has to be given all the page's variables.
            for part in ("cluster_view", "cluster_overview", "cluster_host_metric_graphs"):
                shutil.copy(
                    site.root / f"templates/default/{part}.tpl", site.root / "templates" / name
                )
        poll = {"jobmond_slurm_up": 1, "jobmond_slurm_heartbeat": "1"}
        site.send("head", {**poll, "jobmond_slurm_packets_sent": 6, "load_one": 1, "cpu_num": 1})

        def assert_shown(name):
            site.enable()
            page = sites.get(f"{site.url}/?c=lab")[1].decode()
            assert f"[{name} footer]" in page and f"[{name} extra]" in page
            assert "Batch jobs" in page and "Overview of lab" in page

        conf.write_text(conf.read_text() + "$conf['template_name'] = 'first';\n")
        assert_shown("first")
        conf.write_text(conf.read_text().replace("first", "second"))  # above our lines
        assert_shown("second")
        conf.write_text(conf.read_text() + "$conf['template_name'] = 'third';\n")  # below them
        assert_shown("third")
