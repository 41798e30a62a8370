"""Who sees which projects and jobs."""

import itertools
import random

import pytest

from gridtally.api.client import pages
from gridtally.ledger.context import Caller
from gridtally.ledger.scope import Scope
from gridtally.ledger.visibility import job_scopes, narrow_jobs, narrow_totals
from gridtally.people.access.service import caller_of_token
from gridtally_probe.errors import AccessError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.api.rig import JOBS, PROJECTS, as_person, call, populate, token
from tests.centre import job, site

JUNE = ("--at", "2026-06-01")


def jobs(centre, who, *options):
    return sorted(int(row["job_id"]) for row in centre.rows("jobs", *options, **who))


def projects(rows):
    return sorted({row["project"] for row in rows})


def test_a_user_sees_the_reports_of_her_projects_and_her_own_jobs(centre):
    populate(centre).serve()
    ann, lea = as_person(centre, "ann"), as_person(centre, "lea", "leader")
    for report in (["usage", "--by", "project"], ["balance", *JUNE], ["alerts"], ["grant", "list"]):
        assert projects(centre.rows(*report, **ann)) == ["astro"], report
    assert projects(centre.rows("statement", "--to", "2026-06-01", **ann)) == ["astro"]
    assert centre.rows("usage", **ann)[0]["runs"] == 3
    [balance] = centre.rows(*JUNE, "--project", "101", program="idracct", **ann)
    assert [each["user"] for each in balance["users"]] == ["ann", "bob", "lea"]
    assert jobs(centre, ann) == [1]
    assert "astro" in centre.run("explain", 1, **ann).stdout

    # Lea leads astro and is a plain member of bio. Each page merges the two.
    with Connection(centre.serve(), lea["env"]["GRIDTALLY_TOKEN"]) as client:
        for size in (1, 2, 4):
            found = pages(client, query.ListJobsRequest(page_size=size), query.ListJobsResponse)
            assert [each.record.job_id for page in found for each in page.jobs] == ["5", "3", "2", "1"]


def test_a_leader_sees_others_jobs_only_where_the_registry_says_she_leads(busy):
    lea = as_person(busy, "lea", "leader")
    assert jobs(busy, lea, "--user", "bob") == [2]
    assert jobs(busy, lea, "--project", "bio") == [5]
    assert [len(busy.rows("explain", number, **lea)) for number in (2, 3, 5)] == [1, 1, 1]
    busy.run("explain", 4, status=1, **lea)
    busy.run("jobs", "--project", "bio", "--user", "bob", status=1, **lea)
    assert jobs(busy, as_person(busy, "lea")) == [3, 5]
    assert jobs(busy, as_person(busy, "bob", "leader")) == [2, 4]


@pytest.mark.parametrize("command", ["usage", "jobs", "balance", "alerts", "statement", "grant list"])
def test_a_refusal_does_not_tell_whether_the_project_exists(busy, command):
    ann = as_person(busy, "ann")
    answers = {
        busy.run(*command.split(), "--project", name, status=1, **ann).output.replace(name, "NAME")
        for name in ("skunkworks", "skunkwork", "103", "999")
    }
    refused = f"`gridtally {command.split()[0]}` was refused"
    assert answers == {f"Error: {refused}: NAME is not one of the projects that ann may see\n"}


def test_anothers_job_looks_like_no_job(busy):
    ann, [key] = as_person(busy, "ann"), [row["key"] for row in busy.rows("jobs", "--user", "zachary")]
    answers = {
        busy.run("explain", each, status=1, **ann).output.replace(each, "ID") for each in ("2", key, "99")
    }
    assert answers == {"Error: there is no job ID that ann may see\n"}
    busy.run("--user", "zachary", program="idrproj", status=1, **ann)


def test_a_quote_tells_nothing_of_another_project(busy):
    ann, record = token(busy, "user", "--login", "ann"), query.Job().record
    record.CopyFrom(
        call(busy, "admin-secret", query.ListJobsRequest(job_ids=["6"]), query.ListJobsResponse)
        .jobs[0]
        .record
    )
    with pytest.raises(AccessError, match="skunkworks is not one of"):
        call(busy, ann, query.QuoteJobRequest(record=record), query.QuoteJobResponse)
    record.account = ""
    answer = call(busy, ann, query.QuoteJobRequest(record=record), query.QuoteJobResponse)
    assert [each.project for each in answer.balances] == ["astro"]


def test_someone_without_a_project_sees_nothing_rather_than_everything(busy):
    newcomer = as_person(busy, "newcomer")
    for command in ("usage", "balance", "alerts", "statement", "grant list"):
        assert "newcomer belongs to no project" in busy.run(*command.split(), status=1, **newcomer).stderr
    assert jobs(busy, newcomer) == []


def test_leaving_a_project_closes_its_reports_and_leaves_ones_own_jobs(embedded):
    populate(embedded).serve()
    ann = as_person(embedded, "ann")
    embedded.apply(site(projects=PROJECTS | {"astro": {"members": ["bob"]}}))
    embedded.load(job(20, "2026-04-01T00:00", 1, user="ann", account="astro"))
    embedded.run("balance", "--project", "astro", status=1, **ann)
    assert jobs(embedded, ann) == [1, 20]


def test_no_choice_of_filters_widens_what_a_caller_sees(busy):
    runs = busy.books.store.find_runs(Scope(), 100)
    peer = caller_of_token(busy.books, token(busy, "peer", "--project", "bio"))
    entitled = {  # Projects, jobs.
        Caller("ann", "user", login="ann"): ({"astro"}, {1}),
        Caller("lea", "leader", login="lea"): ({"astro", "bio"}, {1, 2, 3, 5}),
        peer: ({"bio"}, {4, 5}),
        caller_of_token(busy.books, token(busy, "peer", "--all-projects")): (
            {*PROJECTS, "open", "(none)"},
            {*range(12)},
        ),
        **dict.fromkeys(
            [Caller("x", role) for role in ("user", "peer", "probe", "unheard-of")], (set(), set())
        ),
    }
    chance, logins = random.Random(5), sorted({login for _, login, _ in JOBS})

    def ids(*scopes):
        return {int(run.record.job_id) for run in runs for scope in scopes if scope.holds(run)}

    for (caller, (own_projects, own_jobs)), _ in itertools.product(entitled.items(), range(60)):
        asking = busy.service.context_for(caller)
        scope = Scope(
            projects=tuple(chance.sample([*PROJECTS, ""], chance.randint(0, 2))),
            users=tuple(chance.sample(logins, chance.randint(0, 2))),
        )
        try:
            assert ids(*job_scopes(asking, scope)) == ids(scope) & own_jobs
            assert ids(narrow_jobs(asking, scope)) <= own_jobs
            totals = narrow_totals(asking, scope)
            assert {run.price.project for run in runs if totals.holds(run)} <= own_projects
        except AccessError:
            assert not own_projects or set(scope.projects) - own_projects or set(scope.users) - {caller.login}


@pytest.mark.parametrize("part", ["records", "rejects", "heartbeat", "snapshot", "associations"])
def test_a_probe_writes_only_its_own_site(embedded, part):
    probe = token(embedded, "probe", "--site", "north")

    def submit(name):
        batch = UsageBatch(
            format_version=1, **{part: [{"site": name}] if part in ("records", "rejects") else {"site": name}}
        )
        call(embedded, probe, ingest.SubmitRequest(batch=batch), ingest.SubmitResponse)

    submit("north")
    for other in ("south", ""):
        with pytest.raises(AccessError, match="for site north"):
            submit(other)
