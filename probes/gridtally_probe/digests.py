"""Tells news from repeats, so that overlapping polls send only what has changed."""

from hashlib import blake2b

from gridtally_probe.reading import run_key
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord


def subject_and_digest(reading: UsageRecord | Reject) -> tuple[int, int]:
    """A reading is a repeat if the last one on its subject had its digest.

    Only the last one counts, or a job edited and then edited back would stay edited in the books.
    HTCondor's queue, epochs and history each report on one job, so they are different subjects.
    """
    if isinstance(reading, Reject):
        return _hash(reading.content), _hash(f"{run_key(reading)} {reading.reason}".encode())
    sources = [(attempt.evidence, attempt.start_time) for attempt in reading.attempts if attempt.evidence]
    observed_time, reading.observed_time = reading.observed_time, 0  # cheaper than a copy
    content = reading.SerializeToString(deterministic=True)
    reading.observed_time = observed_time
    return _hash(f"{reading.local_id} {sources}".encode()), _hash(content)


def _hash(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest(), signed=True)
