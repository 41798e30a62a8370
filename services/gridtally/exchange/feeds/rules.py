"""Writes and reads the job ids and names that feeds carry."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote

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
