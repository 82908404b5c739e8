"""A site's frontend under a real Apache on loopback, with the manual's accounts and sudo rule."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from tests import labs
from tests.support import ROOT, eventually, need, need_root
from tests.web import sites
from tests.web.browser import listens

WEB_ACCOUNT, SERVICE_ACCOUNT = "www-data", "daemon"  # the second stands in for jobmond
MODULES = ("mpm_prefork", "authz_core", "dir", "mime", "alias", "actions", "cgi", "env")
# The rule holds only in Apache's own namespaces. There, sudo need not look the host's name up.
ALONE = 'mount --bind "$0" /etc/sudoers && hostname localhost && exec "$@"'


def _install(folder):
    """Copies what the RPMs would install, since other accounts may not reach this checkout."""
    shutil.copytree(ROOT / "jobmond", folder / "jobmond")
    shutil.copytree(ROOT / "plugins", folder, dirs_exist_ok=True)
    launcher = (ROOT / "packaging/launcher").read_text().replace("/usr/share/jobmond", str(folder))
    (folder / "launcher").write_text(launcher)
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    (folder / "launcher").chmod(0o755)


@contextlib.contextmanager
def serving(site):
    """Yields the path of the history, in a folder that only the service's account can enter."""
    need("apache2", "sudo", "unshare")
    need_root()
    folder, port, php = site.folder, labs.free_ports(1), Path(sites.php74())
    _install(folder / "share")
    (folder / "state").mkdir(0o700)
    shutil.chown(folder / "state", SERVICE_ACCOUNT)
    history = folder / "state/history.sqlite"
    command = f"{folder}/share/launcher web-query --history {history}"
    (folder / "sudoers").write_text(f"{WEB_ACCOUNT} ALL=({SERVICE_ACCOUNT}) NOPASSWD: {command}\n")
    (folder / "sudoers").chmod(0o440)
    site.use_history(["sudo", "-nu", SERVICE_ACCOUNT, *command.split()])
    site.plugin = folder / "share/ganglia-web"
    subprocess.run(["chown", "-R", WEB_ACCOUNT, folder / "web"], check=True)
    (folder / "php.ini").write_text("display_errors = 0\nlog_errors = 1\nerror_reporting = -1\n")
    (folder / "types").write_text("text/html html\ntext/css css\ntext/javascript js\n")
    (folder / "apache.conf").write_text(
        "".join(f"LoadModule {m}_module /usr/lib/apache2/modules/mod_{m}.so\n" for m in MODULES)
        + f"""
        ServerName 127.0.0.1
        Listen 127.0.0.1:{port}
        User {WEB_ACCOUNT}
        Group {WEB_ACCOUNT}
        PidFile {folder}/apache.pid
        ErrorLog {folder}/web.log
        TypesConfig {folder}/types
        DocumentRoot {folder}/www
        DirectoryIndex index.php index.html
        ScriptAlias /php {php.with_name(php.name.replace("php", "php-cgi"))}
        SetEnv PHPRC {folder}/php.ini
        Action php /php
        AddHandler php .php
        """
    )
    apache = ["/usr/sbin/apache2", "-d", folder, "-f", folder / "apache.conf", "-DFOREGROUND"]
    alone = ["unshare", "--mount", "--uts", "sh", "-c", ALONE, folder / "sudoers"]
    # In a session of its own, since Apache stops by signalling its whole process group.
    with subprocess.Popen([*alone, *apache], start_new_session=True) as server:
        try:
            eventually(lambda: listens(port))
            site.url = f"http://127.0.0.1:{port}/ganglia"
            yield history
        finally:
            server.terminate()
