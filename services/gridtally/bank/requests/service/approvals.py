"""Works out the entry that approves a request, and what it does to hours, money and the balance."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from gridtally.bank.grants.service import all_days
from gridtally.bank.invoices.service.previews import hour_effects
from gridtally.bank.invoices.service.worth import worth_of_hours
from gridtally.bank.requests.rules import Request, grants_for
from gridtally.exchange.federation.service import read_allocations
from gridtally.ledger.balances.rules import Allocation
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.entries import Change, Entry, Granted, Refunded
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
from gridtally_probe.wire.charges_pb2 import Price, Run
from gridtally_probe.wire.requests_pb2 import RequestEffect


def approval_of(books: Books, policy: Policy, request: Request) -> Granted | Refunded | RequestClosed:
    """Returns the entry to book. It raises an InputError if the request cannot be approved as it stands."""
    asked, project, number = request.asked, request.project, request.entry.number
    if asked.topic != "dispute":
        grants = policy.allocations.get(project, {}).get(asked.category, ())
        return grants_for(request, grants, policy.today_for(books.now(), project, grants))
    refund = Refunded(
        runs=asked.runs, projects=(project,), percent=asked.percent or Decimal(100), request=number
    )
    keys = []
    for run, old, new in _prices(books, policy, _after(books, policy, refund), refund):
        if old.project != project:
            raise InputError(f"job {asked.job_id} has been moved to another project since it was disputed")
        # A smaller share must not replace a larger one that was refunded meanwhile.
        if sum(part.refunded_millis for part in new.slices) > sum(
            part.refunded_millis for part in old.slices
        ):
            keys.append(run_key(run.record))
    if not keys:
        return RequestClosed(project=project, request=number, state="approved")
    return refund.model_copy(update={"runs": tuple(sorted(keys))})


def known_allocations(context: RequestContext, projects: Collection[str]) -> list[Allocation] | None:
    """Returns None if a peer that shares their grants does not answer."""
    allocations, missing = read_allocations(context, projects, all_days) if projects else ([], [])
    return None if missing else allocations


def effects_of(
    books: Books, policy: Policy, change: Change, allocations: Sequence[Allocation]
) -> Iterator[RequestEffect]:
    if isinstance(change, Granted):
        yield _grant_effect(books, policy, change, allocations)
    elif isinstance(change, Refunded):
        yield from _refund_effects(books, policy, change, allocations)


def _after(books: Books, policy: Policy, change: Granted | Refunded) -> Policy:
    return policy.after([Entry(number=policy.number + 1, time=books.now(), who="", change=change)])


def _prices(books: Books, before: Policy, after: Policy, refund: Refunded) -> list[tuple[Run, Price, Price]]:
    runs = {run_key(run.record): run for run in follow(books.store, refund.runs).values()}
    old, new = Pricer(before), Pricer(after)
    return [(run, old.price(run), new.price(run)) for run in runs.values()]


def _allocation(
    books: Books, policy: Policy, allocations: Sequence[Allocation], project: str, category: str
) -> Allocation:
    matching = (one for one in allocations if (one.project, one.category) == (project, category))
    return next(matching, None) or Allocation(project, category, (), policy.today_for(books.now(), project))


def _grant_effect(
    books: Books, policy: Policy, granted: Granted, allocations: Sequence[Allocation]
) -> RequestEffect:
    project, category = granted.grants[0].project, granted.grants[0].category
    before, booked = (
        _allocation(books, policy, allocations, project, category),
        _after(books, policy, granted).grants,
    )
    new = [booked[grant.id] for grant in granted.grants]
    in_order = sorted([*before.grants, *new], key=lambda grant: (-grant.terms.priority, grant.last_day))
    after, day = replace(before, grants=in_order), max(before.today, *(grant.first_day for grant in new))
    carried = after.drawdown(day).carried_in
    millis = sum(grant.millis + carried[grant.terms.id] for grant in new)
    return _effect(policy, before, after, day, millis, worth_of_hours(policy, project, category, millis, day))


def _refund_effects(
    books: Books, policy: Policy, refund: Refunded, allocations: Sequence[Allocation]
) -> Iterator[RequestEffect]:
    [project], after = refund.projects, _after(books, policy, refund)
    prices = _prices(books, policy, after, refund)
    refunds = defaultdict[str, Counter[tuple[str, int]]](Counter)
    for run, old, new in prices:
        for sign, price in ((-1, old), (1, new)):
            for part in price.slices:
                refunds[part.category][run.record.site, part.day] += sign * part.refunded_millis
    money = list(hour_effects(books, after, [(run, new) for run, _, new in prices]))
    for category, days in sorted(refunds.items()):
        before = _allocation(books, policy, allocations, project, category)
        credits = [Series(project, category, site, [day], [0], [n], [0]) for (site, day), n in days.items()]
        credited = replace(before, series=[*before.series, *credits])
        worth = _refunded_money(effect for effect in money if effect.category == category)
        yield _effect(policy, before, credited, before.today, days.total(), worth)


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
