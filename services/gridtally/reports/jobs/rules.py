"""Explains a charge in words, with the same code that priced the run."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from fractions import Fraction

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.billed_resources import Term, factors_of, split_terms
from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally.ledger.pricing.manual_hours import manual_entry
from gridtally.ledger.pricing.pricer import NO_PROJECT, PricedInterval, Pricer, keys_of
from gridtally.ledger.runs import job_of, reports_of
from gridtally.ledger.site.registry import Dated
from gridtally.ledger.site.site_file import Factor, Rule
from gridtally.reports.jobs.efficiency_steps import efficiency_steps
from gridtally.reports.jobs.storage_steps import storage_steps
from gridtally.values.amounts import TIB_HOURS, amount_text, count, hours_text, scaled
from gridtally.values.days import day_text
from gridtally.values.parsing import number_text
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.query_pb2 import Explanation, Job, Step
from gridtally_probe.wire.usage_pb2 import EVIDENCE_UNSPECIFIED, ORIGIN_PROBE, SCHEDULER_HTCONDOR, Resources

Steps = Iterator[tuple[str, str]]


def explain(pricer: Pricer, run: Run, *, has_run: bool = True) -> Explanation:
    """Explains the run's charge. The pricer must have the policy that priced the run."""
    job = job_of(run)
    steps = [Step(label=label, text=text) for label, text in _steps(pricer, run, job, has_run)]
    return Explanation(job=job, journal_number=run.journal_number, steps=steps)


def _steps(pricer: Pricer, run: Run, job: Job, has_run: bool) -> Steps:
    policy, record, price = pricer.policy, run.record, run.price
    if manual := manual_entry(policy, record):
        yield "By hand", f"{policy.summary(manual[1])}, by {manual[0].cite()}"
        return
    account = true_account(record)
    yield "Project", _project(policy, run, account)
    if asked := _resources(record.requested):
        yield "Asked for", asked
    if cutover := pricer.cutover(run, price.last_day):
        yield "Void", f"not charged: by the cut-over on {cutover.on}, another source reports this job"
    elif price.void:
        entry = policy.void_of(keys_of(run)) or policy.void_imports[run.imports[0]]
        yield "Void", f"not charged, by {entry.cite()}"
    elif price.set_aside:
        yield "Set aside", f"not charged yet: {price.set_aside}"
    elif record.readings:
        yield from storage_steps(policy, run)
        yield from _charge_steps(policy, run, job)
    else:
        intervals = pricer.priced_intervals(record, billable_intervals(record), account)
        for number, interval in enumerate(intervals, 1):
            if len(intervals) > 1:
                guessed = (
                    record.scheduler == SCHEDULER_HTCONDOR
                    and interval.attempt.evidence == EVIDENCE_UNSPECIFIED
                )
                note = "; the schedd counted its time but left no record, so it takes the next one's size"
                yield "Attempt", f"{number} of {len(intervals)}" + (note if guessed else "")
            yield from _interval_steps(interval, policy.zone(record.site))
        yield from _charge_steps(policy, run, job)
        yield from efficiency_steps(pricer, run, job) if has_run else ()
    if sources := _sources(run):
        yield "Reports", f"joined from those of {sources}"
    for flag in price.flags:
        yield "Flag", flag
    yield "Policy", _version(policy, record.site, run.journal_number)


def _sources(run: Run) -> str:
    """Names the sources of a job whose reports differ. The text is empty if they all agree."""
    sources: dict[str, None] = {}
    for report in reports_of(run) if any(stored.HasField("record") for stored in run.reports) else ():
        is_probe = report.record.origin == ORIGIN_PROBE or (run.record.readings and not report.import_number)
        lasting = "a probe" if is_probe else "a file or a feed"
        sources[f"import {report.import_id:x}" if report.import_id else lasting] = None
    return ", ".join(sources)


def _project(policy: Policy, run: Run, account: str) -> str:
    project = run.price.project
    if move := policy.move_of(keys_of(run)):
        return f"{project}, moved from account {account or NO_PROJECT} by {move[1].cite()}"
    if not account:
        cause = (
            "and its user no default project" if project == NO_PROJECT else "so its user's default applies"
        )
        return f"{project}: the job has no account, {cause}"
    renamed = "" if account.partition("@")[0] == project else ", an alias of it"
    return f"{project}, from account {account}{renamed}"


