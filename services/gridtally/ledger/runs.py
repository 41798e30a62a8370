"""Says how a stored run changes with a new report or a new policy, and what it adds up to."""

from collections import Counter
from collections.abc import Sequence
from copy import copy

from gridtally.ledger.erasure.records import free_texts, without_mentions
from gridtally.ledger.joining.join import join, needed_reports
from gridtally.ledger.joining.reported_values import Report
from gridtally.ledger.pricing.intervals import billable_intervals
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.storage.readings import joined_readings, one_report_a_source
from gridtally.ledger.totals.daily import priced_days
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import ProjectDay, Run
from gridtally_probe.wire.query_pb2 import Job
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_IMPORTS = 64
"""Only this many of a job's latest imports can be undone."""


def new_run(pricer: Pricer, record: UsageRecord) -> Run:
    run = Run(record=pricer.apply_erasures(record), journal_number=pricer.policy.number)
    pricer.fill_in(run.price, run)
    return run


def reports_of(run: Run) -> list[Report]:
    record = run.record
    if not run.reports:
        return [Report(record, import_id, run.import_number) for import_id in run.imports or [0]]
    reports = []
    for stored in run.reports:
        record = stored.record if stored.HasField("record") else record
        reports.append(Report(record, stored.import_id, stored.import_number))
    return reports


def revised(pricer: Pricer, run: Run, others: Sequence[Run] = ()) -> Run:
    """Joins a run with other runs of its job, and prices it. Returns the same object if nothing changes.

    Its key changes if another run knows the job's identity better, or if the one that did is voided.
    """
    policy = pricer.policy
    has_void_report = policy.void_imports and any(
        report.import_id in policy.void_imports for report in reports_of(run)
    )
    if others or has_void_report or policy.erasures:
        fresh = _run_of(pricer, [report for part in (run, *others) for report in reports_of(part)])
        keys = {key for part in (run, *others) for key in (run_key(part.record), *part.other_keys)}
        fresh.other_keys.extend(sorted(keys - {run_key(fresh.record)}))
    else:
        fresh = Run()
        fresh.CopyFrom(run)
        fresh.ClearField("price")
    fresh.journal_number, fresh.today = run.journal_number, max(part.today for part in (run, *others))
    pricer.fill_in(fresh.price, fresh)

    kept = priced_days(fresh)
    left = {(day.project, day.day) for part in (run, *others) for day in part.left}
    left |= priced_days(run) - kept if run.record.user == fresh.record.user else priced_days(run)
    for part in others:
        if run_key(part.record) != run_key(run.record):
            left |= priced_days(part)
    fresh.ClearField("left")
    fresh.left.extend(ProjectDay(project=project, day=day) for project, day in sorted(left))
    if fresh == run:
        return run
    fresh.journal_number = policy.number
    return fresh


def _run_of(pricer: Pricer, reports: list[Report]) -> Run:
    """Returns an unpriced run with the reports that are worth keeping, and their join."""
    # What only void imports said must not outrank its correction. Of a void job, the first report stays.
    standing = [report for report in reports if report.import_id not in pricer.policy.void_imports]
    reports = _within_limit(standing or [min(reports, key=_order)])
    if pricer.policy.erasures:
        reports = _without_erased(pricer, reports)
    record = reports[0].record
    if record.readings:
        reports, record = one_report_a_source(reports), joined_readings(reports)
    elif any(report.record != record for report in reports):
        reports = needed_reports(reports)
        record = join(reports)
    else:
        # The usual repeat needs no join.
        by_import = {report.import_id: report for report in reports}
        reports = [by_import[0]] if 0 in by_import else list(by_import.values())
    imports = {report.import_id for report in reports}
    run = Run(record=record, imports=() if 0 in imports else sorted(imports))
    if len({report.import_number for report in reports}) == 1 and all(r.record == record for r in reports):
        run.import_number = reports[0].import_number
        return run
    for report in sorted(reports, key=_order):
        stored = run.reports.add(import_id=report.import_id, import_number=report.import_number)
        if report.record != record:
            # A record is left out where it equals the one before: see `reports_of`.
            stored.record.CopyFrom(report.record)
            record = report.record
    return run


def _order(report: Report) -> tuple[int, int, bytes]:
    return report.import_number, report.import_id, report.record.SerializeToString(deterministic=True)


def _within_limit(reports: list[Report]) -> list[Report]:
    imports = sorted({(report.import_number, report.import_id) for report in reports if report.import_id})
    too_old = {import_id for _, import_id in imports[:-MAX_IMPORTS]}
    return [report._replace(import_id=0) if report.import_id in too_old else report for report in reports]


def _without_erased(pricer: Pricer, reports: list[Report]) -> list[Report]:
    """A report with another user or none may still name the person, as in the job's name or group."""
    erased = pricer.policy.erased
    reports = [report._replace(record=pricer.apply_erasures(report.record)) for report in reports]
    users = {report.record.user for report in reports} - {""}
    pseudonyms = set(filter(erased.is_pseudonym, users))
    if not pseudonyms:
        return reports
    clean = []
    for report in reports:
        record = report.record
        if record.user not in pseudonyms:
            for login in erased.named_in(free_texts(record)):
                if pseudonym := erased.pseudonym(login, record.submit_time):
                    record = without_mentions(record, login, pseudonym)
            if record.name and users == pseudonyms:
                record = copy(record)
                record.name = ""
        clean.append(report._replace(record=record))
    return clean


def job_of(run: Run) -> Job:
    intervals = billable_intervals(run.record)
    charged: Counter[str] = Counter()
    refunded: Counter[str] = Counter()
    for part in run.price.slices:
        charged[part.category] += part.charged_millis
        refunded[part.category] += part.refunded_millis
    return Job(
        key=run_key(run.record),
        record=run.record,
        price=run.price,
        start_time=intervals[0].start_time,
        end_time=intervals[-1].end_time,
        wall_seconds=sum(part.wall_seconds for part in intervals),
        cpu_seconds=sum(part.allocated.cpus * part.wall_seconds for part in intervals),
        gpu_seconds=sum(part.allocated.gpus * part.wall_seconds for part in intervals),
        charged_millis=charged,
        refunded_millis=+refunded,
    )
