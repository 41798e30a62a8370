"""The published history of balances, against the definition of a balance."""

import random

import pytest

from gridtally.ledger.context import Caller
from gridtally.operations.monitoring.dashboards.documents import allocation_days
from gridtally.operations.monitoring.dashboards.group_days import GroupDays
from gridtally.values.days import day_text
from tests.centre import at, grant, job, set_clock, site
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
    set_clock((DAY + 69) * 86_400)

    expected = {
        day_text(day): [then["granted_hours"], then["remaining_hours"], then["refunded_hours"]]
        for day in range(DAY + 20, DAY + 70)
        for then in embedded.rows("balance", "--at", day_text(day))
        if then["grants"]
    }
    assert len(expected) > 5
    assert expected == {
        each["date"]: [each["granted_hours"], each["remaining_hours"], each["refunded_hours"]]
        for month in allocation_days(embedded.service.context_for(Caller("test", "auditor")), 50)
        for each in month.documents().values()
    }


def test_a_month_is_published_again_only_if_its_documents_may_differ(embedded):
    def months():
        groups = list(allocation_days(embedded.service.context_for(Caller("test", "auditor")), 400))
        assert all(group.size == len(group.documents()) for group in groups)
        return [group.edition for group in groups]

    def changed(before):
        return [old != new for old, new in zip(before, months(), strict=True)]

    set_clock(at("2026-03-20T00:00"))
    embedded.apply(site(grants=[grant("g", 100)]))
    before = months()
    embedded.load(job(1, at("2026-02-10T08:00"), 1))
    assert changed(before) == [False, True, True]

    before = months()
    embedded.run("refund", "--job", 1, "--reason", "node failure")
    assert changed(before) == [False, True, True]

    before = months()
    embedded.apply(site(grants=[grant("g", 200)]))
    assert changed(before) == [True, True, True]


def test_usage_moves_to_its_group_when_the_registry_changes_though_no_total_does(embedded):
    def hours_by_group():
        documents = [one for day in group_days.of_last(400) for one in day.documents().values()]
        return [(one["date"], one["group"], one["labels"], one["charged_hours"]) for one in documents]

    set_clock(at("2026-03-20T00:00"))
    group_days = GroupDays(embedded.books)
    embedded.apply(site(projects={"astro": {}, "bio": {}}))
    embedded.load(job(1, at("2026-02-10T08:00"), 1), job(2, at("2026-02-10T08:00"), 2, account="bio"))
    assert hours_by_group() == [("2026-02-10", None, [], 3)]

    astro = {"group": "physics", "labels": {"funder": "anr"}}
    embedded.apply(site(projects={"astro": astro, "bio": {}}, groups={"physics": {}}))
    assert hours_by_group() == [("2026-02-10", None, [], 2), ("2026-02-10", "physics", ["funder=anr"], 1)]
