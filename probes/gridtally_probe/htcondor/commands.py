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
        """Returns a configuration value as the schedd sees it, or an empty text if it is not set."""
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
        return (raw_ad for raw_ad in split_ads(output, BLANK_LINE) if raw_ad.body.strip())

    def run(self, tool: str, *arguments: str, harmless: str | None = None) -> Iterator[bytes]:
        """Runs a tool and yields its output. A failure is ignored if its message holds `harmless`."""

        def verdict(status: int, stderr: str) -> str | None:
            complaint = " ".join(stderr.split())[:300]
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
