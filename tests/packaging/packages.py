"""Builds the packages that the tests install."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support import ROOT, need

PACKAGING = ROOT / "packaging"


class Built(NamedTuple):
    source: Path
    binary: Path
    web: Path


def output(*argv, **variables):
    env = {**os.environ, **variables}
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(folder, *options, tree=ROOT, **variables):
    need("rpmbuild")
    output(tree / "packaging/build-rpm", *options, folder, **variables)
    (source,) = folder.glob("*.src.rpm")
    (binary,) = set(folder.glob("jobmond-[0-9]*.rpm")) - {source}
    (web,) = folder.glob("jobmond-web-*.noarch.rpm")
    return Built(source, binary, web)


def rpmbuild(folder, name, *argv):
    need("rpmbuild")
    output("rpmbuild", "--define", f"_topdir {folder}", *argv)
    (package,) = folder.glob(f"RPMS/*/{name}-[0-9]*.rpm")
    return package


def old_package(folder, init):
    spec = Path(__file__).with_name("old-package.spec")
    return rpmbuild(folder, "jobmonarch-jobmond", "--define", f"with_{init} 1", "-bb", spec)
