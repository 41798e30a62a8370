"""Holds what every writer needs besides the jobs: names, defaults, and counts of what had to be assumed."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.values.amounts import count
from gridtally_probe.wire.feeds_pb2 import FeedJob

MAX_CELL = 8192


@dataclass(frozen=True)
class Style:
    settings: FeedSettings
    withhold_users: bool = False
    probe_name: str = "gridtally"
    notes: Counter[str] = field(default_factory=Counter)
    """This counts the records that every warning applies to."""

    def site(self, job: FeedJob) -> str:
        return self.settings.site_names.get(job.site, job.site)

    def vo(self, job: FeedJob) -> str:
        return self.settings.vos.get(job.project, "" if job.project == NO_PROJECT else job.project)

    def user(self, job: FeedJob) -> str:
        return "" if self.withhold_users else job.user

    def score_millis(self, job: FeedJob) -> int:
        return job.score_millis or round((self.settings.default_score or 0) * 1000)

    def details(self, job: FeedJob) -> dict[str, str]:
        """Returns the facts that rules match on or charge for, but for which the grid's formats have no
        field.
        """
        size = job.allocated
        return {
            # An HTCondor accounting group can end in a login.
            "account": "" if self.withhold_users else job.account,
            "qos": job.qos,
            "state": job.state,
            "gpu_types": ",".join(f"{name}={number}" for name, number in sorted(size.gpus_by_type.items())),
            "memory_mib": str(size.memory_mib or ""),
            "disk_mib": str(size.disk_mib or ""),
            "exclusive": "yes" if job.exclusive else "",
        }

    def warnings(self) -> list[str]:
        return [f"{count(number, 'record')} {remark}" for remark, number in self.notes.items()]


def utc(moment: int) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")
