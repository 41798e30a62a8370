"""From a job's reported attempts to the stretches of time that it is charged for."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise

from gridtally_probe.wire.usage_pb2 import EVIDENCE_EPOCH, EVIDENCE_UNSPECIFIED, Attempt, UsageRecord

SLACK_SECONDS = 2
"""HTCondor's sources disagree by this much on one attempt."""


def billable_intervals(record: UsageRecord) -> Sequence[Attempt]:
    """Stretches that do not overlap, with the time added that the schedd counted and no attempt shows."""
    attempts = record.attempts[:]
    if len(attempts) == 1 and not attempts[0].earlier_wall_seconds:
        return attempts
    stretches: list[Attempt] = []
    counted = 0
    for index, stretch in enumerate(_apart(attempts)):
        missing = stretch.earlier_wall_seconds - counted
        if stretches and stretches[-1].running:
            # Last seen in the queue, so it went on for a while at a size that is known.
            stretches[-1].running = False
            seconds = max(0, min(missing, stretch.start_time - stretches[-1].end_time))
            stretches[-1].end_time += seconds
            stretches[-1].wall_seconds += seconds
            counted += seconds
            missing -= seconds
        if missing > SLACK_SECONDS * index:
            _add_unreported(stretches, stretch, missing)
            counted += missing
        stretches.append(stretch)
        counted += stretch.wall_seconds
    return [stretch for stretch in stretches if stretch.wall_seconds] or stretches[-1:]


def _apart(attempts: Sequence[Attempt]) -> Iterator[Attempt]:
    """Gives each second to the attempt with the best evidence, and then to the one that starts later.

    So a start that is edited into a job's ad takes nothing from the run's epoch.
    """
    times = sorted({time for attempt in attempts for time in (attempt.start_time, attempt.end_time)})
    waiting = list(enumerate(attempts))[::-1]
    begun: list[tuple[int, int]] = []
    spans: list[list[int]] = []
    for start, end in pairwise([*times, times[-1]]):
        while begun and attempts[-begun[0][1]].end_time <= start:
            heappop(begun)
        while waiting and waiting[-1][1].start_time <= start:
            index, attempt = waiting.pop()
            if attempt.end_time > start:
                heappush(begun, (-attempt.evidence, -index))
            elif not begun:
                spans.append([index, start, start])
        if begun:
            index = -begun[0][1]
            if spans and spans[-1][0] == index:
                spans[-1][2] = end
            else:
                spans.append([index, start, end])
    for index, start, end in spans:
        yield _cut(attempts[index], start, end, min(attempts[index].wall_seconds, end - start))


def _add_unreported(stretches: list[Attempt], following: Attempt, seconds: int) -> None:
    """Neither its size nor its time is known: take the size of the next attempt, and the last free time."""
    index, end = len(stretches), following.start_time
    while seconds:
        free = min(seconds, end - stretches[index - 1].end_time) if index else seconds
        if free:
            stretch = _cut(following, end - free, end, free)
            stretch.evidence, stretch.running = EVIDENCE_UNSPECIFIED, False
            stretches.insert(index, stretch)
            seconds -= free
        if index:
            index -= 1
            end = stretches[index].start_time


def _cut(attempt: Attempt, start: int, end: int, wall: int) -> Attempt:
    part = Attempt()
    part.CopyFrom(attempt)
    part.start_time, part.end_time, part.wall_seconds = start, end, wall
    return part


def true_account(record: UsageRecord) -> str:
    """Users can edit the group in a job's ad, but not in its epochs."""
    for attempt in record.attempts[::-1]:
        if attempt.evidence == EVIDENCE_EPOCH and attempt.account:
            return attempt.account
    return record.account
