"""Whether two records with different keys are one run, and whether they only look like one."""

from collections.abc import Iterable

from gridtally.core.attempts import SLACK_SECONDS
from gridtally.core.filing import raw_id_of
from gridtally.core.pieces import CLOCK_CHANGES, SEAM_SECONDS, is_round
from gridtally.core.statements import is_from_feed
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.usage_pb2 import UsageRecord

RERUN_STATES = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING", "BOOT_FAIL")
RERUN_SECONDS = 600
"""The new submit time is that of the requeue, which waits for the epilog."""
MAX_ZONE_SHIFT = 26 * 3600


def job_stem(record: UsageRecord) -> str:
    """Gratia writes HTCondor's 8.0 as 8."""
    return record.job_id.removesuffix(".0")


def names_of(record: UsageRecord) -> tuple[str, ...]:
    """Two reports of one run share at least one of these."""
    raw_id = raw_id_of(record)
    return (record.job_id, raw_id) if raw_id else (job_stem(record),)


def searched_ids(records: Iterable[UsageRecord]) -> set[str]:
    """The job ids and raw ids under which a store may hold other reports of these jobs."""
    ids = set()
    for record in records:
        if record.scheduler == usage.SCHEDULER_SLURM:
            ids.add(record.job_id)
            ids.add(record.local_id)
        else:
            ids.update((job_stem(record), f"{job_stem(record)}.0"))
    return ids


def is_same_run(one: UsageRecord, other: UsageRecord) -> bool:
    """For records that share a name. Only a guess or a feed makes two keys one run."""
    if one.site != other.site or _differ(one.user, other.user):
        return False
    if is_from_feed(one) or is_from_feed(other):
        # Within one feed, its own ids tell jobs apart.
        same_feed = one.scheduler == other.scheduler and _feed_name(one) == _feed_name(other)
        return not same_feed and _feed_has_same_times(one, other)
    guesses = {*one.guesses, *other.guesses}
    if not _have_same_id(one, other) or not _have_same_cluster(one, other):
        return False
    return _have_same_times(one, other) or (
        usage.GUESS_TIME_ZONE in guesses
        and usage.GUESS_SUBMIT_TIME not in guesses
        and one.finished
        and other.finished
        # A job of scrontab runs again and again under its id, often for the same few seconds.
        and not {one.state, other.state} & {*RERUN_STATES}
        and _zone_shift(one, other) != 0
    )


def distance(one: UsageRecord, other: UsageRecord) -> int:
    """A report that fits two runs belongs to the nearer one."""
    starts = abs(one.attempts[0].start_time - other.attempts[0].start_time)
    ends = abs(one.attempts[-1].end_time - other.attempts[-1].end_time)
    return ends if one.finished and other.finished else starts


def twin_difference(record: UsageRecord, twin: UsageRecord) -> str:
    """How a record that looks like the same job, read with other options, differs. Otherwise empty."""
    if _differ(record.user, twin.user):
        return ""
    shift = 0
    if is_from_feed(record) or is_from_feed(twin):
        if is_same_run(record, twin) or not _feed_has_same_times(record, twin):
            return ""
    elif not _have_same_id(record, twin) or _differ(record.account, twin.account):
        return ""
    elif not (shift := _zone_shift(record, twin)):
        several = len(record.attempts) > 1 or len(twin.attempts) > 1
        start_alike = several or record.attempts[0].start_time == twin.attempts[0].start_time
        if is_same_run(record, twin) or not (start_alike and _have_same_times(record, twin)):
            return ""
    direction = "later" if shift > 0 else "earlier"
    ways = (
        f"under site {twin.site}, not {record.site}" if twin.site != record.site else "",
        f"under cluster {twin.cluster}, not {record.cluster}" if twin.cluster != record.cluster else "",
        f"with times {abs(shift) / 3600:g} h {direction} (another time zone?)" if shift else "",
    )
    return " and ".join(filter(None, ways))


def is_rerun(earlier: UsageRecord, later: UsageRecord) -> bool:
    """Whether Slurm went on with the same job under a new submit time, as after a requeue or a resize."""
    waited = later.submit_time - earlier.attempts[-1].end_time
    return (
        (earlier.site, earlier.cluster, earlier.user) == (later.site, later.cluster, later.user)
        and earlier.state in RERUN_STATES
        and waited >= -60
        and (waited <= RERUN_SECONDS or usage.GUESS_SUBMIT_TIME in later.guesses)
    )


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)


def _feed_name(record: UsageRecord) -> str:
    return record.cluster.partition(":")[0]


