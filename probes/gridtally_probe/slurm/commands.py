"""Runs Slurm's commands."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gridtally_probe.errors import UnavailableError
from gridtally_probe.slurm import text
from gridtally_probe.slurm.settings import SlurmSettings

# These would change what the commands print, or hide jobs and nodes.
_DEFAULTS = ("SACCT_", "SQUEUE_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS")
_DATABASE_FAULT = re.compile(r"error:.*(slurmdbd|persist|database|DBD_)", re.IGNORECASE)


class Commands:
    def __init__(self, settings: SlurmSettings) -> None:
        self._settings = settings

    def lines(self, command: str, *arguments: str) -> Iterator[str]:
        """Gives nothing unless the command succeeds. The output waits in a file, not in memory."""
        settings = self._settings
        if settings.remote_cluster and command != "sacctmgr":
            arguments = (f"-M{settings.remote_cluster}", *arguments)
        elif command in ("sacct", "sinfo", "squeue"):
            arguments = ("--local", *arguments)
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_DEFAULTS)}
        environment["SLURM_TIME_FORMAT"] = "%s"
        if settings.slurm_conf:
            environment["SLURM_CONF"] = settings.slurm_conf
        program = str(Path(settings.bin_directory, command)) if settings.bin_directory else command
        try:
            with tempfile.TemporaryFile() as output:
                done = subprocess.run(
                    [program, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    env=environment,
                    timeout=settings.timeout_seconds,
                    check=False,
                )
                told = done.stderr.decode(errors="replace").strip()
                if done.returncode or _DATABASE_FAULT.search(told):
                    cause = told.rpartition("\n")[2][:300] or f"exit status {done.returncode}"
                    raise UnavailableError(f"{command} failed: {cause}")
                if shutil.disk_usage(tempfile.gettempdir()).free < 1 << 20:  # Slurm ignores failed writes.
                    raise UnavailableError(f"{tempfile.gettempdir()} is too full for the output of {command}")
                output.seek(0)
                yield from text.lines(iter(partial(output.read, 1 << 16), b""))
        except subprocess.TimeoutExpired:
            raise UnavailableError(f"{command} did not answer in {settings.timeout_seconds} s") from None
        except OSError as error:
            raise UnavailableError(f"{program} cannot be run: {error.strerror}") from error

    def table(self, width: int, command: str, *arguments: str) -> Iterator[list[str]]:
        """The rows of output separated by |, without the line that names a remote cluster."""
        rows = (line.split("|") for line in self.lines(command, *arguments))
        return ([field.strip() for field in row[:width]] for row in rows if len(row) >= width)

    def configuration(self, command: str) -> dict[str, str]:
        """slurmctld's from scontrol, or slurmdbd's from sacctmgr, whose own section comes last."""
        pairs = (line.partition("=") for line in self.lines(command, "show", "config"))
        return {name.strip(): value.strip() for name, equals, value in pairs if equals}
