"""Turns a job's reported attempts into the intervals of time that it is charged for."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from heapq import heappop, heappush
from itertools import pairwise

from gridtally_probe.wire.usage_pb2 import EVIDENCE_EPOCH, EVIDENCE_UNSPECIFIED, Attempt, UsageRecord

SLACK_SECONDS = 2
"""HTCondor's sources may disagree by this much on the times of one attempt."""


def billable_intervals(record: UsageRecord) -> Sequence[Attempt]:
    """Returns intervals that do not overlap. They include time that the schedd counted but no ad shows."""
    attempts = record.attempts[:]
    if len(attempts) == 1 and not attempts[0].earlier_wall_seconds:
        return attempts
    intervals: list[Attempt] = []
    counted = 0
    for index, interval in enumerate(_without_overlaps(attempts)):
        missing = interval.earlier_wall_seconds - counted
        if intervals and intervals[-1].running:
            # The attempt was last seen in the queue, so it went on for a while at a size that is known.
            intervals[-1].running = False
            seconds = max(0, min(missing, interval.start_time - intervals[-1].end_time))
            intervals[-1].end_time += seconds
            intervals[-1].wall_seconds += seconds
            counted += seconds
            missing -= seconds
        if missing > SLACK_SECONDS * index:
            _add_unreported(intervals, interval, missing)
            counted += missing
        intervals.append(interval)
        counted += interval.wall_seconds
    return [interval for interval in intervals if interval.wall_seconds] or intervals[-1:]


def _without_overlaps(attempts: Sequence[Attempt]) -> Iterator[Attempt]:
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


def _add_unreported(intervals: list[Attempt], following: Attempt, seconds: int) -> None:
    """Adds an attempt that nobody reported, with the size of the next one and in the latest free time."""
    index, end = len(intervals), following.start_time
    while seconds:
        free = min(seconds, end - intervals[index - 1].end_time) if index else seconds
        if free:
            interval = _cut(following, end - free, end, free)
            interval.evidence, interval.running = EVIDENCE_UNSPECIFIED, False
            intervals.insert(index, interval)
            seconds -= free
        if index:
            index -= 1
            end = intervals[index].start_time


def _cut(attempt: Attempt, start: int, end: int, wall: int) -> Attempt:
    part = deepcopy(attempt)
    part.start_time, part.end_time, part.wall_seconds = start, end, wall
    return part


def true_account(record: UsageRecord) -> str:
    """Prefers the account in HTCondor's epoch history, since users can edit the one in a job's ad."""
    for attempt in record.attempts[::-1]:
        if attempt.evidence == EVIDENCE_EPOCH and attempt.account:
            return attempt.account
    return record.account