def _have_same_id(one: UsageRecord, other: UsageRecord) -> bool:
    lacks_raw_id = usage.GUESS_RAW_ID in (*one.guesses, *other.guesses)
    same = one.job_id == other.job_id if lacks_raw_id else one.local_id == other.local_id
    return same and one.scheduler == other.scheduler


def _have_same_cluster(one: UsageRecord, other: UsageRecord) -> bool:
    """Two names that both come from GlobalJobId are two schedds."""
    one_is_guessed, other_is_guessed = (usage.GUESS_CLUSTER in record.guesses for record in (one, other))
    return one.cluster == other.cluster or one_is_guessed != other_is_guessed


def _have_same_times(one: UsageRecord, other: UsageRecord) -> bool:
    if usage.GUESS_SUBMIT_TIME in (*one.guesses, *other.guesses):
        return _ran_together(*sorted((one, other), key=lambda record: record.attempts[0].start_time))
    return one.submit_time == other.submit_time or _straddle_clock_change(one, other)


def _straddle_clock_change(one: UsageRecord, other: UsageRecord) -> bool:
    earlier, later = sorted((one, other), key=lambda record: record.submit_time)
    shift = later.submit_time - earlier.submit_time
    starts_shifted_too = later.attempts[0].start_time - earlier.attempts[0].start_time == shift
    return (
        usage.GUESS_SUBMIT_HOUR in earlier.guesses
        and shift in CLOCK_CHANGES
        and (starts_shifted_too or not is_rerun(earlier, later))
    )


def _ran_together(first: UsageRecord, second: UsageRecord) -> bool:
    """Without Submit, the runs of a requeued job differ only in when they ran and how they ended."""
    start, end = first.attempts[0].start_time, first.attempts[-1].end_time
    second_start = second.attempts[0].start_time
    if first.finished and second.finished and second_start < end == second.attempts[-1].end_time:
        return True
    if len({record.state for record in (first, second) if record.finished} - {"UNKNOWN"}) > 1:
        return False
    if second_start - start in (0, *(CLOCK_CHANGES if usage.GUESS_RUN_TIMES in first.guesses else ())):
        return True
    if usage.GUESS_RUN_TIMES in first.guesses and start == second_start // 60 * 60:
        return True  # The first was printed without seconds.
    if usage.GUESS_SUBMIT_TIME not in second.guesses and second.submit_time > start:
        return False
    if second_start < end:
        return True
    # The pieces of one run meet at the edge of a window. But a run also begins where the one before ended.
    may_be_rerun = first.state in RERUN_STATES and not (second.finished and is_round(second_start))
    return second_start <= end + SEAM_SECONDS and not may_be_rerun


def _zone_shift(one: UsageRecord, other: UsageRecord) -> int:
    """By how much the other's times are all later, if that can be the gap between two zones. Otherwise 0."""
    ours, theirs = one.attempts[-1], other.attempts[-1]
    shift = theirs.start_time - ours.start_time
    guesses = {*one.guesses, *other.guesses}
    if shift % 900 or abs(shift) > MAX_ZONE_SHIFT or is_rerun(one, other) or is_rerun(other, one):
        return 0
    if usage.GUESS_RUN_TIMES in guesses and abs(shift) in CLOCK_CHANGES:
        return 0
    if usage.GUESS_SUBMIT_TIME in guesses:
        # Windows of one length that follow each other cut a run into pieces that look shifted.
        length = ours.end_time - ours.start_time
        looks_shifted = usage.GUESS_TIME_ZONE in guesses and (not length or shift % length != 0)
        return shift if looks_shifted and theirs.end_time - ours.end_time == shift else 0
    same_length = ours.wall_seconds == theirs.wall_seconds or not (one.finished and other.finished)
    return shift if same_length and other.submit_time - one.submit_time == shift else 0


def _feed_has_same_times(one: UsageRecord, other: UsageRecord) -> bool:
    """Feeds have no submit time, and may report each attempt of a job apart."""
    feed, job = (one, other) if is_from_feed(one) else (other, one)
    start, end = feed.attempts[0].start_time, feed.attempts[-1].end_time
    shifts = (0, *CLOCK_CHANGES) if usage.GUESS_RUN_TIMES in job.guesses else (0,)
    # The start or the end is enough, since the job may be known only from a piece of it.
    return any(
        min(abs(abs(attempt.start_time - start) - shift), abs(abs(attempt.end_time - end) - shift))
        <= SLACK_SECONDS
        or (not job.finished and attempt.start_time < end and start <= attempt.end_time)
        for attempt in job.attempts
        for shift in shifts
    )
