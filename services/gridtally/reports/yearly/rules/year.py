"""What the service has answered about one year."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from gridtally_probe.wire.query_pb2 import UsageRow

BREAKDOWNS = {"label.field": "Field", "group": "Group", "label.funder": "Funder", "project": "Project"}
"""Awards and usage are listed by each of these dimensions, under these headings."""


class Share(NamedTuple):
    """This is a project's part in one category, while it had one field, group and funder."""

    names: Mapping[str, str]
    """The keys are those of BREAKDOWNS, and `category`."""
    brought_millis: int = 0
    awarded_millis: int | None = 0
    """This is None if the caller may not see the project's grants."""
    charged_millis: int = 0
    refunded_millis: int = 0


class Amounts(NamedTuple):
    """These are in one category's unit. None is unknown."""

    brought: float | None
    awarded: float | None
    used: float
    used_percent: float | None

    @classmethod
    def of(cls, shares: Iterable[Share], millis_per_unit: int) -> "Amounts":
        shares = list(shares)
        used = sum(share.charged_millis - share.refunded_millis for share in shares) / millis_per_unit
        if any(share.awarded_millis is None for share in shares):
            return cls(None, None, used, None)
        brought = sum(share.brought_millis for share in shares) / millis_per_unit
        awarded = sum(share.awarded_millis or 0 for share in shares) / millis_per_unit
        return cls(
            brought, awarded, used, 100 * used / (brought + awarded) if brought + awarded > 0 else None
        )


@dataclass(frozen=True)
class Year:
    number: int
    today: date
    centre: str
    subject: str
    """This says whose usage is reported. It is empty for the whole centre."""
    units: Mapping[str, str]
    """Each category has its unit here, in the order of the site files."""
    titles: Mapping[str, str]
    shares: Sequence[Share]
    cuts: Mapping[str, Sequence[UsageRow]]
    """The keys are what `usage --by` takes, such as `month,category`."""
    warnings: Sequence[str]
    missing_peers: Sequence[str]

    @property
    def is_over(self) -> bool:
        return self.today.year > self.number

    @property
    def months(self) -> list[str]:
        return [f"{self.number}-{month:02}" for month in range(1, 13)]
