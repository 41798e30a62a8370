"""Explains in words what a project is charged for a month on a file system."""

from collections.abc import Iterator
from itertools import groupby

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.storage.charges import days_so_far, stored_days
from gridtally.ledger.storage.readings import MAX_DAYS, month_of, stretches, tib_text
from gridtally.values.amounts import HOURS_PER_MONTH, hours_text
from gridtally.values.days import day_text
from gridtally.values.parsing import number_text
from gridtally_probe.wire.charges_pb2 import Run


def storage_steps(policy: Policy, run: Run) -> Iterator[tuple[str, str]]:
    site, so_far = run.record.site, days_so_far(run)
    steps = []
    stored = stored_days(policy.site(site), policy.zone(site), run)
    for (size_bytes, rule, _), alike in groupby(
        enumerate(stored), lambda pair: (pair[1].reading.size_bytes, pair[1].rule, pair[1].day - pair[0])
    ):
        days = [day for _, day in alike]
        weight = "" if rule.weight == 1 else f" x {number_text(rule.weight)}"
        hours, millis = sum(day.seconds for day in days) / 3600, sum(day.millis for day in days)
        text = (
            f"{_period(days[0].day, days[-1].day)}: {tib_text(size_bytes)}{weight} x {hours:g} h = "
            f"{hours_text(millis)} TiB-h of {rule.category}, by rule {rule.name}"
        )
        steps.append((days[0].day, "Stored", text))
    for gap, reading in stretches(run.record.readings, so_far):
        if reading is None:
            text = f"{_period(gap[0], gap[-1])}: not charged, as a reading holds for at most {MAX_DAYS} days"
            steps.append((gap[0], "Gap", text))
        elif reading.read_as:
            text = f"{_period(gap[0], gap[-1])}: a probe reads this data as {reading.read_as}"
            steps.append((gap[0], "Handed over", text))
    yield from ((label, text) for _, label, text in sorted(steps))
    if to_come := month_of(run.record)[len(so_far) :]:
        yield "To come", f"{_period(to_come[0], to_come[-1])}: each day is charged when it begins"
    yield "Unit", f"a TiB-month is {HOURS_PER_MONTH} TiB-h, a twelfth of a year"


def _period(first_day: int, last_day: int) -> str:
    return day_text(first_day) + (f" to {day_text(last_day)}" if last_day > first_day else "")
