"""Runs HTCondor's command-line tools."""

import os
from collections.abc import Iterable, Iterator

from gridtally_probe.htcondor.ad_splitting import BLANK_LINE, RawAd, split_ads
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.runner import output_of


class CondorCommands:
    def __init__(self, settings: HTCondorSettings) -> None:
        self._settings = settings

    def config(self, name: str) -> str:
        """A configuration value as the schedd sees it; empty if it has none."""
        output = self.run("condor_config_val", "-subsystem", "SCHEDD", name, harmless="Not defined")
        return os.fsdecode(b"".join(output)).strip()

    def jobs(self, constraint: str, attributes: Iterable[str] = ()) -> Iterator[RawAd]:
        # Without -stream-results, condor_q holds the whole queue in order to sort it.
        return self._ads(("condor_q", "-allusers", "-stream-results"), constraint, attributes)

    def slots(self, constraint: str, attributes: Iterable[str]) -> Iterator[RawAd]:
        return self._ads(("condor_status",), constraint, attributes)

    def _ads(self, command: tuple[str, ...], constraint: str, attributes: Iterable[str]) -> Iterator[RawAd]:
        projection = ("-attributes", names) if (names := ",".join(attributes)) else ()
        output = self.run(*command, "-long", "-constraint", constraint, *projection)
        return (block for block in split_ads(output, BLANK_LINE) if block.body.strip())

    def run(self, tool: str, *arguments: str, harmless: str | None = None) -> Iterator[bytes]:
        """Gives nothing unless the tool succeeds, or fails with the `harmless` complaint."""

        def verdict(status: int, told: str) -> str | None:
            complaint = " ".join(told.split())[:300]
            if not status or (harmless and harmless in complaint):
                return None
            return f"failed with status {status}: {complaint}"

        settings = self._settings
        config = {"CONDOR_CONFIG": settings.condor_config} if settings.condor_config else {}
        return output_of(
            tool,
            arguments,
            directory=settings.bin_directory,
            environment=os.environ | config,
            timeout_seconds=settings.timeout_seconds,
            verdict=verdict,
        )
