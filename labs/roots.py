"""Debian systems in folders, made with debootstrap and entered with systemd-nspawn."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import click

CHECKOUT = Path(__file__).resolve().parents[1]
SOURCE = "/source"
"""Where a root sees the checkout, which it cannot change."""
TESTS = "/opt/tests"
TEST_TOOLS = ("beautifulsoup4", "hypothesis", "pytest", "pytest-timeout", "pytest-xdist", "trustme")
WHEELS = "/var/cache/wheels"
APT_SETTINGS = [f"Acquire::{name}" for name in ("http", "https", "Check-Date", "Check-Valid-Until")]
AUTHORITIES = "usr/local/share/ca-certificates"


def root_options(command):
    folder = click.option(
        "--folder",
        type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
        default="/var/cache/gridtally-labs",
        show_default=True,
        help="Where the Debian systems are kept for the next run.",
    )
    mirror = click.option(
        "--mirror", help="A Debian mirror. The default is the one in this host's apt sources."
    )
    return folder(mirror(command))


def run(*command, **how):
    """Ends the lab if the command fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, text=True, **{"stdin": subprocess.DEVNULL} | how)
    if done.returncode:
        raise click.ClickException(f"status {done.returncode} from {shlex.join(words)}\n{done.stdout or ''}")
    return done.stdout


def output(*command, **how):
    return run(*command, stdout=subprocess.PIPE, **how).strip()


def expect(seen, wanted, claim):
    if seen != wanted:
        raise click.ClickException(f"it is not true that {claim}: {seen} instead of {wanted}")
    click.echo(f"ok: {claim}")


def host_mirror():
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise click.UsageError("apt knows no Debian mirror: run `apt-get update`, or give --mirror")
    return mirrors[0]


class Root:
    def __init__(self, path):
        self.path = path

    @classmethod
    def of(cls, suite, folder, mirror):
        """Returns the root of a Debian suite, which the first call makes."""
        if os.geteuid() or not all(map(shutil.which, ("debootstrap", "eatmydata", "systemd-nspawn"))):
            raise click.ClickException("this lab needs root, debootstrap, eatmydata and systemd-container")
        root = cls(folder / suite)
        if not root.path.exists():
            partial = folder / f"{suite}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            options = ("--variant=minbase", "--include=eatmydata")
            run("eatmydata", "debootstrap", *options, suite, partial, mirror or host_mirror())
            partial.rename(root.path)
        root.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)  # Installing starts no daemon.
        # The root reaches the mirrors as this host does: with its apt settings and its authorities.
        root.write(
            "/etc/apt/apt.conf.d/host", output("apt-config", "dump", "--no-empty", *APT_SETTINGS) + "\n"
        )
        shutil.copytree(f"/{AUTHORITIES}", root.path / AUTHORITIES, dirs_exist_ok=True)
        return root

    @contextmanager
    def copy(self):
        """Yields a root whose changes are forgotten afterwards."""
        with tempfile.TemporaryDirectory(dir=self.path.parent) as name:
            changes, work, merged = (Path(name, part) for part in ("changes", "work", f"copy-{os.getpid()}"))
            for folder in (changes, work, merged):
                folder.mkdir()
            layers = f"lowerdir={self.path},upperdir={changes},workdir={work}"
            run("mount", "-t", "overlay", "-o", layers, "overlay", merged)
            try:
                yield Root(merged)
            finally:
                run("umount", merged)

    def file(self, name):
        return self.path / name.lstrip("/")

    def write(self, name, text, mode=0o644):
        self.file(name).parent.mkdir(parents=True, exist_ok=True)
        self.file(name).write_text(text)
        self.file(name).chmod(mode)

    def nspawn(self, *options):
        # The host need not run systemd itself.
        alone = ("--register=no", "--keep-unit", "--link-journal=no", "--console=pipe")
        return [
            "systemd-nspawn",
            "--quiet",
            *alone,
            "-D",
            self.path,
            f"--bind-ro={CHECKOUT}:{SOURCE}",
            *options,
        ]

    def run(self, *command, online=False, options=()):
        """Runs a command in the checkout. Unless it is online, it has a network of its own."""
        network = "--resolv-conf=copy-host" if online else "--private-network"
        run(*self.nspawn(network, "--as-pid2", f"--chdir={SOURCE}", *options), *command)

    def install(self, *packages):
        apt = ("env", "DEBIAN_FRONTEND=noninteractive", "eatmydata", "apt-get", "-qq")
        self.run(*apt, "update", online=True)
        self.run(*apt, "install", "--no-install-recommends", *packages, online=True)

    def _pip(self, command, *arguments):
        if not self.file(f"{TESTS}/bin/pip").exists():
            self.run("python3", "-m", "venv", TESTS)
        pip = (
            "env",
            "PIP_CONFIG_FILE=/dev/null",
            "PIP_CERT=/etc/ssl/certs/ca-certificates.crt",
            f"{TESTS}/bin/pip",
        )
        self.run(*pip, command, "--quiet", "--constraint=constraints.txt", *arguments, online=True)

    def install_tests(self, *tools):
        """Installs the checkout as it is now, and pytest, on the root's own Python."""
        self._pip("install", ".", *TEST_TOOLS, *tools)

    def store_wheels(self):
        """From now on, the root's pip installs Gridtally without a network."""
        self._pip("wheel", "--use-pep517", f"--wheel-dir={WHEELS}", ".", "hatchling")
        self.write("/etc/pip.conf", f"[global]\nno-index = true\nfind-links = {WHEELS}\n")
