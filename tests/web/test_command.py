"""`jobmond-web enable` and `disable`, under PHP 7.4 and 8."""

import json
import os
import subprocess

import pytest

from tests.web import sites
from tests.web.canned import cluster, metric, poll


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


@pytest.mark.parametrize("ending", ["", "?>\n", "// no line end", "$conf['template_name'] = 'x';"])
def test_enabling_twice_is_once_and_disabling_undoes_it(run, php, frontend, gmetad, ending):
    with (frontend / "conf.php").open("a") as conf:
        conf.write(ending)
    before = tree(frontend)
    run("enable")
    once = tree(frontend)
    assert template_name(php, frontend) == "jobmond"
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


def test_the_sites_own_choice_of_graphs_stays(run, frontend):
    own = {"included_reports": ["io_report"], "excluded_reports": ["mem_report"]}
    file = frontend / "conf/cluster_lab.json"
    file.write_text(json.dumps(own))
    run("enable")
    assert reports(frontend)[:2] == ["io_report", "jobmond_slurm_jobs_report"]
    run("disable")
    assert json.loads(file.read_text()) == own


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
