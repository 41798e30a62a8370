"""Decides whether two records with different keys are the same run, or only look alike."""

from gridtally.ledger.joining.reported_values import is_from_feed
from gridtally.ledger.joining.sacct_windows import CLOCK_CHANGES, MINUTE, QUARTER_HOUR, is_round, is_seam
from gridtally.ledger.pricing.intervals import SLACK_SECONDS
from gridtally.ledger.storage.readings import share_a_reading
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.usage_pb2 import UsageRecord

RERUN_STATES = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING", "BOOT_FAIL")
RERUN_SECONDS = 600
"""The new submit time is that of the requeue, which waits for the epilog."""
MAX_ZONE_SHIFT = 26 * 3600
SHORTEST_DAY = 23 * 3600
_IDENTITY_GUESSES = frozenset(
    {usage.GUESS_CLUSTER, usage.GUESS_RAW_ID, usage.GUESS_SUBMIT_TIME, usage.GUESS_SUBMIT_HOUR}
)


def job_stem(record: UsageRecord) -> str:
    """Returns the job id without ".0", because Gratia writes HTCondor's job 8.0 as 8."""
    return record.job_id.removesuffix(".0")


def names_of(record: UsageRecord) -> tuple[str, ...]:
    """Returns the ids of a record. Two reports of the same run share at least one of them."""
    raw_id = raw_id_of(record)
    return (record.job_id, raw_id) if raw_id else (job_stem(record),)


def raw_id_of(record: UsageRecord) -> str | None:
    """Returns the JobIDRaw of an array task or a heterogeneous part. Some reports know only this id."""
    differs = record.scheduler == usage.SCHEDULER_SLURM and record.local_id != record.job_id
    return record.local_id if differs else None


def searched_ids(job_id: str, local_id: str, *, is_slurm: bool) -> tuple[str, str]:
    """Returns the job ids and raw ids under which a store may have other reports of a job."""
    if is_slurm:
        return job_id, local_id
    stem = job_id.removesuffix(".0")
    return stem, f"{stem}.0"


def has_uncertain_key(record: UsageRecord) -> bool:
    """Two runs with different keys can be the same job only if this is true of at least one of them."""
    return has_incomplete_identity(record) or usage.GUESS_TIME_ZONE in record.guesses


def has_incomplete_identity(record: UsageRecord) -> bool:
    return is_from_feed(record) or not _IDENTITY_GUESSES.isdisjoint(record.guesses)


def is_same_run(one: UsageRecord, other: UsageRecord) -> bool:
    """Compares records that share an id. Two keys are one run only if an identity is incomplete."""
    # Within a named cluster the id and the times are enough, so a report may correct the user.
    is_one_cluster = one.cluster == other.cluster and usage.GUESS_CLUSTER not in one.guesses
    if one.site != other.site or (not is_one_cluster and _have_other_users(one, other)):
        return False
    if bool(one.readings) != bool(other.readings):
        return False
    if is_from_feed(one) or is_from_feed(other):
        # Within one feed, its own ids tell jobs apart.
        same_feed = one.scheduler == other.scheduler and _feed_name(one) == _feed_name(other)
        return not same_feed and _feed_has_same_times(one, other)
    return _have_same_id(one, other) and _have_same_cluster(one, other) and _have_same_times(one, other)


def is_misdated_copy(one: UsageRecord, other: UsageRecord) -> bool:
    """Says whether a probe and a file report the same job, the file's times being read in the wrong zone.

    Call it only if no third run has this job id, because a periodic job's runs can be whole hours apart.
    """
    file, probe = sorted((one, other), key=lambda record: record.origin)
    return (
        file.origin != probe.origin == usage.ORIGIN_PROBE
        and usage.GUESS_TIME_ZONE in file.guesses
        and usage.GUESS_SUBMIT_TIME not in file.guesses
        and file.site == probe.site
        and probe.state not in RERUN_STATES
        and not _have_other_users(file, probe)
        and _have_same_id(file, probe)
        and _have_same_cluster(file, probe)
        and not _follows(file, probe)
        and not _follows(probe, file)
        and _zone_shift(file, probe) != 0
    )


def is_piece_of(job: UsageRecord, feed: UsageRecord) -> bool:
    """Says whether a file's report of a Slurm run may be a piece of the time that a feed gives whole."""
    whole = feed.attempts[0]
    # A feed may also give the runs before and after a requeue or a resize as one.
    is_only_run = job.state not in RERUN_STATES and (
        usage.GUESS_SUBMIT_TIME in job.guesses or job.submit_time <= whole.start_time
    )
    return (
        job.scheduler == usage.SCHEDULER_SLURM
        and job.origin != usage.ORIGIN_PROBE
        and is_only_run
        and whole.start_time - SLACK_SECONDS <= job.attempts[0].start_time
        and job.attempts[-1].end_time <= whole.end_time + SLACK_SECONDS
    )


def distance(one: UsageRecord, other: UsageRecord) -> int:
    """Returns how many seconds two reports lie apart. One that fits two runs belongs to the nearer."""
    starts = abs(one.attempts[0].start_time - other.attempts[0].start_time)
    ends = abs(one.attempts[-1].end_time - other.attempts[-1].end_time)
    return ends if one.finished and other.finished else starts


