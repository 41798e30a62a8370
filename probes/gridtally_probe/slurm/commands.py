"""Runs Slurm's commands."""

import os
import re
from collections.abc import Iterator

from gridtally_probe.runner import output_of
from gridtally_probe.slurm.lines import split_lines
from gridtally_probe.slurm.settings import SlurmSettings

# These would change what the commands print, or hide jobs and nodes.
_IGNORED_VARIABLES = ("SACCT_", "SQUEUE_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS")
_DATABASE_ERROR = re.compile(r"error:.*(slurmdbd|persist|database|DBD_)", re.IGNORECASE)


class SlurmCommands:
    def __init__(self, settings: SlurmSettings) -> None:
        self._settings = settings

    def lines(self, command: str, *arguments: str, standard_input: bytes = b"") -> Iterator[str]:
        """Runs a command and yields its lines. If it fails, UnavailableError comes before any line."""
        settings = self._settings
        if settings.remote_cluster and command != "sacctmgr":
            arguments = (f"-M{settings.remote_cluster}", *arguments)
        elif command in ("sacct", "sinfo", "squeue"):
            arguments = ("--local", *arguments)
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_IGNORED_VARIABLES)
        }
        environment["SLURM_TIME_FORMAT"] = "%s"
        if settings.slurm_conf:
            environment["SLURM_CONF"] = settings.slurm_conf
        output = output_of(
            command,
            arguments,
            directory=settings.bin_directory,
            environment=environment,
            timeout_seconds=settings.timeout_seconds,
            verdict=_verdict,
            standard_input=standard_input,
        )
        yield from split_lines(output)

    def table(self, width: int, command: str, *arguments: str) -> Iterator[list[str]]:
        """Runs a command and yields the first `width` fields of each line that has that many."""
        rows = (line.split("|") for line in self.lines(command, *arguments))
        return ([field.strip() for field in row[:width]] for row in rows if len(row) >= width)

    def configuration(self, command: str) -> dict[str, str]:
        """Returns `show config` as a dictionary: slurmctld's from scontrol, or slurmdbd's from sacctmgr."""
        pairs = (line.partition("=") for line in self.lines(command, "show", "config"))
        return {name.strip(): value.strip() for name, equals, value in pairs if equals}


def _verdict(status: int, stderr: str) -> str | None:
    if not status and not _DATABASE_ERROR.search(stderr):
        return None
    return "failed: " + (stderr.rpartition("\n")[2][:300] or f"exit status {status}")
