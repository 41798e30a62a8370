"""What one report of a job states, and how much each statement weighs against another report's.

A report makes no statement on a field that it leaves empty. On each subject the heaviest statement holds,
so neither the order of the reports nor a repeat can change the outcome.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf.message import Message

from gridtally_probe.reading import run_key
from gridtally_probe.wire import usage_pb2 as usage

Path = tuple[str, ...]
"""Leads to a field or to an entry of a map, as in ("allocated", "cpus")."""
Subject = tuple[Any, ...]
"""Starts with one of the following words."""

RECORD = "record"
"""(RECORD, path): a field of the record."""
ATTEMPT = "attempt"
"""(ATTEMPT, start, path): a field of an attempt. The start is 0 except for HTCondor, which has several."""
TIMES = "times"
"""(TIMES, ...): when an attempt, or a piece of one, began and ended. The value is that attempt."""
RIVAL = "rival"
"""(RIVAL, field, value): keeps a report that names another payer, so that a tie can be flagged."""

PAYER_FIELDS = ("user", "account", "partition", "qos")
_IDENTITY_FIELDS = ("site", "scheduler", "cluster", "local_id", "submit_time")
_OUTCOME_FIELDS = ("state", "exit_status", "used_cpu_millis")
_WEIGHED_APART = frozenset(
    {
        *_IDENTITY_FIELDS,
        *_OUTCOME_FIELDS,
        "finished",
        "origin",
        "observed_time",
        "flags",
        "guesses",
        "attempts",
    }
)
_TIME_FIELDS = frozenset(
    {"start_time", "end_time", "wall_seconds", "evidence", "running", "earlier_wall_seconds"}
)
_GUESS_OF_FIELD = {
    "job_id": usage.GUESS_JOB_ID,
    "cluster": usage.GUESS_CLUSTER,
    "local_id": usage.GUESS_RAW_ID,
    "gpus": usage.GUESS_GPUS,
    "gpus_by_type": usage.GUESS_GPUS,
    "cpus": usage.GUESS_SIZE,
    "nodes": usage.GUESS_SIZE,
    "node_shares": usage.GUESS_SIZE,
    "memory_mib": usage.GUESS_SIZE,
}
SUBMIT_GUESSES = (usage.GUESS_SUBMIT_TIME, usage.GUESS_SUBMIT_HOUR, usage.GUESS_TIME_ZONE)
"""From the wildest to the mildest."""


class Report(NamedTuple):
    record: usage.UsageRecord
    import_id: int = 0
    """0 if no void of an import takes it back, as for a probe's report."""
    import_number: int = 0


class Statement(NamedTuple):
    weight: tuple[Any, ...]
    """Its last item is the report's bytes, which only break a tie."""
    value: Any
    report: Report


Statements = dict[Subject, Statement]


def heaviest(reports: Iterable[Report], known: Statements | None = None) -> Statements:
    """The statement that holds on each subject, among those of the reports and the known ones."""
    statements = dict(known or {})
    for report in reports:
        add_report(statements, report)
    return statements


def add_report(statements: Statements, report: Report) -> bool:
    """Puts in those of the report's statements that hold. Says whether any of them is news."""
    is_news = False
    for subject, weight, value in _statements_of(report):
        old = statements.get(subject)
        if old is None or weight > old.weight:
            statements[subject] = Statement(weight, value, report)
            is_news = is_news or old is None or old.value != value
    return is_news


def is_from_feed(record: usage.UsageRecord) -> bool:
    return record.scheduler == usage.SCHEDULER_OTHER


