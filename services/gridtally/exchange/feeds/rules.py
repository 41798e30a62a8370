"""Job ids and names as feeds carry them, in both directions."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote

MAX_TEXT = 255
"""APEL's columns hold no more, and AUDITOR's hardly."""

_OWN_ID = re.compile(r"[\w.-]{1,64}:(.{1,600}):([^:]{1,300}):([0-9]{9,10})(?::[0-9a-f]{1,8})?", re.DOTALL)


class FeedId(NamedTuple):
    cluster: str
    job_id: str
    submit_time: int


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def feed_id(site: str, cluster: str, job_id: str, submit_time: int, part: str) -> str:
    """Distinct across sites, clusters and requeues, and the same each time that the job is sent."""
    return f"{site}:{cluster}:{job_id.replace(':', '_')}:{submit_time}" + (f":{part}" if part else "")


def parse_feed_id(text: str) -> FeedId | None:
    """What `feed_id` put together, if a Gridtally wrote this id."""
    found = _OWN_ID.fullmatch(text)
    return FeedId(found[1], found[2], int(found[3])) if found else None


def escaped(text: str, *, ascii_only: bool = False) -> str:
    """Percent-encodes what would end a line or record, be trimmed, or be read as no value."""
    if "%" in text or not text.isprintable() or (ascii_only and not text.isascii()):
        text = "".join(
            each if each != "%" and each.isprintable() and (each.isascii() or not ascii_only) else quote(each)
            for each in text
        )
    if text.startswith(" ") or text.lower() in ("none", "null"):
        text = f"%{ord(text[0]):02X}{text[1:]}"
    if text.endswith(" "):
        text = f"{text[:-1]}%20"
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 17]}~{digest(text)[:16]}"
