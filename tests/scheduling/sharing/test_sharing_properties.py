"""What holds of lending and quotas in any pool."""

import random
from datetime import date
from decimal import Decimal

import pytest

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.site.registry import Project, Registry
from gridtally.scheduling.sharing.rules.lending import propose, slot_usage
from gridtally.scheduling.sharing.rules.owners import OwnedCpus, Owners
from gridtally.scheduling.sharing.rules.quotas import divide_surplus, quotas

GROUPS = ["bes", "juno", "dyb", "cms", "lhaaso"]


def spelling(rng, name):
    return rng.choice([name, name.upper(), f"group_{name}"])


@pytest.mark.parametrize("seed", range(4))
def test_hours_lent_equal_hours_borrowed_and_quotas_fit_the_pool(seed):
    rng = random.Random(seed)
    for _ in range(100):
        owning = rng.sample(GROUPS, rng.randint(0, 4))
        projects = {f"p{n}": Project(group=rng.choice([*GROUPS, None])) for n in range(4)}
        accounts = {spelling(rng, name) + rng.choice(["", ".sim"]): name for name in GROUPS}
        accounts |= {name: project.group or name for name, project in projects.items()}
        totals, foreign = {}, 0
        for day in range(30):
            account, owner = rng.choice(list(accounts)), rng.choice([*owning, ""])
            totals[account, owner and spelling(rng, owner), day] = seconds = rng.randrange(10**7)
            foreign += seconds if owner not in ("", accounts[account]) else 0
        policy = Policy(registry=Registry(projects=projects))
        used = slot_usage(Owners(policy, "ihep", date(2026, 1, 1), owning), totals)
        assert sum(use.lent for use in used.values()) == foreign
        assert sum(use.borrowed for use in used.values()) == foreign
        assert sum(use.own + use.borrowed + use.common for use in used.values()) == sum(totals.values())

        held = {name: OwnedCpus(rng.randrange(200), rng.randrange(200)) for name in (*owning, "")}
        demands = {name: rng.choice([0, rng.randrange(900)]) for name in GROUPS}
        group_quotas = quotas(held, used, demands, 86_400, Decimal(rng.randrange(101)))
        pool = sum(cpus.owned for cpus in held.values())
        assert pool - held[""].owned <= sum(quota.cpus for quota in group_quotas.values()) <= pool
        assert (
            sum(min(quota.cpus, demands.get(name, 0)) + quota.surplus for name, quota in group_quotas.items())
            <= pool
        )
        for name, quota in group_quotas.items():
            holding = held.get(name, OwnedCpus())
            assert quota.cpus >= holding.exclusive
            assert 0 <= quota.surplus <= max(demands.get(name, 0) - quota.cpus, 0)
            if name not in used or used[name].lent >= used[name].borrowed:
                assert quota.cpus >= holding.owned


def test_surplus_goes_by_quota_and_what_one_leaves_goes_to_the_others():
    quota = {"a": 300, "b": 100, "c": 100, "guest": 0}
    assert divide_surplus(100, {"a": 999, "b": 999, "c": -5, "guest": 9}, quota) == {
        "a": 75,
        "b": 25,
        "c": 0,
        "guest": 0,
    }
    assert divide_surplus(100, {"a": 999, "b": 999, "c": 4}, quota) == {"a": 72, "b": 24, "c": 4}
    assert divide_surplus(100, {"a": 30, "guest": 999}, quota) == {"a": 30, "guest": 70}


def test_one_peak_in_two_weeks_does_not_hold_back_a_proposal():
    daily = [100 * 86_400, *[32 * 86_400] * 13]
    assert propose(OwnedCpus(90, 10), daily, 14, 0, Decimal(20))[:2] == (65, 65)
    assert propose(OwnedCpus(90, 10), daily, 14, 400, Decimal(20)) == (
        20,
        20,
        "it used 32 CPUs on a busy day and wants 400 now, which leaves 0 of its 100; the minimum is 20%",
    )
