"""Works out the entry that approves a request, and what it does to hours, money and the balance."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from gridtally.bank.grants.service import settled_here, whole_allocations
from gridtally.bank.invoices.service.previews import hour_effects
from gridtally.bank.invoices.service.worth import worth_of_hours
from gridtally.bank.requests.rules import Request, grants_for
from gridtally.ledger.balances.rules import Allocation
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.entries import Entry, Granted, Refunded
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.journal.project_requests import RequestClosed
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.revising import follow
from gridtally.ledger.totals.daily import Series
from gridtally.values.days import day_text
from gridtally.values.money import decimals_of, rounded
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import Effect
from gridtally_probe.wire.requests_pb2 import RequestEffect


class Approval(NamedTuple):
    change: Granted | Refunded | RequestClosed
    effects: Sequence[RequestEffect] = ()


def approval_of(context: RequestContext, policy: Policy, request: Request) -> Approval:
    """Raises an InputError if the request cannot be approved as it stands."""
    return (_refund if request.asked.topic == "dispute" else _grant)(context, policy, request)


def _after(context: RequestContext, policy: Policy, change: Granted | Refunded) -> Policy:
    return policy.after([Entry(number=policy.number + 1, time=context.books.now(), who="", change=change)])


def _grant(context: RequestContext, policy: Policy, request: Request) -> Approval:
    project, category = request.project, request.asked.category
    today = policy.today_for(context.books.now(), project)
    [before] = whole_allocations(context, [project], [category]) or [Allocation(project, category, (), today)]
    granted = grants_for(request, policy.allocations.get(project, {}).get(category, ()), before.today)
    booked = _after(context, policy, granted).grants
    new = [booked[grant.id] for grant in granted.grants]
    in_order = sorted([*before.grants, *new], key=lambda grant: (-grant.terms.priority, grant.last_day))
    after, day = replace(before, grants=in_order), max(before.today, *(grant.first_day for grant in new))
    carried = after.drawdown(day).carried_in
    millis = sum(grant.millis + carried[grant.terms.id] for grant in new)
    money = worth_of_hours(policy, project, category, millis, day)
    if granted.carry_overs:
        granted = granted.model_copy(
            update={"carry_overs": settled_here(policy, before) | granted.carry_overs}
        )
    return Approval(granted, [_effect(policy, before, after, day, millis, money)])


def _refund(context: RequestContext, policy: Policy, request: Request) -> Approval:
    asked, project, number = request.asked, request.project, request.entry.number
    runs = {run_key(run.record): run for run in follow(context.books.store, asked.runs).values()}
    refund = Refunded(
        runs=tuple(runs), projects=(project,), percent=asked.percent or Decimal(100), request=number
    )
    pricer, after = Pricer(policy), _after(context, policy, refund)
    repriced, refunds = [], defaultdict[str, Counter[tuple[str, int]]](Counter)
    for run in runs.values():
        old, new = pricer.price(run), Pricer(after).price(run)
        if old.project != project:
            raise InputError(f"job {asked.job_id} has been moved to another project since it was disputed")
        # A smaller share must not replace a larger one that was refunded meanwhile.
        if sum(part.refunded_millis for part in new.slices) > sum(
            part.refunded_millis for part in old.slices
        ):
            repriced.append((run, new))
            for sign, price in ((-1, old), (1, new)):
                for part in price.slices:
                    refunds[part.category][run.record.site, part.day] += sign * part.refunded_millis
    if not repriced:
        return Approval(RequestClosed(project=project, request=number, state="approved"))
    money, effects = list(hour_effects(context.books, after, repriced)), []
    for before in whole_allocations(context, [project], list(refunds)):
        days = refunds[before.category]
        credits = [
            Series(project, before.category, site, [day], [0], [millis], [0])
            for (site, day), millis in days.items()
        ]
        credited = replace(before, series=[*before.series, *credits])
        worth = _refunded_money(effect for effect in money if effect.category == before.category)
        effects.append(_effect(policy, before, credited, before.today, days.total(), worth))
    keys = tuple(sorted(run_key(run.record) for run, _ in repriced))
    return Approval(refund.model_copy(update={"runs": keys}), effects)


def _refunded_money(effects: Iterable[Effect]) -> dict[str, Decimal]:
    money = defaultdict[str, Decimal](Decimal)
    for effect in effects:
        for currency, amount in effect.amounts.items():
            money[currency] -= Decimal(amount)
    return money


def _effect(
    policy: Policy, before: Allocation, after: Allocation, day: int, millis: int, money: dict[str, Decimal]
) -> RequestEffect:
    later = day if day > before.today else None
    return RequestEffect(
        category=before.category,
        unit=policy.units.get(before.category, "h"),
        millis=millis,
        amounts={name: f"{rounded(amount, decimals_of(name)):f}" for name, amount in money.items()},
        balance_date=day_text(day),
        before_millis=before.balance(later).remaining_millis,
        after_millis=after.balance(later).remaining_millis,
    )
