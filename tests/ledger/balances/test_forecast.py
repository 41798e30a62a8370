"""Random grants, refunds and usage are played one day at a time, and give the balance and its forecast."""

import random
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.site.site_file import Grant
from gridtally.ledger.totals.daily import Series
from gridtally.values.days import day_date
from tests.centre import grant

SITES = ("north", "south")
LAST = 260


def random_grants(chance, *, carry_overs):
    grants = []
    for age in range(chance.randint(1, 5)):
        first = chance.choice([10, 10, 40, 70, 101, 130])
        last = chance.choice([day for day in (60, 100, 100, 160, 250) if day > first])
        keys = {"sites": chance.choice([[], [], ["north"]]), "priority": chance.choice([0, 0, 1])}
        terms = Grant.model_validate(grant(f"g{age}", 1, day_date(first), day_date(last), **keys))
        booked = BookedGrant(terms, age, None, Decimal(110), chance.choice([0, 300, 900, 2500, 6000]), 0)
        earlier = tuple(other.terms.id for other in grants if other.last_day == 100 < first)
        if carry_overs and earlier:
            limits = {"percent": chance.choice([50, 100]), "cap_millis": chance.choice([None, 200])}
            carry_over = CarryOver(sources=earlier, with_debt=chance.random() < 0.5, **limits)
            booked = replace(booked, carry_over=carry_over)
        if chance.random() < 0.2:
            booked = replace(booked, transfers=((chance.randint(first, last), booked.face_millis // 3),))
        grants.append(booked)
    return sorted(grants, key=lambda g: (-g.terms.priority, g.last_day, g.age))


def random_usage(chance, last):
    """Returns (charged, refunded) by site and day. A few days are pure credits."""
    usage = {}
    for site in SITES[: chance.randint(1, 2)]:
        for day in chance.sample(range(last + 1), last // 2):
            charged = chance.randint(1, 60)
            usage[site, day] = chance.choice(
                [*[(charged, 0)] * 20, (charged, 1), (charged, charged), (0, 25)]
            )
    return usage


def allocation_of(grants, usage, today):
    series = []
    for name in SITES:
        if rows := [(day, *amounts, 0) for (site, day), amounts in sorted(usage.items()) if site == name]:
            series.append(Series("astro", "CPU", name, *zip(*rows, strict=True)))
    return Allocation("astro", "CPU", grants, today, series)


@pytest.mark.parametrize("seed", range(60))
def test_the_hours_run_out_on_the_day_of_the_forecast(seed):
    chance = random.Random(seed)
    grants = random_grants(chance, carry_overs=True)
    today = min(grant.first_day for grant in grants) + chance.randrange(20)
    usage = random_usage(chance, today)
    now = allocation_of(grants, usage, today)
    forecast, rates = now.balance().exhaustion_day, now.burn(now.drawdown(today))
    assert sum(rates.values()) == now.balance().burn_millis

    day = today
    while day < LAST:
        balance = allocation_of(grants, usage, day).balance()
        if balance.grants and balance.remaining_millis <= 0:
            break
        day += 1
        usage |= {(site, day): (rate, 0) for site, rate in rates.items()}

    if day == today:
        assert forecast <= today
    else:
        assert forecast == (day if day < LAST else None)
        assert allocation_of(grants, usage, day).balance().exhaustion_day == forecast
    chart = now.history(Period(today + 1, LAST), forecast_after=today)
    assert day == today or forecast == next((when for when, hours, net, _ in chart if net >= hours), None)


@pytest.mark.parametrize("seed", range(40))
def test_a_balance_is_what_spending_one_unit_at_a_time_leaves(seed):
    chance = random.Random(seed)
    grants, usage = random_grants(chance, carry_overs=False), random_usage(chance, LAST)
    allocation, drawn, unpaid = allocation_of(grants, usage, LAST), Counter(), Counter()

    for day in range(LAST):
        valid = [grant for grant in grants if grant.first_day <= day <= grant.last_day]
        for site in SITES:
            charged, refunded = usage.get((site, day), (0, 0))
            here = [grant for grant in valid if site in (grant.terms.sites or SITES)]
            unpaid[day] += 0 if here else charged - refunded
            for _ in range(charged - refunded if here else 0):
                drawn[next((g for g in here if drawn[g.age] < g.millis), here[-1]).age] += 1
            for _ in range(refunded - charged if here else 0):
                drawn[next((g for g in here[::-1] if drawn[g.age] > 0), here[0]).age] -= 1
        if valid and day % 10 == 0:
            since = min(grant.first_day for grant in valid)
            net = sum(drawn[grant.age] for grant in valid) + sum(unpaid[d] for d in range(since, day + 1))
            assert allocation.balance(day).net_millis == net


@pytest.mark.parametrize("seed", range(20))
def test_a_balance_needs_only_the_days_that_it_asks_for_and_a_chart_shows_the_same(seed):
    chance = random.Random(seed)
    grants, usage = random_grants(chance, carry_overs=True), random_usage(chance, LAST)
    whole = allocation_of(grants, usage, LAST)

    for day, granted, net, refunded in list(whole.history(Period(0, LAST)))[::10]:
        first, last = whole.days_needed(day)
        needed = {key: amounts for key, amounts in usage.items() if first <= key[1] <= last}
        balance = allocation_of(grants, needed, LAST).balance(day)
        assert balance == whole.balance(day)
        assert (balance.granted_millis, balance.net_millis, balance.refunded_millis) == (
            granted,
            net,
            refunded,
        )
        assert sum(draw.net_millis for draw in whole.daily_draws(balance)) == net
        assert sum(whole.drawdown(day).spendable().values()) == balance.remaining_millis
