"""From a job's reported attempts to the stretches of time that it is charged for."""

from collections.abc import Sequence

from gridtally_probe.wire.usage_pb2 import EVIDENCE_EPOCH, EVIDENCE_UNSPECIFIED, Attempt, UsageRecord

SLACK_SECONDS = 2
"""HTCondor's sources disagree by this much on one attempt."""


def held(record: UsageRecord) -> Sequence[Attempt]:
    """Stretches that do not overlap, with the time added that the schedd counted and no attempt shows."""
    attempts = record.attempts
    if len(attempts) == 1 and not attempts[0].earlier_wall_seconds:
        return [attempts[0]]
    stretches: list[Attempt] = []
    counted = 0
    for index, reported in enumerate(attempts):
        attempt = _copy(reported)
        if index + 1 < len(attempts) and attempt.end_time > attempts[index + 1].start_time:
            attempt.end_time = attempts[index + 1].start_time
            attempt.wall_seconds = min(attempt.wall_seconds, attempt.end_time - attempt.start_time)
        missing = attempt.earlier_wall_seconds - counted
        if missing > SLACK_SECONDS * index:
            stretches.append(_unreported(attempt, missing))
            counted += missing
        stretches.append(attempt)
        counted += attempt.wall_seconds
    return stretches


def _unreported(following: Attempt, seconds: int) -> Attempt:
    """Neither its size nor its time is known: take the size of the next attempt, and the time before it."""
    attempt = _copy(following)
    attempt.start_time, attempt.end_time = following.start_time - seconds, following.start_time
    attempt.wall_seconds = seconds
    attempt.evidence = EVIDENCE_UNSPECIFIED
    attempt.running = False
    return attempt


def _copy(attempt: Attempt) -> Attempt:
    copy = Attempt()
    copy.CopyFrom(attempt)
    return copy


def true_account(record: UsageRecord) -> str:
    """Users can edit the group in a job's ad, but not in its epochs."""
    for attempt in reversed(record.attempts):
        if attempt.evidence == EVIDENCE_EPOCH and attempt.account:
            return attempt.account
    return record.account
