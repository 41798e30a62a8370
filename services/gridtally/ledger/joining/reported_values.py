"""Takes a job's report apart into values, and weighs each against the values of other reports.

A field that a report leaves empty gives no value. On each subject the value with the highest weight wins,
so neither the order of the reports nor a repeat can change the outcome.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from google.protobuf.message import Message

from gridtally_probe.reading import run_key
from gridtally_probe.wire import usage_pb2 as usage

FieldPath = tuple[str, ...]
"""A path leads to a field or to an entry of a map, as in ("allocated", "cpus")."""


class RecordField(NamedTuple):
    path: FieldPath


class AttemptField(NamedTuple):
    start: int
    """The start time tells HTCondor's attempts apart. It is 0 for other schedulers."""
    path: FieldPath


class Times(NamedTuple):
    """This subject is a start and an end. Each piece that can add to a job's time is a separate subject."""

    of: Literal["htcondor job", "htcondor attempt", "slurm piece", "feed record"]
    which: tuple[int | str, ...]


class Payer(NamedTuple):
    """This subject keeps a report that names another user, account, partition or QOS, to flag a tie."""

    field: str
    value: str


Subject = RecordField | AttemptField | Times | Payer

PAYER_FIELDS = ("user", "account", "partition", "qos")
_IDENTITY_FIELDS = ("site", "scheduler", "cluster", "local_id", "submit_time")
_MEASUREMENTS = {"used_cpu_millis": 1, "used_gpu_millis": 1, "peak_memory_mib": 1, "energy_joules": -1}
"""An export may lack some of a job's steps, and then shows too little use, so the largest value wins.
For energy the smallest does, since only the steps reveal that Slurm has counted it twice."""
_OUTCOME_FIELDS = ("state", "exit_status", *_MEASUREMENTS)
_ABOUT_THE_REPORT = ("finished", "origin", "observed_time", "flags", "guesses", "cut_to_window")
_WEIGHED_APART = frozenset({*_IDENTITY_FIELDS, *_OUTCOME_FIELDS, *_ABOUT_THE_REPORT, "attempts"})
_TIME_FIELDS = frozenset(
    {"start_time", "end_time", "wall_seconds", "evidence", "running", "earlier_wall_seconds"}
)
GUESS_OF_FIELD: dict[FieldPath, usage.Guess] = {
    ("job_id",): usage.GUESS_JOB_ID,
    ("cluster",): usage.GUESS_CLUSTER,
    ("local_id",): usage.GUESS_RAW_ID,
    ("allocated", "gpus"): usage.GUESS_GPUS,
    ("allocated", "gpus_by_type"): usage.GUESS_GPUS,
    ("allocated", "cpus"): usage.GUESS_SIZE,
    ("allocated", "nodes"): usage.GUESS_SIZE,
    ("allocated", "memory_mib"): usage.GUESS_SIZE,
    ("node_shares",): usage.GUESS_SIZE,
}
SUBMIT_GUESSES = (usage.GUESS_SUBMIT_TIME, usage.GUESS_SUBMIT_HOUR, usage.GUESS_TIME_ZONE)
"""These are in order, from the least reliable guess to the most reliable."""


class Report(NamedTuple):
    record: usage.UsageRecord
    import_id: int = 0
    """This is 0 for a report that no voided import can take back, such as a probe's."""
    import_number: int = 0


class Weight(NamedTuple):
    """Weights are compared field by field, and the higher value wins."""

    merits: tuple[Any, ...]
    """These count first, and depend on the subject. For example, a stated value beats a guessed one."""
    origin: usage.Origin
    observed_time: int
    import_number: int
    content: bytes
    """The report's bytes only break a tie."""

    def casts_doubt_on(self, heavier: "Weight") -> bool:
        """Says whether this lost only by its bytes, or by an earlier end although it was imported later."""
        if (self.merits, self.origin) != (heavier.merits, heavier.origin):
            return False
        is_tie = (self.observed_time, self.import_number) == (heavier.observed_time, heavier.import_number)
        return is_tie or self.import_number > heavier.import_number


class ReportedValue(NamedTuple):
    weight: Weight
    value: Any
    report: Report


ReportedValues = dict[Subject, ReportedValue]


def winning_values(reports: Iterable[Report], known: ReportedValues | None = None) -> ReportedValues:
    """Returns the value that wins on each subject, among the reports' values and the known ones."""
    winners = dict(known or {})
    for report in reports:
        add_report(winners, report)
    return winners


