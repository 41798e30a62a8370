"""Whatever a site file changes, repricing looks at every run whose price it changes."""

import random

import pytest

from gridtally.ledger.journal.entries import Entry, SiteApplied
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import history_of_report, unpack_run
from gridtally.ledger.pricing.affected_runs import affected_runs
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.shape_pricer import ShapePricer
from gridtally.ledger.runs import new_run
from gridtally.ledger.site.site_file import Site
from gridtally_probe.packing import pack
from tests.centre import at, job, site
from tests.ledger.records import record

START = at("2026-03-01T00:00")
FROM_MARCH_2 = {"login": "ann", "from": "2026-03-02"}


def flagged(centre):
    return [row["job_id"] for row in centre.rows("jobs", "--flagged")]


def test_a_dated_member_who_becomes_one_without_dates_is_no_longer_flagged(embedded):
    embedded.apply(site(projects={"astro": {"members": ["bo"], "memberships": [FROM_MARCH_2]}}))
    embedded.load(job(1, "2026-03-01T10:00", 1))
    assert flagged(embedded) == ["1"]

    embedded.apply(site(projects={"astro": {"members": ["bo", "ann"], "memberships": [FROM_MARCH_2]}}))

    assert flagged(embedded) == []


def test_the_first_sites_time_zone_moves_the_dates_of_memberships_at_other_sites(embedded):
    projects = {"astro": {"memberships": [FROM_MARCH_2]}}
    embedded.apply(site(projects=projects))
    embedded.apply(site(site="south"))
    embedded.load(job(1, "2026-03-01T23:30", 1), options=("--site", "south"))
    assert flagged(embedded) == ["1"]

    embedded.apply(site(timezone="Asia/Tokyo", projects=projects))

    assert flagged(embedded) == []


def random_parts(chance):
    def dates():
        first, last = sorted(f"2026-03-0{chance.randint(1, 6)}" for _ in range(2))
        return chance.choice([{"from": first}, {"to": last}, {"from": first, "to": last}])

    def logins():
        return chance.sample(["ann", "bo"], chance.randrange(3))

    def project():
        return {"members": logins(), "memberships": [{"login": login} | dates() for login in logins()]}

    aliases = chance.choice([[], [{"name": "stars"} | dates()]])
    return {
        "timezone": chance.choice(["UTC", "Asia/Tokyo"]),
        "rules": [
            {"name": "dear", "charge": {"CPU": {"cpus": chance.randint(2, 3)}}} | dates(),
            {"name": "usual", "match": {"qos": chance.choice(["*", "high"])}, "charge": {"CPU": {"cpus": 1}}},
        ],
        "factors": chance.choice([[], [{"name": "urgent", "match": {"qos": "high"}, "times": 2} | dates()]]),
        "users": chance.choice([{}, {"ann": {"default_project": "bio"}}]),
        "projects": {"astro": project() | {"aliases": aliases}, "bio": project()},
    }


@pytest.mark.parametrize("seed", range(3))
def test_no_changed_price_lies_outside_the_scopes_and_precedents_give_the_same(seed):
    chance = random.Random(seed)
    records = [
        record(
            number,
            START + chance.randrange(7 * 86_400),
            chance.choice([60, 100_000]),
            site=chance.choice(["north", "south"]),
            user=chance.choice(["ann", "bo"]),
            account=chance.choice(["astro", "stars", ""]),
            qos=chance.choice(["normal", "high"]),
        )
        for number in range(150)
    ]
    policy, parts = Policy(), random_parts(chance)
    runs = [new_run(Pricer(policy), usage) for usage in records]
    for number in range(1, 25):
        name = chance.choice([*parts, "projects", "projects"])
        parts[name] = random_parts(chance)[name]
        change = SiteApplied(site=Site.model_validate(site(**parts)))
        entry = Entry(number=number, time=START + number * 20_000, who="op", change=change)
        scopes, _ = affected_runs(policy, entry)
        policy = policy.after([entry])
        pricer = Pricer(policy)
        by_shape, history = ShapePricer(pricer), history_of_report(number, 0, 0)
        before, runs = runs, [new_run(pricer, usage) for usage in records]
        for old, new in zip(before, runs, strict=True):
            assert old.price == new.price or any(scope.holds(old) for scope in scopes)
            packed = pack(new.record)
            assert unpack_run(by_shape.price(packed.shape, packed.row, history)) == new
