"""The two algorithms, against Slurm's worked examples and a capture of sshare."""

import csv
import math
import random
from random import Random

import pytest

from gridtally.ledger.site.registry import Registry
from gridtally.scheduling.fairshare.rules.algorithms import ShareNode, classic, decayed, fair_tree
from gridtally.scheduling.fairshare.rules.tree import fair_share_rows
from gridtally.scheduling.priority.slurm import read_tree
from tests.centre import DATA

PARENT = None


def user(name, shares, usage):
    return ShareNode((name,), shares, usage, is_user=True)


def account(name, shares, *children, usage=0):
    return ShareNode((name,), shares, usage, children)


def ranks(*children):
    return {key[0]: rank for key, rank in fair_tree(account("root", 1, *children)).ranks.items()}


def test_the_documented_classic_example():
    a = account(
        "A", 40, account("B", 30, user("1", 1, 0.2)), account("C", 10, user("2", 1, 0.25), user("3", 1, 0))
    )
    d = account("D", 60, account("E", 25, user("4", 1, 0.25)), account("F", 35, user("5", 1, 0)))
    root = account("root", 1, a, d, usage=0.3)
    result = classic(root)
    assert {name: tuple(round(figure, 6) for figure in result[name,]) for name in "12345"} == {
        "1": (0.30, 0.20, 0.3875, 0.408479),
        "2": (0.05, 0.25, 0.275, 0.022097),
        "3": (0.05, 0, 0.15, 0.125),
        "4": (0.25, 0.25, 0.25, 0.5),
        "5": (0.35, 0, 0.145833, 0.749154),
    }
    assert [round(result[name,].effective_usage, 6) for name in "ADBCEF"] == [
        0.45,
        0.25,
        0.3875,
        0.3,
        0.25,
        0.145833,
    ]
    assert [fair_tree(root).factor((name,)) for name in "12345"] == [0.6, 0.2, 0.4, 0.8, 1.0]
    assert classic(root, dampening=2)["4",].factor == pytest.approx(2**-0.5)


def test_the_21_ranks_of_slurms_regression_test():
    result = ranks(
        user("u1", 10, 0),
        user("u2", 10, 10),
        account(
            "aA",
            40,
            account("aAA", 30, user("uAA1", 1, 20)),
            account("aAB", 10, user("uAB1", 1, 25), user("uAB2", 1, 0)),
        ),
        account("aB", 60, account("aBA", 25, user("uBA1", 1, 25)), account("aBB", 35, user("uBB1", 1, 0))),
        account("aC", 0, user("uC1", 0, 30)),
        account(
            "aD",
            50,
            *(user("uD1", PARENT, 20), user("uD2", 40, 20), user("uD3", 50, 25)),
            account("aDA", PARENT, user("uDA1", PARENT, 10), user("uDA2", 30, 10), user("uDA3", 50, 25)),
        ),
        account("aE", 10, user("aE1", 10, 0), user("aE2", 10, 0)),
        account("aF", 20, user("uF1", 10, 0), user("uF2", 20, 0)),
        account("aG", 8, user("uG1", 10, 10), account("aGA", 10, user("uGA1", 20, 4), user("uGA2", 20, 6))),
    )
    slurms = {"u1": 21, "u2": 14, "uAA1": 13, "uAB1": 11, "uAB2": 12, "uBA1": 15, "uBB1": 16, "uC1": 1}
    slurms |= {"uD1": 10, "uD2": 5, "uD3": 7, "uDA1": 10, "uDA2": 8, "uDA3": 7}
    slurms |= {"aE1": 21, "aE2": 21, "uF1": 21, "uF2": 21, "uG1": 4, "uGA1": 4, "uGA2": 2}
    # uD2 ties with uD3 exactly. Slurm's floating point misses the tie.
    assert result == slurms | {"uD2": 7}


def test_a_capture_of_sshare():
    lines = (DATA / "fairshare/sshare.psv").read_text().splitlines()
    ranked = fair_tree(read_tree(lines))
    rows = [row for row in csv.DictReader(lines, delimiter="|") if row["User"]]
    assert len(rows) == 10
    for row in rows:
        key = (row["Account"].strip(), row["User"], "")
        assert ranked.factor(key) == float(row["FairShare"])
        # RawUsage is cut to whole seconds.
        assert ranked.level_fs[key] == pytest.approx(float(row["LevelFS"]), rel=0.04)


def test_tied_accounts_pool_their_users():
    left = account("left", 1, user("a", 1, 1), user("b", 1, 9))
    right = account("right", 1, user("c", 1, 4), user("d", 1, 6))
    assert ranks(left, right) == ranks(right, left) == {"a": 4, "c": 3, "d": 2, "b": 1}


def test_a_parent_user_has_the_classic_factor_of_the_account():
    team = account("team", 1, user("a", PARENT, 3), user("b", PARENT, 0))
    result = classic(account("root", 1, team, user("c", 1, 1)))
    assert result["a",].factor == result["b",].factor == result["team",].factor == 2**-1.5


def test_usage_halves_in_a_half_life():
    assert (decayed(8, 14, 14), decayed(8, 42, 14), decayed(8, 42, 0)) == (4, 1, 8)


@pytest.mark.parametrize("seed", range(20))
def test_what_holds_for_any_tree(seed):
    def grow(dice, order, name, depth, scale):
        shares = dice.randint(1, 4)
        if depth == 3 or (depth and dice.random() < 0.3):
            return user(name, shares, dice.choice([0, 0, 1, 2, dice.random()]) * scale)
        children = [grow(dice, order, f"{name}.{n}", depth + 1, scale) for n in range(dice.randint(1, 4))]
        return account(name, shares, *children[::order])

    root, mirrored = grow(random.Random(seed), 1, "r", 0, 1), grow(random.Random(seed), -1, "r", 0, 3600)
    factors, ranked = classic(root), fair_tree(root)
    assert fair_tree(mirrored).ranks == ranked.ranks, "neither order nor unit matters"
    assert math.fsum(factors[key].share for key in ranked.ranks) == pytest.approx(1)
    assert all(0 <= result.factor <= 1 for result in factors.values())
    assert max(ranked.ranks.values()) == len(ranked.ranks)

    def ranks_under(node):
        return [ranked.ranks[member.key] for member in node.walk() if member.is_user]

    for one in root.children:
        for other in root.children:
            if ranked.level_fs[one.key] > ranked.level_fs[other.key]:
                assert min(ranks_under(one)) > max(ranks_under(other))


@pytest.mark.parametrize("seed", range(30))
def test_leaving_projects_or_users_out_changes_no_other_row(seed):
    """Small whole numbers make many ties, which pool the users of several projects."""
    chance, names = Random(seed), [f"p{number}" for number in range(8)]
    projects = {
        name: {
            "members": chance.sample("abcd", chance.randrange(3)),
            "group": chance.choice(("g", "h", None)),
        }
        for name in names
    }
    registry = Registry.model_validate({"projects": projects, "groups": {"g": {}, "h": {}}})
    granted = {name: chance.randrange(3) for name in names}
    used = {name: dict.fromkeys(chance.sample("abcd", 2), 1.0) for name in chance.sample(names, 5)}
    every = list(fair_share_rows(registry, granted, used))
    for name in names:
        assert list(fair_share_rows(registry, granted, used, {name})) == [
            row for row in every if row.project == name
        ]
    assert list(fair_share_rows(registry, granted, used, most_users=1)) == [
        row for row in every if not row.user
    ]
