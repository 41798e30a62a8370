"""Turns a usage record of format 1, which did not say what it had guessed, into one of format 2."""

from copy import deepcopy
from datetime import datetime, tzinfo

from gridtally.ledger.journal.policy import Policy
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.charges_pb2 import Run

_GUESS_OF_FLAG = {
    "no-raw-id": usage.GUESS_RAW_ID,
    "ambiguous-submit-time": usage.GUESS_SUBMIT_HOUR,
    "gpus-as-requested": usage.GUESS_GPUS,
}


def upgraded_record(record: usage.UsageRecord, zone: tzinfo) -> usage.UsageRecord:
    """Returns the very same record if it guessed nothing. `zone` is the time zone of its site."""
    if record.scheduler != usage.SCHEDULER_SLURM:
        return record
    guesses = {_GUESS_OF_FLAG[flag] for flag in record.flags if flag in _GUESS_OF_FLAG}
    if record.origin != usage.ORIGIN_PROBE:
        if record.cluster == "default":
            guesses.add(usage.GUESS_CLUSTER)
        if any(_lies_in_repeated_hour(attempt, zone) for attempt in record.attempts):
            guesses.add(usage.GUESS_RUN_TIMES)
    if guesses.issubset(record.guesses):
        return record
    upgraded = deepcopy(record)
    upgraded.guesses[:] = sorted({*guesses, *record.guesses})
    upgraded.flags[:] = [flag for flag in record.flags if flag not in _GUESS_OF_FLAG]
    return upgraded


def upgraded_run(run: Run, policy: Policy) -> Run:
    """Upgrades the record of a stored run. Returns the very same run if that changes nothing."""
    record = run.record
    if (upgraded := upgraded_record(record, policy.zone(record.site))) is record:
        return run
    copy = deepcopy(run)
    copy.record.CopyFrom(upgraded)
    return copy


def _lies_in_repeated_hour(attempt: usage.Attempt, zone: tzinfo) -> bool:
    """Local times do not say in which of the two hours such a job ran, and format 1 took the first."""
    if not 0 <= attempt.start_time <= attempt.end_time < min(attempt.start_time + 3600, 2**32):
        return False
    moments = (datetime.fromtimestamp(time, zone) for time in (attempt.start_time, attempt.end_time))
    return all(moment.utcoffset() != moment.replace(fold=1).utcoffset() for moment in moments)
