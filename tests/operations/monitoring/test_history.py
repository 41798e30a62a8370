"""The published history of balances, against the definition of a balance."""

import random

import pytest

from gridtally.app.startup import open_books
from gridtally.ledger.balances.rules import detailed_balance
from gridtally.ledger.scope import Scope
from gridtally.operations.monitoring.dashboards.documents import allocation_days
from gridtally.values.amounts import hours
from gridtally.values.days import day_text
from tests.centre import grant, job, set_clock, site
from tests.ledger.records import DAY


@pytest.mark.parametrize("seed", range(4))
def test_each_day_shows_the_balance_of_the_usage_up_to_then(embedded, seed):
    """Grants overlap, leave gaps, and start before the window."""
    pick = random.Random(seed).randrange
    starts = [DAY + pick(60) for _ in range(4)]
    grants = [
        grant(f"g{number}", pick(1, 300), day_text(start), day_text(start + pick(25)))
        for number, start in enumerate(starts)
    ]
    embedded.apply(site(projects={"astro": {}}, grants=grants))
    embedded.load(
        *(job(number, (DAY + pick(70)) * 86_400 + pick(86_400), pick(1, 60)) for number in range(1, 30))
    )
    for number in range(1, 4):
        embedded.run("refund", "--job", number, "--reason", "node failure")
    books = set_clock((DAY + 69) * 86_400, open_books(embedded.books.store))
    booked, spending = books.policy().allocations["astro"]["CPU"], books.store.spending(Scope())["astro"]

    expected = {}
    for day in range(DAY + 20, DAY + 70):
        then = detailed_balance(booked, [spend for spend in spending if spend.day <= day], day)
        if then.grants:
            millis = then.granted_millis, then.granted_millis - then.net_millis, then.refunded_millis
            expected[day_text(day)] = list(map(hours, millis))
    assert len(expected) > 5
    assert expected == {
        document["date"]: [document["granted_hours"], document["remaining_hours"], document["refunded_hours"]]
        for month in allocation_days(books, 50)
        for document in month.values()
    }