def add_report(winners: ReportedValues, report: Report) -> bool:
    """Adds those of the report's values that win, and says whether any of them is new."""
    is_news = False
    for subject, weight, value in _values_of(report):
        old = winners.get(subject)
        if old is None or weight > old.weight:
            winners[subject] = ReportedValue(weight, value, report)
            is_news = is_news or old is None or old.value != value
    return is_news


def is_from_feed(record: usage.UsageRecord) -> bool:
    return record.scheduler == usage.SCHEDULER_OTHER


def _values_of(report: Report) -> Iterator[tuple[Subject, Weight, Any]]:
    record = report.record
    finished, first_hand, observed = record.finished, not is_from_feed(record), record.observed_time
    content, guesses = record.SerializeToString(deterministic=True), set(record.guesses)
    source = (record.origin, observed, report.import_number, content)

    def weight(*merits: Any) -> Weight:
        return Weight(merits, *source)

    for name in _IDENTITY_FIELDS:
        yield RecordField((name,)), weight(*_identity_merits(report, name)), getattr(record, name)
    for path, value in _fields(record, _WEIGHED_APART):
        # Where a host cannot look a user up, Slurm prints the uid.
        is_stated = GUESS_OF_FIELD.get(path) not in guesses and not (path == ("user",) and value.isdecimal())
        yield RecordField(path), (field_weight := weight(first_hand, is_stated, finished)), value
        if path[0] in PAYER_FIELDS:
            yield Payer(path[0], value), field_weight, value
    stated = {field.name: value for field, value in record.ListFields()}
    for name in _OUTCOME_FIELDS:
        value = stated.get(name, None if name in _MEASUREMENTS else "")
        # A feed calls a job completed when it says nothing of how the job ended.
        is_known = value not in (None, "", "UNKNOWN") and (first_hand or value != "COMPLETED")
        # What a running job showed says nothing of how it ended, so even an unknown value outweighs it.
        size = _MEASUREMENTS[name] * (value or 0) if name in _MEASUREMENTS and finished else 0
        yield RecordField((name,)), weight(finished, is_known, first_hand, size), value

    is_htcondor = record.scheduler == usage.SCHEDULER_HTCONDOR
    times_are_stated = usage.GUESS_RUN_TIMES not in guesses
    latest_view = weight(finished, first_hand, record.origin, times_are_stated, observed)
    if is_htcondor:
        yield Times("htcondor job", ()), latest_view, None
    for attempt in record.attempts:
        start, values = attempt.start_time, dict(_fields(attempt, _TIME_FIELDS))
        times = usage.Attempt(**{name: getattr(attempt, name) for name in _TIME_FIELDS})
        evidence = (attempt.evidence, not attempt.running) if is_htcondor else (finished,)
        if is_htcondor:
            # Even guessed times of an ended run beat what the queue showed of it.
            has_ended = attempt.evidence >= usage.EVIDENCE_HISTORY
            yield Times("htcondor attempt", (start,)), weight(has_ended, times_are_stated, *evidence), times
            # An ad without GPUs had none. Slurm's silence is not so sure: a site may not track them.
            values.setdefault(("allocated", "gpus"), 0)
        elif first_hand:
            doubts = (usage.GUESS_ELAPSED in guesses, record.state == "UNKNOWN")
            yield Times("slurm piece", (record.submit_time, start, *doubts)), latest_view, times
        else:
            yield Times("feed record", (record.cluster,)), latest_view, times
        for path, value in values.items():
            is_stated = GUESS_OF_FIELD.get(path) not in guesses
            yield AttemptField(start * is_htcondor, path), weight(first_hand, is_stated, *evidence), value


def _identity_merits(report: Report, name: str) -> tuple[Any, ...]:
    """A run's key follows from these fields, so a further report changes one only if it knows better."""
    record = report.record
    if is_from_feed(record):
        return False, run_key(record)
    if name != "submit_time":
        return True, GUESS_OF_FIELD.get((name,)) not in record.guesses, getattr(record, name)
    # Where the start stands in for the submit time, that of the first piece comes closest.
    return True, *(guess not in record.guesses for guess in SUBMIT_GUESSES), -record.submit_time


def _fields(message: Message, left_out: frozenset[str] = frozenset()) -> Iterator[tuple[FieldPath, Any]]:
    """Yields each value that is set. Sizes and attributes are split up, as an export may have only some."""
    for field, value in message.ListFields():
        name = field.name
        if name in ("allocated", "requested"):
            yield from (((name, *path), part) for path, part in _fields(value))
        elif name == "attributes":
            yield from (((name, key), text) for key, text in value.items())
        elif name not in left_out:
            yield (name,), value
