"""What every reader takes and gives."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

FORMAT_VERSION = 2
"""Of a usage record, and so of a batch or a reject that holds any."""
READABLE_FORMATS = range(1, FORMAT_VERSION + 1)
RECORDLESS_FORMAT = 1
"""Of a heartbeat's or snapshot's batch, and of a reject that holds text. Format 2 did not change these."""


@dataclass(frozen=True)
class ReadOptions:
    site: str
    timezone: tzinfo
    """For times printed without a zone."""
    cluster: str | None = None
    """Outranks the name in the data."""
    fields: tuple[str, ...] | None = None
    """The columns of sacct output that has no header."""
    delimiter: str | None = None
    machine_attributes: tuple[str, ...] = ()
    """HTCondor: further machine attributes to report, for rules to match."""
    job_attributes: tuple[str, ...] = ()
    """HTCondor: further job attributes to report, for rules to match."""


class NotARun(NamedTuple):
    """A step, or a job that never held resources: counted, and not sent."""

    reason: str


Reading = UsageRecord | NotARun | Reject
"""A reader gives exactly one for each row or ad, so that nothing vanishes."""


def run_key(record: UsageRecord | Reject) -> str:
    """A job's identity. The books refuse a site, cluster or local id with a slash in it."""
    return f"{record.site}/{record.cluster}/{record.local_id}/{record.submit_time}"
