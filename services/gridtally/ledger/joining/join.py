"""Joins the reports of one job into one record. Their order and their repeats do not matter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

from gridtally.ledger.joining.identity import is_piece_of
from gridtally.ledger.joining.reported_values import (
    GUESS_OF_FIELD,
    PAYER_FIELDS,
    SUBMIT_GUESSES,
    AttemptField,
    FieldPath,
    Payer,
    RecordField,
    Report,
    ReportedValue,
    ReportedValues,
    Times,
    is_from_feed,
    winning_values,
)
from gridtally.ledger.joining.sacct_windows import Piece, covered_time
from gridtally.ledger.pricing.intervals import SLACK_SECONDS
from gridtally_probe.wire import usage_pb2 as usage

_TIME_GUESSES = (usage.GUESS_RUN_TIMES, usage.GUESS_ELAPSED)


def join(reports: Iterable[Report]) -> usage.UsageRecord:
    values = winning_values(reports)
    first, *others = {id(reported.report): reported.report.record for reported in values.values()}.values()
    if all(other == first for other in others):
        return first
    record = usage.UsageRecord()
    scheduler = values[RecordField(("scheduler",))].value
    guesses: set[usage.Guess] = set()

    def fill_in(message: usage.UsageRecord | usage.Attempt, path: FieldPath, reported: ReportedValue) -> None:
        source = reported.report.record
        # A feed's attributes are those of the other accounting system, and would sway the site's rules.
        if reported.value is not None and (path[0] != "attributes" or source.scheduler == scheduler):
            _set(message, path, reported.value)
            possible = SUBMIT_GUESSES if path == ("submit_time",) else [GUESS_OF_FIELD.get(path)]
            guesses.update(guess for guess in source.guesses if guess in possible)

    attempt_fields: dict[int, list[tuple[FieldPath, ReportedValue]]] = {}
    for subject, reported in values.items():
        if isinstance(subject, RecordField):
            fill_in(record, subject.path, reported)
        elif isinstance(subject, AttemptField):
            attempt_fields.setdefault(subject.start, []).append((subject.path, reported))

    lead, timed = _times(values, record.submit_time)
    guesses.update(guess for guess in _TIME_GUESSES if guess in lead.guesses)
    is_htcondor = lead.scheduler == usage.SCHEDULER_HTCONDOR
    record.attempts.extend(timed)
    for attempt in record.attempts:
        for path, reported in attempt_fields.get(attempt.start_time if is_htcondor else 0, ()):
            fill_in(attempt, path, reported)
        if sum(attempt.allocated.gpus_by_type.values()) > attempt.allocated.gpus:
            attempt.allocated.ClearField("gpus_by_type")

    if values[RecordField(("exit_status",))].report.record.state not in (record.state, "UNKNOWN"):
        record.ClearField("exit_status")
    record.finished, record.origin, record.observed_time = lead.finished, lead.origin, lead.observed_time
    record.guesses.extend(sorted(guesses))
    is_settled = {
        "node-sizes-assumed": usage.GUESS_SIZE not in guesses,
        "partition-unknown": bool(record.partition),
    }
    record.flags.extend([*(flag for flag in lead.flags if not is_settled.get(flag)), *_disagreements(values)])
    if len(timed) > 1 and not is_htcondor:
        record.flags.append("a part of its time is in no report")
    return record


def needed_reports(reports: Sequence[Report]) -> list[Report]:
    """Returns the reports that affect the joined record, or would if some imports were voided."""
    by_import: dict[int, list[Report]] = {}
    for report in reports:
        by_import.setdefault(report.import_id, []).append(report)
    lasting = winning_values(by_import.get(0, ()))
    kept = {
        id(reported.report): reported.report
        for import_id, of_import in by_import.items()
        for reported in (winning_values(of_import, lasting) if import_id else lasting).values()
    }
    return list(kept.values())


def same_facts(one: usage.UsageRecord, other: usage.UsageRecord) -> bool:
    """Says whether two records differ at most in who observed them, when, and how surely."""
    return one == other or _facts(one) == _facts(other)


def _facts(record: usage.UsageRecord) -> usage.UsageRecord:
    facts = deepcopy(record)
    for field in ("origin", "observed_time", "guesses", "cut_to_window"):
        facts.ClearField(field)
    facts.requested.SetInParent()  # An empty request and none are the same fact.
    return facts


def _times(values: ReportedValues, submit_time: int) -> tuple[usage.UsageRecord, list[usage.Attempt]]:
    """Returns the report that knows best what state the job is in, and the times of the job's attempts."""
    times: defaultdict[str, list[ReportedValue]] = defaultdict(list)
    for subject, reported in values.items():
        if isinstance(subject, Times):
            times[subject.of].append(reported)
    for views in times.values():
        views.sort(key=lambda view: view.weight, reverse=True)
    pieces = [piece for piece in times["slurm piece"] if _is_in_right_zone(piece.report.record, submit_time)]
    best = max([*times["htcondor job"], *pieces, *times["feed record"]], key=lambda view: view.weight)
    if best.value and best.report.record.state == "UNKNOWN":
        # Without State, a piece of a job that still runs looks finished. A probe knows better.
        best = next((piece for piece in pieces if _runs_on_after(piece, best.value.end_time)), best)
    lead = best.report.record
    if lead.scheduler == usage.SCHEDULER_HTCONDOR:
        is_whole = lead.finished and usage.GUESS_RUN_TIMES not in lead.guesses
        attempts = [
            attempt.value
            for attempt in times["htcondor attempt"]
            if not (is_whole and usage.GUESS_RUN_TIMES in attempt.report.record.guesses)
        ]
        return lead, sorted(attempts, key=lambda attempt: attempt.start_time)
    # Only a file can hold a piece of a job: probes and feeds report it whole.
    if is_from_feed(lead) or lead.origin == usage.ORIGIN_PROBE:
        return lead, [best.value]
    covered = covered_time([Piece.of(piece.report.record) for piece in pieces], submit_time)
    for feed in times["feed record"]:
        if (
            is_piece_of(lead, feed.report.record)
            and _length([feed.value]) > _length(covered) + 2 * SLACK_SECONDS
        ):
            return lead, [feed.value]
    return lead, covered


