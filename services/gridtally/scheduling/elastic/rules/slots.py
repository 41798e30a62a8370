"""Works out the power of a job's slot, and for how long its project can pay for it."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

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
    """Returns the pricing terms of the job's last attempt, or raises UnpricedError."""
    return pricer.priced_intervals(record, record.attempts[-1:], true_account(record))[0].terms


def power_of(pricer: Pricer, record: UsageRecord) -> tuple[Fraction, str]:
    """Returns the job's power and a phrase that explains it. Threads divide the score of their core.

    It raises UnpricedError for a host without a score.
    """
    tariff, attempt = pricer.tariff(record.site), record.attempts[-1]
    nodes = tariff.machines
    rule: Rule | None = None
    with suppress(UnpricedError):
        rule = terms_of(pricer, record).rule
    hardware = tariff.site.hardware[rule.hardware] if rule and rule.hardware else reported_hardware(attempt)
    day = day_date(day_of(attempt.start_time, tariff.zone))
    speeds = nodes.speeds(attempt, (rule and rule.speed) or _PLAIN, hardware, day)
    cpus_per_weight = Fraction(attempt.allocated.cpus, sum(speed.cpus for speed in speeds))
    cores = power = Fraction(0)
    for host, weight, score in speeds:
        node = nodes.hardware_of(host) or hardware
        host_cores = weight * cpus_per_weight / (node.cpus_per_core if node else 1)
        cores, power = cores + host_cores, power + host_cores * Fraction(score)
    if not power:
        raise UnpricedError("the job has no CPU, or its hosts score 0")
    return power, f"{figure_text(cores)} core{'' if cores == 1 else 's'} at {figure_text(power / cores)}"


def work_of_event(pricer: Pricer, run: Run, events: int, sized_with: str) -> Fraction | None:
    """Returns the work that one event took, or None unless the job succeeded in a single attempt."""
    record, intervals = run.record, billable_intervals(run.record)
    succeeded = (
        record.finished and record.state == "COMPLETED" and not record.exit_status and not run.price.void
    )
    if not succeeded or len(intervals) > 1 or not intervals[0].wall_seconds:
        return None
    try:
        power = Fraction(sized_with) if sized_with else power_of(pricer, record)[0]
    except UnpricedError:
        return None
    return intervals[0].wall_seconds * power / events


def affordable_seconds(terms: Terms, available_millis: Mapping[str, int]) -> int | None:
    """Returns the seconds until one of the job's categories has no hours left, or None for a free job."""
    rates = [(category, millis) for category, millis in terms.millis_a_second if millis]
    return min(
        (max(available_millis.get(category, 0), 0) // millis for category, millis in rates), default=None
    )
