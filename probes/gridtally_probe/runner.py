"""Runs a scheduler's command-line tool."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from gridtally_probe.errors import UnavailableError

Verdict = Callable[[int, str], str | None]
"""From a tool's exit status and standard error: how it failed, or None if it did not."""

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
) -> Iterator[bytes]:
    """The output goes through a file: none of it counts unless the tool succeeds, and it can be large."""
    program = str(Path(directory, tool)) if directory else tool
    try:
        with tempfile.TemporaryFile() as output:
            done = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=environment,
                timeout=timeout_seconds,
                check=False,
            )
            if failure := verdict(done.returncode, done.stderr.decode(errors="replace").strip()):
                raise UnavailableError(f"{tool} {failure}")
            # A tool may ignore failed writes, as Slurm's do.
            if shutil.disk_usage(tempfile.gettempdir()).free < _MIN_FREE_BYTES:
                raise UnavailableError(f"{tempfile.gettempdir()} is too full for the output of {tool}")
            output.seek(0)
            yield from iter(partial(output.read, _CHUNK_BYTES), b"")
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{tool} did not answer in {timeout_seconds} s") from None
    except OSError as error:
        raise UnavailableError(f"{program} cannot be run: {error.strerror}") from error
