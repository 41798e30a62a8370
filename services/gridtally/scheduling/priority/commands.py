"""The command `gridtally priority`, which explains a Slurm job's place in the queue."""

import time

import click

from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed
from gridtally.cli.output import Row, iso_time, output_option, say, show
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally.scheduling.priority.rules import factors
from gridtally.scheduling.priority.rules.report import PriorityReport, reason_words
from gridtally.scheduling.priority.slurm import explain_priority, slurm_job_id
from gridtally.values.amounts import count

COLUMNS = (
    *("job_id", "user", "account", "partition", "qos", "state", "reason", "priority", "place", "queued"),
    *("expected_start", "scheduler_type", "priority_type", "algorithm", "flags", "weights", "note"),
    *("factors", "recovery", "assumption"),
)
CSV_COLUMNS = (*COLUMNS[:10], "note", *factors.PriorityTerm._fields)
SCHEDULERS = {
    "sched/backfill": "a job may start out of turn if it delays none ahead of it",
    "sched/builtin": "jobs start strictly by priority",
}


@click.command()
@click.argument("job_id", metavar="JOB", type=Parsed("job", slurm_job_id))
@output_option
def priority(installation: Installation, job_id: str, output: str) -> None:
    """Explain a pending Slurm job's priority, and how it will recover.

    It asks Slurm on this host, and needs no accounting data.
    """
    settings = installation.settings.section(SlurmControlSettings) or SlurmControlSettings()
    rules, reports = explain_priority(settings, job_id, int(time.time()))
    if output == "json":
        show((_row(rules, report) for report in reports), COLUMNS, output)
    elif output == "csv":
        blank = dict.fromkeys(factors.PriorityTerm._fields)
        rows = (
            {**_row(rules, report), **term}
            for report in reports
            for term in [term._asdict() for term in report.terms] or [blank]
        )
        show(rows, CSV_COLUMNS, output)
    else:
        _say_rules(rules)
        for report in reports:
            _say_report(report)


def _row(rules: factors.PriorityConfig, report: PriorityReport) -> Row:
    job = report.job
    return {
        **job._asdict(),
        **rules._asdict(),
        **report._asdict(),
        "job_id": job.id,
        "expected_start": _expected_start(report),
        "algorithm": rules.algorithm if rules.multifactor else None,
        "factors": [term._asdict() for term in report.terms],
        "recovery": [outlook._asdict() for outlook in report.outlooks],
    }


def _expected_start(report: PriorityReport) -> str | None:
    return iso_time(report.job.start_time or 0) if report.job.state == "PENDING" else None


def _say_rules(rules: factors.PriorityConfig) -> None:
    meaning = SCHEDULERS.get(rules.scheduler_type, "it may order the jobs itself")
    say(f"Scheduler: {rules.scheduler_type}: {meaning}.")
    if not rules.multifactor:
        say(f"Priority:  {rules.priority_type}.")
        return
    decay = (
        f"a half-life of {factors.duration_text(rules.half_life_seconds)}"
        if rules.half_life_seconds
        else "no decay"
    )
    say(
        f"Priority:  {rules.priority_type}, calculated every {factors.duration_text(rules.period_seconds)}; "
        f"{rules.algorithm} fair-share with {decay}. Flags: {', '.join(rules.flags) or 'none'}."
    )


def _say_report(report: PriorityReport) -> None:
    job = report.job
    say("")
    heading = f"Job {job.id} of {job.user}, in account {job.account} and partition {report.partition}"
    if job.state != "PENDING":
        say(f"{heading}.")
    else:
        say(f"{heading}, has priority {report.priority:,}.")
        words = reason_words(job.reason)
        say(f"Pending reason: {job.reason}" + (f": {words}." if words else "."))
    if report.place and report.queued:
        queued = count(report.queued, "eligible job")
        say(f"Place in the queue: {report.place:,} of {queued} in this partition.")
    if start := _expected_start(report):
        say(f"Slurm expects it to start at {start}.")
    if report.note:
        say(report.note)
    if report.terms:
        say("")
        _say_terms(report)
        say("")
        _say_recovery(report)


def _say_terms(report: PriorityReport) -> None:
    rows: list[Row] = [
        {
            "factor": term.name,
            "value": "" if term.factor is None else f"{term.factor:.6f}",
            "x_weight": None if term.weight is None else _whole(term.weight),
            "=_points": term.points,
            "why": term.why,
        }
        for term in report.terms
    ]
    total, why = sum(term.points for term in report.terms), ""
    if not 1 <= total <= factors.MAX_PRIORITY:
        why = f"the sum, {total:,}, is kept between 1 and {factors.MAX_PRIORITY:,}"
    elif total != report.priority:
        why = "Slurm adds before it rounds, and rounds down"
    rows.append({**dict.fromkeys(rows[0]), "factor": "priority", "=_points": report.priority, "why": why})
    show(rows, list(rows[0]), "table")


def _whole(weight: float) -> float:
    return int(weight) if weight % 1 == 0 else weight


def _say_recovery(report: PriorityReport) -> None:
    rows = [
        {
            "after": factors.duration_text(outlook.after_seconds),
            "age": f"{outlook.age:.4f}",
            "fair-share": f"{outlook.fair_share:.4f}",
            "priority": outlook.priority,
            "if_the_account_rests": outlook.priority_if_account_rests,
        }
        for outlook in report.outlooks
    ]
    show(rows, list(rows[0]), "table")
    say(report.assumption)
