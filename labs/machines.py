"""A root that is booted with its own systemd, and has no network but its own."""

import re
import signal
import subprocess
import textwrap
import time
import uuid
from contextlib import suppress
from pathlib import Path

import click
import psutil

from labs.roots import CHECKOUT, output, run
from tests.servers import wait_for

HOST_NAME = "books"
CLONE = "/root/gridtally"
"""Scripts run in this copy of the checkout."""
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

pause_option = click.option(
    "--pause", is_flag=True, help="After a failure, leave the machine running so that you can look inside."
)


def documented(page, words):
    """Returns the block of commands that has these words, from a how-to page."""
    blocks = re.findall(r"(?m)^\n((?:    .*\n)+)", (CHECKOUT / "docs/how-to" / page).read_text())
    [block] = (block for block in blocks if words in block)
    return textwrap.dedent(block)


def new_control_groups():
    """The machine's systemd takes charge of the control group that it starts in, so it gets its own."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if mount.fstype.startswith("cgroup")]
    trees = [
        mount.mountpoint for mount in mounts if mount.fstype == "cgroup2" or "name=systemd" in mount.opts
    ]
    # Where a host has both trees, systemd-nspawn repeats the path that it has in one of them in the other.
    name = f"gridtally-lab-{uuid.uuid4().hex[:8]}"
    groups = [Path(tree, name) for tree in trees]
    for group in groups:
        group.mkdir()
    return groups


class Machine:
    def __init__(self, root, *options, pause=False):
        self.root, self.options, self.pause = root, options, pause

    def __enter__(self):
        self.root.write("/etc/hostname", HOST_NAME)
        self.root.write("/etc/hosts", f"127.0.0.1 localhost {HOST_NAME}\n")
        files = output("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
        self.root.file(CLONE).mkdir()
        run("cp", "--parents", *files.splitlines(), self.root.file(CLONE), cwd=CHECKOUT)
        self.boot()
        return self

    def __exit__(self, failure, error, _):
        if failure and self.nspawn.poll() is None:
            self.run("systemctl --failed; journalctl --lines 80")
            if self.pause:
                click.echo(
                    f"{error}\nEnter with `nsenter --all --target={self.init.pid}`. End with `poweroff`."
                )
                self.nspawn.wait()
        self.nspawn.send_signal(signal.SIGTERM)  # It shuts the machine down.
        self._wait_until_off()

    def _wait_until_off(self):
        self.nspawn.wait()
        run("find", *self.groups, "-depth", "-type", "d", "-delete")

    def _join_groups(self):
        for group in self.groups:
            (group / "cgroup.procs").write_text("0")

    def boot(self):
        self.groups = new_control_groups()
        command = self.root.nspawn("--boot", "--private-network", *self.options)
        self.nspawn = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, preexec_fn=self._join_groups
        )
        self.init = wait_for(self._find_init, what="the machine's systemd")
        self.wait_for("systemctl is-active multi-user.target")

    def _find_init(self):
        assert self.nspawn.poll() is None, "systemd-nspawn has ended"
        for child in psutil.Process(self.nspawn.pid).children():
            with suppress(psutil.NoSuchProcess):
                if child.name() == "systemd":
                    return child
        return None

    def reboot(self):
        self.init.send_signal(signal.SIGRTMIN + 5)  # What `systemctl reboot` asks of this systemd.
        self._wait_until_off()
        self.boot()

    def crash(self):
        """Kills all its processes at once, and boots again."""
        self.init.kill()
        self._wait_until_off()
        self.boot()

    def _command(self, script):
        # As a service, the script gets the machine's limits. Entering its namespaces alone would keep ours.
        inside = ("nsenter", "--all", f"--target={self.init.pid}", "env", "-i", f"PATH={PATH}")
        service = ("systemd-run", "--quiet", "--pipe", "--collect", "--uid=root", "--expand-environment=no")
        return [*inside, *service, f"--working-directory={CLONE}", "bash", "-euo", "pipefail", "-c", script]

    def run(self, script):
        run(*self._command(script))

    def output(self, script):
        return output(*self._command(script))

    def wait_for(self, script, seconds=600):
        def succeeds():
            done = subprocess.run(self._command(script), stdin=subprocess.DEVNULL, capture_output=True)
            time.sleep(4 if done.returncode else 0)
            return done.returncode == 0

        wait_for(succeeds, seconds, what=script)
