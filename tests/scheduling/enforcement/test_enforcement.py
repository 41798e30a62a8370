"""From balances to measures."""

import pytest

from gridtally.api.local import LocalClient
from gridtally.ledger.context import Caller
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.scheduling.enforcement.rules import AccountJudge
from gridtally_probe.errors import AccessError
from gridtally_probe.wire.enforcement_pb2 import ListStandingsRequest, ListStandingsResponse, Place
from tests.centre import site
from tests.scheduling.scenes import grant, jean_zay, pool_folder, top_up, use


def measures(books, accounts, place="", role="auditor", **rules):
    client = LocalClient(books.service, Caller("test", role))
    request = ListStandingsRequest(place=Place(site=place, scheduler="slurm"))
    answer = client.call(request, ListStandingsResponse)
    judge = AccountJudge(answer.projects, answer.categories, EnforcementRules(**rules))
    return " ".join(judge.verdict(account).restriction.name.lower() for account in accounts.split())


def test_lowered_blocked_and_lifted(centre):
    centre.apply(site(ceiling=125, grants=[grant("astro", "CPU", 100)]))
    pool_folder(centre)

    def enforce():
        return [(row["action"], row["why"]) for row in centre.rows("enforce", "--apply")]

    use(centre, 1, "astro", 100)
    assert enforce() == []
    use(centre, 2, "astro", 25)
    assert enforce() == [("set", "lowers astro")]
    use(centre, 3, "astro", 1)
    assert enforce() == [("set", "blocks astro")]
    centre.run("refund", "--job", 3, "--reason", "a node failed")
    assert enforce() == [("set", "lowers astro")]
    top_up(centre, "astro", "CPU", 25)
    assert [action for action, _ in enforce()] == ["restore"]


def test_each_category_has_its_account_and_a_plain_one_stands_for_all(embedded):
    grants = [grant("abc", "CPU", 10), grant("abc", "V100", 10), grant("Solo", "CPU", 10, last=-2)]
    embedded.apply(jean_zay(grants=grants))
    use(embedded, 1, "abc@v100", 20, partition="gpu_p2", gpus=1)
    use(embedded, 2, "xyz@cpu", 20)
    assert measures(embedded, "abc@cpu abc@v100 abc abc@other solo") == "none block lower lower block"
    assert measures(embedded, "abc", mixed="block") == "block"
    assert measures(embedded, "abc@a100 xyz@cpu staff") == "none none none"
    assert (
        measures(embedded, "abc@a100 xyz@cpu staff", ungranted="block", exempt="sta*") == "block block none"
    )
    use(embedded, 3, "abc@cpu", 20)
    assert measures(embedded, "abc") == "block"
    with pytest.raises(AccessError):
        measures(embedded, "abc", role="user")


def test_an_ended_grant_counts_against_a_plain_account_only_if_it_is_still_used(embedded):
    grants = [grant("abc", "CPU", 10), grant("abc", "V100", 10, last=-50), grant("xyz", "CPU", 10, first=5)]
    embedded.apply(jean_zay(grants=grants))
    assert measures(embedded, "abc abc@v100 xyz") == "none block block"
    use(embedded, 1, "abc", 1, partition="gpu_p2", gpus=1)
    assert measures(embedded, "abc") == "lower"


def test_only_the_grants_of_the_site_count(embedded):
    grants = [
        grant("astro", "CPU", 10, id="n", sites="north"),
        grant("astro", "CPU", 1000, id="s", sites="south"),
        grant("bio", "CPU", 10, sites="south"),
        grant("geo", "CPU", 10),
    ]
    embedded.apply(site(grants=grants))
    embedded.apply(site(site="south"))
    use(embedded, 1, "astro", 20, site="north")
    use(embedded, 2, "bio", 20, site="north")
    use(embedded, 3, "geo", 20, site="south")
    assert measures(embedded, "astro bio geo", "north") == "block block block"
    assert measures(embedded, "astro bio geo", "south") == "none none block"
    pool_folder(embedded)
    assert "say which site this is" in embedded.run("enforce", status=1).stderr
    pool_folder(embedded, site="nort")
    assert "did you mean north" in embedded.run("enforce", status=1).stderr


def test_an_alias_shares_its_projects_fate(embedded):
    projects = {"bes": {"aliases": [{"name": "group_bes"}, {"name": "old", "to": "2020-01-01"}]}}
    embedded.apply(site(projects=projects, grants=[grant("bes", "CPU", 10, last=-2)]))
    assert measures(embedded, "bes group_bes old") == "block block none"
