"""APEL's repository on MariaDB, with a database and an outgoing folder for each feed."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import click

from gridtally.operations.stack.processes import free_ports
from labs.roots import output, run
from tests.servers import wait_for

SSM_USER = 61001
PACKAGES = ("dirq", "future", "iso8601", "pymysql", "pyopenssl<23.3", "stomp.py<8.1.1")
TOTALS = """SELECT VO, SubmitHost, SUM(NumberOfJobs), SUM(WallDuration * Processors),
    SUM(NormalisedWallDuration * Processors), SUM(CpuDuration) FROM VNormalisedSuperSummaries GROUP BY 1, 2"""


class Apel:
    def __init__(self, source, ssm_source, python, folder, port):
        self._source, self.python, self._folder, self._port = source, python, folder, port
        self._environment = os.environ | {"PYTHONPATH": f"{source}:{ssm_source}", "TZ": "UTC"}

    def sql(self, *arguments, **how):
        return output("mariadb", "--no-defaults", "-NB", "-h127.0.0.1", f"-P{self._port}", *arguments, **how)

    def add_feed(self, name):
        """Returns the feed's outgoing folder, which is set up as the manual says."""
        self.sql("-e", f"CREATE DATABASE `{name}`")
        with (self._source / "schemas/server.sql").open() as schema:
            self.sql(name, stdin=schema)
        for path in (self._folder / name, self._folder / name / "outgoing"):
            path.mkdir()
            os.chown(path, SSM_USER, SSM_USER)
            path.chmod(0o2770)
        return path

    def totals(self, name, layout):
        """Takes in the waiting messages. Returns what APEL would publish, by VO and cluster."""
        script = Path(__file__).with_name("apel_side.py")
        arguments = self._source, self._folder / name, layout, self._port, SSM_USER
        run(self.python, "-P", "-W", "ignore", script, *arguments, env=self._environment)
        rows = (line.split("\t") for line in self.sql(name, "-e", TOTALS).splitlines())
        return {(vo, host): tuple(map(int, sums)) for vo, host, *sums in rows if set(sums) != {"0"}}


@contextmanager
def running_apel(source, ssm_source, cache):
    python = cache / "apel/bin/python"
    if not python.exists():
        run(sys.executable, "-m", "venv", cache / "apel")
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGES)
    with tempfile.TemporaryDirectory() as name:
        folder, [port] = Path(name), free_ports([0])
        folder.chmod(0o755)
        _make_certificates(folder)
        options = ["--no-defaults", "--user=root", f"--datadir={folder}/data"]
        output("mariadb-install-db", *options, "--skip-test-db", "--auth-root-authentication-method=normal")
        options += [f"--socket={folder}/socket", "--bind-address=127.0.0.1", f"--port={port}"]
        with subprocess.Popen(["mariadbd", *options], stderr=subprocess.DEVNULL) as server:
            try:
                apel = Apel(source, ssm_source, python, folder, port)
                wait_for(
                    lambda: apel.sql("-e", "SELECT 1", stderr=subprocess.DEVNULL),
                    passing=click.ClickException,
                )
                yield apel
            finally:
                server.terminate()


def _make_certificates(folder):
    (folder / "ca").mkdir()
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=ssm.example.org"]
    run(*request, "-keyout", folder / "key.pem", "-out", folder / "ca/host.pem", stderr=subprocess.DEVNULL)
    os.chown(folder / "key.pem", SSM_USER, SSM_USER)
    run("openssl", "rehash", folder / "ca")
