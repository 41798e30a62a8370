"""The journal entry that sets up a campaign, or changes it."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from gridtally.core.amounts import count
from gridtally.core.forms import Form
from gridtally.core.spelling import plain


class Campaign(Form):
    """It replaces the earlier entries of the same name."""

    kind: Literal["campaign"] = "campaign"
    name: str
    project: str
    target_events: int
    work_per_event: Decimal
    """A first guess, until jobs have been accounted."""
    cap: int = 0
    """The most events of one job. 0: no limit."""
    closed: bool = False

    def summary(self) -> str:
        cap = f", at most {self.cap:,} a job" if self.cap else ""
        return (
            f"{'close of ' if self.closed else ''}campaign {self.name} of {self.project}: "
            f"{count(self.target_events, 'event')} at a guessed work of {plain(self.work_per_event)}{cap}"
        )


def campaigns_in(changes: Iterable[object]) -> dict[str, Campaign]:
    """As they stand now, the oldest first."""
    return {change.name: change for change in changes if isinstance(change, Campaign)}