def _length(attempts: Iterable[usage.Attempt]) -> int:
    return sum(attempt.end_time - attempt.start_time for attempt in attempts)


def _runs_on_after(piece: ReportedValue, time: int) -> bool:
    record = piece.report.record
    is_live = record.origin == usage.ORIGIN_PROBE and not record.finished and "runaway" not in record.flags
    return is_live and record.attempts[0].end_time > time


def _is_in_right_zone(record: usage.UsageRecord, submit_time: int) -> bool:
    guessed = usage.GUESS_SUBMIT_TIME in record.guesses or usage.GUESS_SUBMIT_HOUR in record.guesses
    return guessed or record.submit_time == submit_time


def _disagreements(values: ReportedValues) -> list[str]:
    """Returns flags for doubtful choices, as when two files of one import name two accounts."""
    disputed = set()
    for subject, rival in values.items():
        if isinstance(subject, Payer):
            chosen = values[RecordField((subject.field,))]
            if rival.value != chosen.value and rival.weight.casts_doubt_on(chosen.weight):
                disputed.add(subject.field)
    return [f"its reports disagree on the {name}" for name in PAYER_FIELDS if name in disputed]


def _set(message: Any, path: FieldPath, value: Any) -> None:
    name, *rest = path
    if name == "attributes":
        message.attributes[rest[0]] = value
    elif rest:
        _set(getattr(message, name), tuple(rest), value)
    elif isinstance(value, str | int):
        setattr(message, name, value)
    else:
        getattr(message, name).MergeFrom(value)
