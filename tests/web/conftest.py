import shutil

import pytest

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
        + "".join(f"$conf['{key}'] = '{root}/conf';\n" for key in folders)
    )
    return root
