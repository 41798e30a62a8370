"""Joins the reports of one job into one record. Their order and their repeats do not matter."""

from collections.abc import Iterable, Sequence
from typing import Any

from gridtally.core.pieces import Piece, covered_time
from gridtally.core.statements import (
    ATTEMPT,
    PAYER_FIELDS,
    RECORD,
    RIVAL,
    SUBMIT_GUESSES,
    TIMES,
    Path,
    Report,
    Statement,
    Statements,
    heaviest,
    is_from_feed,
)
from gridtally_probe.wire import usage_pb2 as usage

_GUESSES_OF_FIELD: dict[Path, Sequence[usage.Guess]] = {
    ("cluster",): [usage.GUESS_CLUSTER],
    ("local_id",): [usage.GUESS_RAW_ID],
    ("job_id",): [usage.GUESS_JOB_ID],
    ("submit_time",): SUBMIT_GUESSES,
    ("allocated", "gpus"): [usage.GUESS_GPUS],
    ("allocated", "cpus"): [usage.GUESS_SIZE],
}
_TIME_GUESSES = (usage.GUESS_RUN_TIMES, usage.GUESS_ELAPSED)


def join(reports: Iterable[Report]) -> usage.UsageRecord:
    statements = heaviest(reports)
    first, *others = {id(said.report): said.report.record for said in statements.values()}.values()
    if all(other == first for other in others):
        return first
    record = usage.UsageRecord()
    scheduler = statements[RECORD, ("scheduler",)].value
    guesses: set[usage.Guess] = set()

    def fill_in(message: usage.UsageRecord | usage.Attempt, path: Path, statement: Statement) -> None:
        source = statement.report.record
        # A feed's attributes are those of the other accounting system, and would sway the site's rules.
        if statement.value is not None and (path[0] != "attributes" or source.scheduler == scheduler):
            _set(message, path, statement.value)
            guesses.update(guess for guess in _GUESSES_OF_FIELD.get(path, ()) if guess in source.guesses)

    attempt_fields: dict[Any, list[tuple[Any, Statement]]] = {}
    for subject, statement in statements.items():
        if subject[0] == RECORD:
            fill_in(record, subject[1], statement)
        elif subject[0] == ATTEMPT:
            attempt_fields.setdefault(subject[1], []).append((subject[2], statement))

    lead, timed = _times(statements, record.submit_time)
    guesses.update(guess for guess in _TIME_GUESSES if guess in lead.guesses)
    is_htcondor = lead.scheduler == usage.SCHEDULER_HTCONDOR
    record.attempts.extend(timed)
    for attempt in record.attempts:
        for path, statement in attempt_fields.get(attempt.start_time if is_htcondor else 0, ()):
            fill_in(attempt, path, statement)
        if sum(attempt.allocated.gpus_by_type.values()) > attempt.allocated.gpus:
            attempt.allocated.ClearField("gpus_by_type")

    if statements[RECORD, ("exit_status",)].report.record.state not in (record.state, "UNKNOWN"):
        record.ClearField("exit_status")
    record.finished, record.origin, record.observed_time = lead.finished, lead.origin, lead.observed_time
    record.guesses.extend(sorted(guesses))
    is_settled = {
        "node-sizes-assumed": usage.GUESS_SIZE not in guesses,
        "partition-unknown": bool(record.partition),
    }
    record.flags.extend([*(flag for flag in lead.flags if not is_settled.get(flag)), *_ties(statements)])
    if len(timed) > 1 and not is_htcondor:
        record.flags.append("a part of its time is in no report")
    return record


def needed(reports: Sequence[Report]) -> list[Report]:
    """The reports that have a say in the join, or would have one after some imports were voided."""
    by_import: dict[int, list[Report]] = {}
    for report in reports:
        by_import.setdefault(report.import_id, []).append(report)
    lasting = heaviest(by_import.get(0, ()))
    kept = {
        id(statement.report): statement.report
        for import_id, own in by_import.items()
        for statement in (heaviest(own, lasting) if import_id else lasting).values()
    }
    return list(kept.values())


def same_facts(one: usage.UsageRecord, other: usage.UsageRecord) -> bool:
    """Whether two records differ at most in who observed them, when, and how surely."""
    return one == other or _facts(one) == _facts(other)


def _facts(record: usage.UsageRecord) -> usage.UsageRecord:
    facts = usage.UsageRecord()
    facts.CopyFrom(record)
    for field in ("origin", "observed_time", "guesses"):
        facts.ClearField(field)
    facts.requested.SetInParent()  # An empty request and none are the same fact.
    return facts


def _times(statements: Statements, submit_time: int) -> tuple[usage.UsageRecord, list[usage.Attempt]]:
    """The report that knows best how the job stands, and the times of the job's attempts."""
    kinds: dict[Any, list[Statement]] = {"job": [], "attempt": [], "piece": [], "feed": []}
    for subject, statement in statements.items():
        if subject[0] == TIMES:
            kinds[subject[1]].append(statement)
    pieces = [piece for piece in kinds["piece"] if _is_in_right_zone(piece.report.record, submit_time)]
    best = max([*kinds["job"], *pieces, *kinds["feed"]], key=lambda statement: statement.weight)
    lead = best.report.record
    if lead.scheduler == usage.SCHEDULER_HTCONDOR:
        is_whole = lead.finished and usage.GUESS_RUN_TIMES not in lead.guesses
        attempts = [
            attempt.value
            for attempt in kinds["attempt"]
            if not (is_whole and usage.GUESS_RUN_TIMES in attempt.report.record.guesses)
        ]
        return lead, sorted(attempts, key=lambda attempt: attempt.start_time)
    # Only a file can hold a piece of a job: probes and feeds report it whole.
    if is_from_feed(lead) or lead.origin == usage.ORIGIN_PROBE:
        return lead, [best.value]
    pieces.sort(key=lambda statement: statement.weight, reverse=True)
    return lead, covered_time([Piece.of(piece.report.record) for piece in pieces], submit_time)


def _is_in_right_zone(record: usage.UsageRecord, submit_time: int) -> bool:
    guessed = usage.GUESS_SUBMIT_TIME in record.guesses or usage.GUESS_SUBMIT_HOUR in record.guesses
    return guessed or record.submit_time == submit_time


def _ties(statements: Statements) -> list[str]:
    """Flags for what nothing decides, as when two files of one import name two accounts."""
    tied = {
        subject[1]
        for subject, rival in statements.items()
        if subject[0] == RIVAL
        and rival.value != (holds := statements[RECORD, (subject[1],)]).value
        and rival.weight[:-1] == holds.weight[:-1]
    }
    return [f"its reports disagree on the {name}" for name in PAYER_FIELDS if name in tied]


def _set(message: Any, path: Path, value: Any) -> None:
    name, *rest = path
    if name == "attributes":
        message.attributes[rest[0]] = value
    elif rest:
        _set(getattr(message, name), tuple(rest), value)
    elif isinstance(value, str | int):
        setattr(message, name, value)
    else:
        getattr(message, name).MergeFrom(value)
