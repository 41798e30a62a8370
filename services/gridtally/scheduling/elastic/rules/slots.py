"""What a job's slot can do, and for how long its project can pay for it."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

from gridtally.ledger.balances.rules import DetailedBalance
from gridtally.ledger.pricing.billed_resources import UnpricedError, reported_hardware
from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.tariff import Terms
from gridtally.ledger.site.site_file import Rule, Speed
from gridtally.scheduling.elastic.rules.sizing import figure_text
from gridtally.values.days import day_date, day_of
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord

_PLAIN = Speed(reference=Decimal(1))


def terms_of(pricer: Pricer, record: UsageRecord) -> Terms:
    """Of its last attempt. Raises UnpricedError."""
    return pricer.stretches(record, record.attempts[-1:], true_account(record))[0].terms


def power_of(pricer: Pricer, record: UsageRecord) -> tuple[Fraction, str]:
    """Of all that the job holds, and in words. A score is a core's, so a thread has only its part of one.

    Raises UnpricedError for a host without a score.
    """
    tariff, nodes, attempt = (
        pricer.tariff(record.site),
        pricer.tariff(record.site).machines,
        record.attempts[-1],
    )
    rule: Rule | None = None
    with suppress(UnpricedError):
        rule = terms_of(pricer, record).rule
    hardware = tariff.site.hardware[rule.hardware] if rule and rule.hardware else reported_hardware(attempt)
    day = day_date(day_of(attempt.start_time, tariff.zone))
    speeds = nodes.speeds(attempt, (rule and rule.speed) or _PLAIN, hardware, day)
    cpus_a_weight = Fraction(attempt.allocated.cpus, sum(each.cpus for each in speeds))
    cores = power = Fraction(0)
    for host, weight, score in speeds:
        node = nodes.hardware_of(host) or hardware
        own = weight * cpus_a_weight / (node.cpus_per_core if node else 1)
        cores, power = cores + own, power + own * Fraction(score)
    if not power:
        raise UnpricedError("the job has no CPU, or its hosts score 0")
    return power, f"{figure_text(cores)} core{'' if cores == 1 else 's'} at {figure_text(power / cores)}"


def work_of_event(pricer: Pricer, run: Run, events: int, sized_with: str) -> Fraction | None:
    """None unless the job went well in one go: other jobs' time says nothing about their events."""
    record, stretches = run.record, billable_intervals(run.record)
    well = record.finished and record.state == "COMPLETED" and not record.exit_status and not run.price.void
    if not well or len(stretches) > 1 or not stretches[0].wall_seconds:
        return None
    try:
        power = Fraction(sized_with) if sized_with else power_of(pricer, record)[0]
    except UnpricedError:
        return None
    return stretches[0].wall_seconds * power / events


def affordable_seconds(terms: Terms, standings: Mapping[str, DetailedBalance], site: str) -> int | None:
    """Until the first of the job's categories has no hours left at the site. None for a free job."""
    spans = [
        _millis_left(standings[category], site) // millis if category in standings else 0
        for category, millis in terms.millis_a_second
        if millis
    ]
    return min(spans, default=None)


def _millis_left(now: DetailedBalance, site: str) -> int:
    valid = {each.terms.id: each.millis for each in now.grants if site in (each.terms.sites or (site,))}
    here = sum(valid.values()) - sum(draw.net_millis for draw in now.draws if draw.grant in valid)
    return max(min(here, now.granted_millis - now.net_millis), 0)
