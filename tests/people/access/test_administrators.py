"""Grace administers the group stars, Hugo cells, and Edwin the experiment sky, to which stars belongs."""

import json
from collections import Counter
from datetime import date, timedelta
from random import Random

import pytest

from gridtally.api.local import LocalClient
from gridtally.people.access.service import caller_of_login
from gridtally_probe.errors import AccessError, NotFoundError
from gridtally_probe.wire import elastic_pb2 as elastic
from gridtally_probe.wire import invoices_pb2 as invoices
from gridtally_probe.wire.query_pb2 import GetBalancesRequest, GetBalancesResponse
from tests.api.rig import as_person
from tests.centre import at, grant, job, set_clock, site
from tests.web.portal import Portal

REGISTRY = {
    "experiments": {"sky": {"administrators": ["edwin"]}},
    "groups": {
        "stars": {"experiment": "sky", "administrators": ["grace"]},
        "dust": {"experiment": "sky"},
        "cells": {"administrators": ["hugo"]},
    },
    "users": {"sam": {"group": "stars"}, "cleo": {"group": "cells"}},
    "projects": {
        "astro": {"group": "stars"},
        "comet": {"group": "dust"},
        "bio": {"group": "cells"},
        "mover": {"group": "cells", "history": [{"to": "2026-03-15", "group": "stars"}]},
    },
}
# Each job has another power of two of CPUs for an hour, so that a sum tells which jobs are in it.
JOBS = [
    *(("03-02", "ann", "astro", 1), ("03-02", "ann", "comet", 2), ("03-02", "sam", "bio", 4)),
    *(("03-15", "max", "mover", 8), ("03-16", "max", "mover", 16), ("03-20", "grace", "mover", 32)),
    *(("03-02", "sam", "open", 64), ("03-02", "cleo", "open", 128), ("03-10", "grace", "mover", 256)),
]
OF_GROUPS = {
    "grace": {"astro": 1, "mover": 8 + 256, "open": 64},
    "edwin": {"astro": 1, "comet": 2, "mover": 8 + 256, "open": 64},
    "hugo": {"bio": 4, "mover": 16 + 32, "open": 128},
}


def populate(centre, **changes):
    set_clock(at("2026-04-10T00:00"))
    grants = [grant(name, 1000, project=name) for name in REGISTRY["projects"]]
    centre.apply(site(**REGISTRY | changes, grants=grants))
    centre.load(
        *(
            job(number, f"2026-{day}T10:00", 1, cpus, user=login, account=project)
            for number, (day, login, project, cpus) in enumerate(JOBS, 1)
        )
    )
    centre.serve()
    return centre


def used(centre, person, *options):
    rows = centre.rows("usage", "--by", "project", *options, **person)
    return {row["project"]: row["cpu_seconds"] / 3600 for row in rows}


def billed(centre, person, *options):
    return {
        row["project"]: row["charged_hours"] for row in centre.rows("invoice", "2026-03", *options, **person)
    }


def client_of(centre, login):
    """This is the caller whom MUNGE and the portal's sign-on proxy make of a login."""
    return LocalClient(centre.service, caller_of_login(centre.books, login, (), ()))


def test_usage_and_invoices_are_those_of_the_groups_days_and_users(centre):
    populate(centre)
    people = {login: as_person(centre, login) for login in OF_GROUPS}
    for login, person in people.items():
        own_job_elsewhere = {"mover": 8 + 256 + 32} if login == "grace" else {}
        assert used(centre, person) == OF_GROUPS[login] | own_job_elsewhere
        assert billed(centre, person) == OF_GROUPS[login]
    centre.run("close", "2026-03", "--force", "--reason", "the month is over")
    assert {login: billed(centre, person) for login, person in people.items()} == OF_GROUPS


def test_filters_reach_nothing_of_another_group(embedded):
    hugo = as_person(populate(embedded), "hugo")
    for command in (["usage"], ["balance"], ["invoice", "2026-03"], ["jobs"], ["statement"], ["alerts"]):
        real, invented = (
            embedded.run(*command, "--project", name, status=1, **hugo).stderr for name in ("astro", "nosuch")
        )
        assert real.replace("astro", "nosuch") == invented
    assert used(embedded, hugo, "--user", "sam") == {"bio": 4}
    assert billed(embedded, hugo, "--group", "stars") == {}
    earlier = embedded.run("usage", "--project", "mover", "--to", "2026-03-15", status=1, **hugo)
    assert "none of this usage counts for the groups" in earlier.stderr
    assert (
        "of mover, open, only the usage that belongs to your groups" in embedded.run("usage", **hugo).stderr
    )
    later = ["--project", "mover", "--from", "2026-03-16", "--to", "2026-03-25", "--compare"]
    [compared] = embedded.rows("usage", *later, **hugo)
    assert (compared["runs"], compared["previous_runs"]) == (2, 0)
    by_group = embedded.rows("usage", "--by", "group", **hugo)
    assert [(row["group"], row["runs"]) for row in by_group] == [("cells", 4)]
    ranked = embedded.rows("efficiency", "--by", "project,group", **hugo)
    assert {(row["project"], row["group"]) for row in ranked} == {
        (name, "cells") for name in OF_GROUPS["hugo"]
    }
    assert embedded.rows("jobs", **hugo) == []


