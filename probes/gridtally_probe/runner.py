"""Runs a command-line tool to its end."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from gridtally_probe.errors import UnavailableError

Verdict = Callable[[int, str], str | None]
"""A verdict takes a tool's exit status and standard error, and describes the failure or returns None."""

_CHUNK_BYTES = 64 * 1024
_MIN_FREE_BYTES = 1 << 20


def output_of(
    tool: str,
    arguments: Sequence[str],
    *,
    directory: str | None,
    environment: Mapping[str, str],
    timeout_seconds: float,
    verdict: Verdict,
    standard_input: bytes = b"",
) -> Iterator[bytes]:
    """Runs a tool into a temporary file, and yields the output only if the tool succeeded."""
    program = str(Path(directory, tool)) if directory else tool
    try:
        with tempfile.TemporaryFile() as output:
            result = _execute([program, *arguments], output, environment, timeout_seconds, standard_input)
            if failure := verdict(*result):
                raise UnavailableError(f"{tool} {failure}")
            # A tool may ignore failed writes, as Slurm's do.
            if shutil.disk_usage(tempfile.gettempdir()).free < _MIN_FREE_BYTES:
                raise UnavailableError(f"{tempfile.gettempdir()} is too full for the output of {tool}")
            output.seek(0)
            yield from iter(partial(output.read, _CHUNK_BYTES), b"")
    except OSError as error:
        raise UnavailableError(f"{program} cannot be run: {error.strerror}") from error


def run(
    command: Sequence[str | Path], *, environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> None:
    """Runs a program for its effect. If it fails, the error holds the first lines that it printed."""
    with tempfile.TemporaryFile() as output:
        status, complaint = _execute(command, output, environment, folder=folder)
        output.seek(0)
        lines = (output.read(_CHUNK_BYTES).decode(errors="replace") + complaint).splitlines()
    if status:
        raise UnavailableError("\n".join(lines[:2]) or f"exit status {status}")


def _execute(
    command: Sequence[str | Path],
    output: IO[bytes],
    environment: Mapping[str, str] | None,
    timeout_seconds: float | None = None,
    standard_input: bytes = b"",
    folder: Path | None = None,
) -> tuple[int, str]:
    """Returns the exit status and standard error."""
    try:
        done = subprocess.run(
            command,
            input=standard_input,
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=folder,
            timeout=timeout_seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{Path(command[0]).name} did not answer in {timeout_seconds} s") from None
    except OSError as error:
        raise UnavailableError(f"{command[0]} cannot be run: {error.strerror}") from error
    return done.returncode, done.stderr.decode(errors="replace").strip()