def _statements_of(report: Report) -> Iterator[tuple[Subject, tuple[Any, ...], Any]]:
    record = report.record
    guesses, finished, first_hand = set(record.guesses), record.finished, not is_from_feed(record)
    content = record.SerializeToString(deterministic=True)
    # A probe beats a file, a later observation an earlier one, and a later import an earlier one.
    source = (record.origin, record.observed_time, report.import_number, content)

    yield from _identity(report, guesses, content)
    for path, value in _fields(record, _WEIGHED_APART):
        weight = (first_hand, _GUESS_OF_FIELD.get(path[0]) not in guesses, finished, *source)
        yield (RECORD, path), weight, value
        if path[0] in PAYER_FIELDS:
            yield (RIVAL, path[0], value), weight, value
    # What a running job showed says nothing of how it ended, so here even an unknown value outweighs it.
    used = record.used_cpu_millis if record.HasField("used_cpu_millis") else None
    for name, value in zip(_OUTCOME_FIELDS, (record.state, record.exit_status, used), strict=True):
        # A feed calls a job completed when it says nothing of how the job ended.
        is_known = value not in (None, "", "UNKNOWN") and (first_hand or value != "COMPLETED")
        yield (RECORD, (name,)), (finished, is_known, first_hand, *source), value

    times_are_stated = usage.GUESS_RUN_TIMES not in guesses
    is_htcondor = record.scheduler == usage.SCHEDULER_HTCONDOR
    lead = (finished, first_hand, record.origin, times_are_stated, *source[1:])
    if is_htcondor:
        yield (TIMES, "job"), lead, None
    for attempt in record.attempts:
        start = attempt.start_time if is_htcondor else 0
        standing = (attempt.evidence, not attempt.running) if is_htcondor else (finished,)
        times = usage.Attempt(**{name: getattr(attempt, name) for name in _TIME_FIELDS})
        if is_htcondor:
            # Even guessed times of an ended run beat what the queue showed of it.
            has_ended = attempt.evidence >= usage.EVIDENCE_HISTORY
            yield (TIMES, "attempt", start), (has_ended, times_are_stated, *standing, *source), times
        elif first_hand:
            elapsed_is_stated = usage.GUESS_ELAPSED not in guesses
            yield (TIMES, "piece", record.submit_time, attempt.start_time, elapsed_is_stated), lead, times
        else:
            yield (TIMES, "feed", record.cluster), lead, times
        values = dict(_fields(attempt, _TIME_FIELDS))
        if is_htcondor:
            # An ad without GPUs had none. Slurm's silence is not so sure: a site may not track them.
            values.setdefault(("allocated", "gpus"), 0)
        for path, value in values.items():
            is_stated = _GUESS_OF_FIELD.get(path[1] if path[0] == "allocated" else path[0]) not in guesses
            yield (ATTEMPT, start, path), (first_hand, is_stated, *standing, *source), value


def _identity(
    report: Report, guesses: set[usage.Guess], content: bytes
) -> Iterator[tuple[Subject, tuple[Any, ...], Any]]:
    """A run's key follows from these, so a further report changes them only if it knows better."""
    record = report.record
    for name in _IDENTITY_FIELDS:
        value = getattr(record, name)
        weight: tuple[Any, ...]
        if is_from_feed(record):
            weight = (False, run_key(record), record.origin, record.observed_time)
        elif name == "submit_time":
            sureness = next((n for n, guess in enumerate(SUBMIT_GUESSES) if guess in guesses), 3)
            # Where the start stands in for it, that of the first piece comes closest.
            weight = (True, sureness, record.origin, sureness and report.import_number, -value)
        else:
            weight = (True, _GUESS_OF_FIELD.get(name) not in guesses, value, record.origin)
        yield (RECORD, (name,)), (*weight, record.finished, record.observed_time, content), value


def _fields(message: Message, left_out: frozenset[str] = frozenset()) -> Iterator[tuple[Path, Any]]:
    """Each value that is set. Sizes and attributes are taken apart, since an export may have only some."""
    for field, value in message.ListFields():
        name = field.name
        if name in ("allocated", "requested"):
            yield from (((name, *path), part) for path, part in _fields(value))
        elif name == "attributes":
            yield from (((name, key), text) for key, text in value.items())
        elif name not in left_out:
            yield (name,), value
