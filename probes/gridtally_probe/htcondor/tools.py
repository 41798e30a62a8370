"""Runs HTCondor's command-line tools."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from gridtally_probe.errors import UnavailableError
from gridtally_probe.htcondor.blocks import BLANK_LINE, CHUNK_BYTES, Block, blocks
from gridtally_probe.htcondor.settings import HTCondorSettings


class Tools:
    def __init__(self, settings: HTCondorSettings) -> None:
        self._settings = settings

    def config(self, name: str) -> str:
        """A configuration value as the schedd sees it; empty if it has none."""
        output = self.run("condor_config_val", "-subsystem", "SCHEDD", name, harmless="Not defined")
        return os.fsdecode(b"".join(output)).strip()

    def jobs(self, constraint: str, attributes: Iterable[str] = ()) -> Iterator[Block]:
        # Without -stream-results, condor_q holds the whole queue in order to sort it.
        return self._ads(("condor_q", "-allusers", "-stream-results"), constraint, attributes)

    def slots(self, constraint: str, attributes: Iterable[str]) -> Iterator[Block]:
        return self._ads(("condor_status",), constraint, attributes)

    def _ads(self, command: tuple[str, ...], constraint: str, attributes: Iterable[str]) -> Iterator[Block]:
        projection = ("-attributes", names) if (names := ",".join(attributes)) else ()
        output = self.run(*command, "-long", "-constraint", constraint, *projection)
        return (block for block in blocks(output, BLANK_LINE) if block.body.strip())

    def run(self, tool: str, *arguments: str, harmless: str | None = None) -> Iterator[bytes]:
        """The output goes through a file: none of it counts unless the tool succeeds, and it can be large."""
        settings = self._settings
        program = Path(settings.bin_directory or "") / tool
        config = {"CONDOR_CONFIG": settings.condor_config} if settings.condor_config else {}
        try:
            with tempfile.TemporaryFile() as output:
                done = subprocess.run(
                    [program, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    env=os.environ | config,
                    timeout=settings.timeout_seconds,
                    check=False,
                )
                complaint = " ".join(done.stderr.decode(errors="replace").split())[:300]
                if done.returncode and not (harmless and harmless in complaint):
                    raise UnavailableError(f"{tool} failed with status {done.returncode}: {complaint}")
                output.seek(0)
                yield from iter(partial(output.read, CHUNK_BYTES), b"")
        except subprocess.TimeoutExpired as error:
            raise UnavailableError(f"{tool} gave no answer within {settings.timeout_seconds} s") from error
        except OSError as error:
            raise UnavailableError(f"cannot run {program}: {error.strerror}") from error