def duplicate_difference(record: UsageRecord, other: UsageRecord) -> str:
    """If two records seem to be one job imported twice with different options, this says what differs."""
    if _have_other_users(record, other) or (record.readings and not share_a_reading(record, other)):
        return ""
    shift = 0
    if is_from_feed(record) or is_from_feed(other):
        looks_alike = _feed_has_same_times(record, other)
    elif _have_same_id(record, other) and not _differ(record.account, other.account):
        shift = _zone_shift(record, other)
        looks_alike = _have_same_times(record, other)
    else:
        return ""
    if not shift and (not looks_alike or is_same_run(record, other)):
        return ""
    direction = "later" if shift > 0 else "earlier"
    ways = (
        f"under site {other.site}, not {record.site}" if other.site != record.site else "",
        f"under cluster {other.cluster}, not {record.cluster}" if other.cluster != record.cluster else "",
        f"with times {abs(shift) / 3600:g} h {direction} (another time zone?)" if shift else "",
    )
    return " and ".join(filter(None, ways))


def is_rerun(earlier: UsageRecord, later: UsageRecord) -> bool:
    """Says whether Slurm went on with the job under a new submit time, as after a requeue or a resize."""
    return (
        (earlier.site, earlier.cluster, earlier.user) == (later.site, later.cluster, later.user)
        and earlier.state in RERUN_STATES
        and _follows(earlier, later)
    )


def _follows(earlier: UsageRecord, later: UsageRecord) -> bool:
    """Says whether `later` was submitted as `earlier` ended. Without Submit, any later time will do."""
    waited = later.submit_time - earlier.attempts[-1].end_time
    return waited > -MINUTE and (waited <= RERUN_SECONDS or usage.GUESS_SUBMIT_TIME in later.guesses)


def _have_other_users(one: UsageRecord, other: UsageRecord) -> bool:
    """A feed may add a domain to a login, and Slurm prints the uid of a user whom it cannot look up."""
    logins = [record.user.partition("@")[0].lower() for record in (one, other)]
    return _differ(*logins) and logins[0].isdecimal() == logins[1].isdecimal()


def _have_same_cpus(one: UsageRecord, other: UsageRecord) -> bool:
    """Where two reports only overlap in time, this tells one job from two that have the same id."""
    ours, theirs = one.attempts[-1].allocated.cpus, other.attempts[-1].allocated.cpus
    return abs(ours - theirs) * 100 <= ours  # sacct rounds 1,540 to 1.50K.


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
    if usage.GUESS_RUN_TIMES in first.guesses and start == second_start // MINUTE * MINUTE:
        return True  # The first was printed without seconds.
    if usage.GUESS_SUBMIT_TIME not in second.guesses and second.submit_time > start:
        return False
    if not _have_same_cpus(first, second) or (
        first.cluster != second.cluster and _differ(first.account, second.account)
    ):
        return False
    # The pieces of one run meet at the edge of a window. But a run also begins where the one before ended.
    may_be_rerun = first.state in RERUN_STATES and not (second.finished and is_round(second_start))
    return second_start < end or (not may_be_rerun and (second_start == end or is_seam(end, second_start)))


def _zone_shift(one: UsageRecord, other: UsageRecord) -> int:
    """Returns by how much the other's times are later, if a wrong time zone may be the cause, or 0."""
    ours, theirs = one.attempts[-1], other.attempts[-1]
    guesses = {*one.guesses, *other.guesses}
    if usage.GUESS_SUBMIT_TIME in guesses:
        shift = theirs.start_time - ours.start_time
        # Daily windows cut a run into pieces of one length, which look shifted by a day.
        looks_shifted = theirs.end_time - ours.end_time == shift and abs(shift) < SHORTEST_DAY
        looks_shifted = looks_shifted and usage.GUESS_TIME_ZONE in guesses
    else:
        shift = other.submit_time - one.submit_time
        earlier, later = (one, other) if shift > 0 else (other, one)
        # No run is submitted before the one that it repeats has ended.
        overlap = later.submit_time < earlier.attempts[-1].end_time - MINUTE
        same_length = ours.wall_seconds == theirs.wall_seconds or not (one.finished and other.finished)
        may_be_periodic = earlier.state in RERUN_STATES and usage.GUESS_TIME_ZONE not in guesses
        looks_shifted = (overlap and usage.GUESS_TIME_ZONE in guesses) or (
            same_length and theirs.start_time - ours.start_time == shift and not may_be_periodic
        )
    hour_is_guessed = guesses & {usage.GUESS_RUN_TIMES, usage.GUESS_SUBMIT_HOUR}
    is_clock_change = abs(shift) in CLOCK_CHANGES and hour_is_guessed
    if not looks_shifted or is_clock_change or is_rerun(one, other) or is_rerun(other, one):
        return 0
    return shift if shift % QUARTER_HOUR == 0 and abs(shift) <= MAX_ZONE_SHIFT else 0


def _feed_has_same_times(one: UsageRecord, other: UsageRecord) -> bool:
    """Feeds have no submit time, and may report each attempt of a job apart."""
    feed, job = (one, other) if is_from_feed(one) else (other, one)
    start, end = feed.attempts[0].start_time, feed.attempts[-1].end_time
    shifts = (0, *CLOCK_CHANGES) if usage.GUESS_RUN_TIMES in job.guesses else (0,)
    gaps = [abs(gap) for run in job.attempts for gap in (run.start_time - start, run.end_time - end)]
    if any(abs(gap - shift) <= SLACK_SECONDS for gap in gaps for shift in shifts):
        return True
    runs_meanwhile = not job.finished and any(
        run.start_time < end and start <= run.end_time for run in job.attempts
    )
    has_same_user = bool(feed.user and job.user)
    return (runs_meanwhile or is_piece_of(job, feed)) and (has_same_user or _have_same_cpus(job, feed))
