"""Works out the job ids, names and defaults that feeds carry, and counts what had to be assumed."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.values.amounts import count
from gridtally_probe.wire.feeds_pb2 import FeedJob

MAX_TEXT = 255
"""APEL's columns hold at most this many characters, and AUDITOR's hardly more."""

_FEED_ID = re.compile(r"[\w.-]{1,64}:(.{1,600}):([^:]{1,300}):([0-9]{9,10})(?::[0-9a-f]{1,8})?", re.DOTALL)


class FeedId(NamedTuple):
    cluster: str
    job_id: str
    submit_time: int


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def feed_id(site: str, cluster: str, job_id: str, submit_time: int, part: str) -> str:
    """Returns a job id that is unique across sites, clusters and requeues, and the same in every export."""
    return f"{site}:{cluster}:{job_id.replace(':', '_')}:{submit_time}" + (f":{part}" if part else "")


def parse_feed_id(text: str) -> FeedId | None:
    """Returns the parts of an id that `feed_id` made, or None if another system made the id."""
    match = _FEED_ID.fullmatch(text)
    return FeedId(match[1], match[2], int(match[3])) if match else None


def escaped(text: str, *, ascii_only: bool = False) -> str:
    """Percent-encodes what would end a line or record, be trimmed, or be read as no value."""
    if "%" in text or not text.isprintable() or (ascii_only and not text.isascii()):
        text = "".join(
            char if char != "%" and char.isprintable() and (char.isascii() or not ascii_only) else quote(char)
            for char in text
        )
    if text.startswith(" ") or text.lower() in ("none", "null"):
        text = f"%{ord(text[0]):02X}{text[1:]}"
    if text.endswith(" "):
        text = f"{text[:-1]}%20"
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 17]}~{digest(text)[:16]}"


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

    def silent(self) -> "Style":
        """Returns this style for records that are not sent, of which nobody needs a warning."""
        return replace(self, notes=Counter())

    def warnings(self) -> list[str]:
        return [f"{count(number, 'record')} {remark}" for remark, number in self.notes.items()]


def utc(moment: int) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")