def test_an_account_is_seen_by_the_group_that_has_the_project_today(embedded):
    populate(embedded)
    for login, projects in {
        "grace": ["astro"],
        "edwin": ["astro", "comet"],
        "hugo": ["bio", "mover"],
    }.items():
        answer = client_of(embedded, login).call(GetBalancesRequest(), GetBalancesResponse)
        assert [balance.project for balance in answer.balances] == projects
    [caller] = embedded.rows("token", "whoami", **as_person(embedded, "edwin"))
    assert (caller["groups"], caller["experiments"]) == ([], ["sky"])


def test_a_move_that_is_booked_later_leaves_the_past_with_the_old_group(embedded):
    grace, hugo = as_person(populate(embedded), "grace"), as_person(embedded, "hugo")
    embedded.apply(site(**REGISTRY | {"projects": REGISTRY["projects"] | {"astro": {"group": "cells"}}}))
    embedded.load(job(20, "2026-04-10T00:00", 0.5, 1024))
    assert (used(embedded, grace)["astro"], used(embedded, hugo)["astro"]) == (1, 512)
    assert "astro" in billed(embedded, grace)
    assert "astro" not in billed(embedded, hugo)


@pytest.mark.parametrize(("bill_by", "customers"), [("group", ["stars"]), ("project", ["astro"])])
def test_a_customers_invoice_is_shown_only_if_all_of_it_is_the_groups(embedded, bill_by, customers):
    populate(embedded, invoicing={"bill_by": bill_by})
    request = invoices.ListCustomerInvoicesRequest(period="2026-03")
    answer = client_of(embedded, "grace").call(request, invoices.ListCustomerInvoicesResponse)
    assert [invoice.customer for invoice in answer.invoices] == customers


def test_an_administrator_cannot_act_in_a_project(embedded):
    populate(embedded)
    campaign = elastic.SetCampaignRequest(name="first", project="astro", target_events=9, work_per_event="1")
    operator = LocalClient(embedded.service, caller_of_login(embedded.books, "root", ["root"], ()))
    operator.call(campaign, elastic.SetCampaignResponse)
    for request in (
        elastic.SizeJobRequest(campaign="first", power="1", seconds=60),
        elastic.ReportEventsRequest(campaign="first", events=5),
        campaign,
    ):
        with pytest.raises((AccessError, NotFoundError)):
            client_of(embedded, "grace").call(request, elastic.SizeJobResponse)


def test_administrators_come_from_tables_and_can_be_erased(embedded):
    populate(embedded)
    embedded.run("registry", "import", embedded.write('Group,Admins\ndust,"ivy.k; jon"\n', ".csv"))
    assert used(embedded, as_person(embedded, "ivy.k")) == {"comet": 2}
    for login, place in (("ivy.k", "administrator_of_groups"), ("edwin", "administrator_of_experiments")):
        assert place in embedded.run("person", "export", login).stdout
        embedded.run("person", "erase", login, "--reason", "asked")
        journal = b"".join(doc.body for doc in embedded.books.store.scan("journal"))
        assert login.encode() not in journal
        with pytest.raises(AccessError):
            client_of(embedded, login).call(GetBalancesRequest(), GetBalancesResponse)
    assert "jon" in json.dumps(embedded.rows("registry", "show", "groups"))


def test_random_moves_give_each_administrator_the_jobs_of_their_days_once(embedded):
    chance, groups = Random(3), ("stars", "dust", "cells")
    days = [date(2026, 3, 1) + timedelta(offset) for offset in range(20)]
    projects, group_on = {}, {}
    for name in "abcdef":
        periods = [sorted(chance.sample(part, 2)) for part in (days[:10], days[10:])]
        history = [{"from": first, "to": last, "group": chance.choice(groups)} for first, last in periods]
        projects[name] = {"history": history, "members": ["hugo"] if name == "a" else []}
        group_on |= {
            (name, day): one["group"] for one in history for day in days if one["from"] <= day <= one["to"]
        }
    users = {"sam": "stars", "cleo": "cells", "grace": "cells", "hugo": "", "edwin": "dust"}
    registered = {login: {"group": group} for login, group in users.items() if group}
    embedded.apply(site(**REGISTRY | {"projects": projects, "users": registered}))
    jobs = [(chance.choice(days), chance.choice(list(users)), chance.choice("abcdefg")) for _ in range(200)]
    embedded.load(
        *(job(n, f"{day}T10:00", 1, user=who, account=name) for n, (day, who, name) in enumerate(jobs, 1))
    )
    embedded.serve()
    for login, administered in {"grace": {"stars"}, "edwin": {"stars", "dust"}, "hugo": {"cells"}}.items():
        rows = embedded.rows("usage", "--by", "day,user,project", **as_person(embedded, login))
        assert {(row["day"], row["user"], row["project"]): row["runs"] for row in rows} == Counter(
            (str(day), who, name)
            for day, who, name in jobs
            if group_on.get((name, day), users[who]) in administered
            or login == who
            or (login, name) == ("hugo", "a")
        )


def test_the_portal_shows_an_administrator_the_same(embedded):
    hugo = Portal(populate(embedded)).visitor("user", "hugo")
    for path in ("/", "/projects", "/project?name=mover", "/jobs"):
        assert not [name for name in ("astro", "comet", "stars") if name in hugo.open(path).text], path
    assert "mover" in hugo.open("/projects").text
    hugo.open("/project?name=astro", status=403)
    lines = hugo.client.get("/invoice.csv?name=mover&month=2026-03").text.splitlines()[1:]
    assert [line.split(",")[2:5] for line in lines] == [["grace", "CPU", "32.0"], ["max", "CPU", "16.0"]]
