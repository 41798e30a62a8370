"""Says how far each scheduled feed has got."""

import msgspec

from gridtally.exchange.feeds.settings import Target
from gridtally.ledger.documents import DocKind

FORMAT = 1
FEED_SENT = "feed_sent"
UNREAD = "unread"
"""No checksum equals this mark, so its period is read again."""


class ScheduleState(msgspec.Struct):
    first_day: int
    format_version: int = FORMAT
    due_time: int = 0
    """The next round starts at this time. During a round, another server may take over at this time."""
    marks: dict[str, str] = {}
    """This maps every period to the checksum of its totals when it was last sent."""
    reread: str = ""
    """This old period was read last. Old periods are reread in turn, for changes that totals do not show."""
    receiver: str = ""
    """The sent jobs are noted under this name. When the feed's address changes, the notes are copied."""
    months_to_restate: set[str] = set()
    """APEL's restated rows of these months have yet to be sent."""
    failure: str = ""
    """This says why the last round failed, if it did."""
    is_restored: bool = False
    """The state has come out of a backup, so the feed may have sent more than the books know."""


FEED_STATES = DocKind("feed_state", msgspec.json.Decoder(ScheduleState).decode, msgspec.json.encode)


def state_id(name: str, target: Target) -> str:
    return f"{name}/{target.format}"
