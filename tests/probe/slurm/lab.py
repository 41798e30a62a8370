"""A real Slurm cluster on this host, shaped like Jean Zay. slurm-lab.sh lists its nodes, users and accounts.

Import `slurm_lab` into a conftest.py to use it.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import wait_for

SCRIPT = Path(__file__).with_name("slurm-lab.sh")
PACKAGES = "slurmctld slurmd slurm-client slurmdbd mariadb-server munge iproute2"
PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sacct", "mariadbd", "munged", "ip", "unshare", "setpriv")
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Lab:
    cluster = "jz"

    def __init__(self, folder):
        self.folder = Path(folder)
        self.hook_directory = self.folder / "hooks"

    def script(self, action, *arguments):
        command = [SCRIPT, action, self.folder, *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=os.environ | {"PATH": PATH}
        )
        if done.returncode:
            raise RuntimeError(f"{action} {arguments}: {done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def run(self, command, user="root"):
        """Runs a command, given as a list or as a shell would split it, inside the cluster."""
        words = shlex.split(command) if isinstance(command, str) else command
        return self.script("exec", *words) if user == "root" else self.script("as", user, *words)

    def version(self):
        return tuple(map(int, self.run("sinfo --version").split()[1].split(".")[:2]))

    def submit(self, user, options, script):
        """Submits a job and returns its id."""
        words = ["sbatch", "--parsable", "-o", "/dev/null", *shlex.split(options), "--wrap", script]
        return self.run(words, user).strip()

    def states(self, *jobs):
        """Returns the states of those jobs that are still in the queue."""
        rows = (line.split() for line in self.run("squeue -h -o '%F %T'").splitlines())
        return [state for job, state in rows if not jobs or job in jobs]

    def await_running(self, *jobs):
        wait_for(lambda: self.states(*jobs) == ["RUNNING"] * len(jobs), what=f"jobs {jobs} to run")

    def await_end(self, *jobs):
        wait_for(lambda: not self.states(*jobs), what=f"jobs {jobs} to end")

    def await_database(self):
        wait_for(lambda: "DBD Agent queue size: 0\n" in self.run("sdiag"), what="slurmdbd to catch up")

    def sql(self, statement):
        socket = self.folder / "run/mysql.sock"
        return self.run(["mariadb", "--no-defaults", "-N", "-S", socket, "slurm_acct_db", "-e", statement])

    @contextmanager
    def without(self, daemon):
        """Stops slurmdbd or slurmctld for a while."""
        self.script("halt", daemon)
        try:
            yield
        finally:
            self.run([daemon])
            ping = "sacctmgr -n show tres" if daemon == "slurmdbd" else "sdiag"
            self.run(["timeout", "60", "sh", "-c", f"until {ping} >/dev/null 2>&1; do sleep .2; done"])

    @contextmanager
    def configured(self, **settings):
        """Adds lines to slurm.conf for a while."""
        before = (self.folder / "etc/slurm.conf").read_text()
        try:
            self._reconfigure(before + "".join(f"{name}={value}\n" for name, value in settings.items()))
            yield
        finally:
            self._reconfigure(before)

    def _reconfigure(self, text):
        # The nodes may still be reading the file for the last change, and one that finds it empty exits.
        draft = self.folder / "etc/slurm.conf.new"
        draft.write_text(text)
        draft.replace(self.folder / "etc/slurm.conf")
        self.run("scontrol reconfigure")

    @contextmanager
    def private_database(self):
        """Has slurmdbd hide other users' jobs for a while."""
        path = self.folder / "etc/slurmdbd.conf"
        before = path.read_text()
        with self.without("slurmdbd"):
            path.write_text(before + "PrivateData=jobs\n")
        try:
            yield
        finally:
            with self.without("slurmdbd"):
                path.write_text(before)

    def bin_directory(self, user="probe"):
        """Returns a folder of wrappers that run Slurm's commands inside the cluster, as this user."""
        folder = self.folder / f"bin-{user}"
        folder.mkdir(exist_ok=True)
        for name in ("sacct", "sacctmgr", "scontrol", "sdiag", "sinfo", "squeue", "sshare"):
            (folder / name).write_text(
                f"#!/bin/sh\nexport PATH={PATH} SLURM_CONF={self.folder}/etc/slurm.conf\n"
                f'exec nsenter -t "$(cat {self.folder}/run/holder.pid)" -n -u -m '
                f'setpriv --reuid={user} --regid=hpc --clear-groups {name} "$@"\n'
            )
            (folder / name).chmod(0o755)
        return folder


def why_unavailable():
    if lacking := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        return f"no {lacking[0]}: apt-get install --no-install-recommends {PACKAGES}"
    if os.geteuid():
        return "a real Slurm needs root, for its private network and users"
    if subprocess.run(["unshare", "-n", "-u", "-m", "true"], capture_output=True).returncode:
        return "a real Slurm needs namespaces, and unshare is refused here"
    return None


@contextmanager
def running_lab():
    # Under /tmp, because its Unix sockets need a short path that every user can reach.
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder:
        lab = Lab(folder)
        try:
            lab.script("start")
            yield lab
        finally:
            lab.script("stop")


@pytest.fixture(scope="session")
def slurm_lab():
    if reason := why_unavailable():
        pytest.skip(reason)
    with running_lab() as lab:
        yield lab