def _interval_steps(interval: PricedInterval, zone: tzinfo) -> Steps:
    attempt, terms = interval.attempt, interval.terms
    where = f" ({attempt.hosts})" if attempt.hosts else ""
    under = f", a virtual machine on {interval.physical_host}" if interval.physical_host else ""
    yield "Reserved", f"{_resources(attempt.allocated) or 'nothing'}{where}{under}"
    start, end = (datetime.fromtimestamp(moment, zone) for moment in (attempt.start_time, attempt.end_time))
    idle = attempt.end_time - attempt.start_time - attempt.wall_seconds
    yield (
        "Elapsed",
        f"{attempt.wall_seconds} s, {start:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S %Z}"
        + (f", less {idle} s suspended" if idle > 0 else ""),
    )
    yield "Rule", _rule(terms.rule)
    for factor in terms.factors:
        only = f" on {', '.join(factor.categories)}" if factor.categories else ""
        yield "Factor", f"x {number_text(factor.times)}{only}, by {_rule(factor)}"
    for note in terms.billing.notes:
        yield "Billed", note
    if terms.rule.speed:
        scores = dict.fromkeys(speed.score for speed in terms.speeds)
        shares = {
            score: sum(speed.cpus for speed in terms.speeds if speed.score == score) for score in scores
        }
        listed = " and ".join(
            number_text(score) + (f" (weight {weight})" if len(shares) > 1 else "")
            for score, weight in shares.items()
        )
        yield "Speed", f"score {listed}, against a reference of {number_text(terms.rule.speed.reference)}"
    for category, millis in terms.millis_a_second:
        rivals, added = (
            list(map(_term, part)) for part in split_terms(terms.rule, terms.billing.terms[category])
        )
        parts = [f"max({', '.join(rivals)})", *added] if rivals[1:] else [*rivals, *added]
        if terms.rule.round_down or len(parts) > 1:
            parts = [f"({' + '.join(parts)}{', rounded down' if terms.rule.round_down else ''})"]
        charge = _number(Fraction(scaled(attempt.wall_seconds, millis), 1000))
        parts += [number_text(factor.times) for factor in factors_of(category, terms.factors)]
        yield "Billed", f"{category}: {' x '.join(parts)} x {attempt.wall_seconds} s = {charge} s"


def _charge_steps(policy: Policy, run: Run, job: Job) -> Steps:
    for category, millis in sorted(job.charged_millis.items()):
        unit = policy.units.get(category, "h")
        so_far = "" if job.record.finished or run.today == job.price.last_day else ", so far"
        months = f" = {amount_text(millis, unit)}" if unit == TIB_HOURS else ""
        exact = _number(Fraction(millis, 1000))
        yield "Charge", f"{exact} s = {hours_text(millis)} {unit}{months} of {category}{so_far}"
        days: dict[int, int] = {}
        for part in job.price.slices:
            if part.category == category:
                days[part.day] = days.get(part.day, 0) + part.charged_millis
        if len(days) > 1 and not run.record.readings:
            yield (
                "By day",
                ", ".join(f"{day_text(day)} {hours_text(charged)}" for day, charged in sorted(days.items())),
            )
        refunded = f"{hours_text(job.refunded_millis.get(category, 0))} {unit}"
        outages, zone = policy.outages_of(keys_of(run)), policy.zone(run.record.site)
        if refund := policy.refund_of(keys_of(run)):
            result = "" if outages else f" = {refunded}"
            yield "Refund", f"{_number(refund[0] * 100)}%{result}, by {refund[1].cite()}"
        for entry, outage in outages:
            start, end = (datetime.fromtimestamp(moment, zone) for moment in outage.window or ())
            window = f"from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M %Z}"
            yield "Refund", f"{number_text(outage.percent)}% of the time {window}, by {entry.cite()}"
        if outages:
            yield "Refund", f"{refunded} in all, with each second counted once, at its largest share"


def _version(policy: Policy, site: str, number: int) -> str:
    entry = policy.site_file_as_of(site, number)
    return f"version {number}; " + (
        f"the site file is {entry.cite()}" if entry else f"{site} has no site file"
    )


def _rule(rule: Rule | Factor) -> str:
    wanted = {key: value for key, value in rule.match if key != "attributes"} | rule.match.attributes
    conditions = [f"{key} {' or '.join(patterns)}" for key, patterns in wanted.items() if patterns]
    conditions += [f"from {rule.start}"] if rule.start != Dated().start else []
    conditions += [f"to {rule.end}"] if rule.end != Dated().end else []
    return f"{rule.name} ({', '.join(conditions) or 'every job'})"


def _term(term: Term) -> str:
    text = f"{_number(term.amount)} {term.resource}"
    if term.weight != 1:
        text += f" x {number_text(term.weight)}"
    return text if term.speed == 1 else f"{text} x speed {_number(term.speed)}"


def _resources(size: Resources) -> str:
    types = ", ".join(f"{number} {name}" for name, number in sorted(size.gpus_by_type.items()))
    parts = (
        size.cpus and count(size.cpus, "CPU"),
        size.gpus and count(size.gpus, "GPU") + (f" ({types})" if types else ""),
        size.memory_mib and f"{_number(Fraction(size.memory_mib, 1024), 2)} GiB",
        size.nodes and count(size.nodes, "node"),
    )
    return ", ".join(part for part in parts if part)


def _number(value: Fraction, places: int = 6) -> str:
    return str(value) if value.denominator == 1 else f"{float(value):.{places}f}".rstrip("0").rstrip(".")
