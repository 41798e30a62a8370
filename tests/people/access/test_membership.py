"""Who is a member of a project that the registry lists nobody for, and what the others see of it."""

from contextlib import closing

import pytest

from gridtally_probe.errors import AccessError
from gridtally_probe.wire import elastic_pb2 as elastic
from gridtally_probe.wire import portal_pb2 as portal
from tests.api.rig import as_person, call
from tests.centre import Centre, grant, job, site
from tests.exchange.federation.rig import Grid
from tests.web.portal import Portal

JUNE = ("--at", "2026-06-01")
DAY = 86_400


def fill(centre, **keys):
    """Gus has run one job on astro, and one on his own project."""
    projects = {"astro": {"number": "101"}, "geo": {"members": ["gus"]}, "bio": {"members": ["bob"]}}
    centre.apply(site(projects=projects, grants=[grant("astro-2026", 10)]) | keys)
    centre.load(
        job(1, "2026-03-01T00:00", 9, user="ann", account="astro"),
        job(2, "2026-03-02T00:00", 1, user="gus", account="astro"),
        job(3, "2026-03-03T00:00", 2, user="gus", account="geo"),
        job(4, "2026-03-04T00:00", 3, user="una", account="astro"),
        job(5, "2026-03-05T00:00", 4, user="una", account="unlisted"),
    )
    centre.serve()
    return centre


def report(centre, accounts, *, age=0, site="north", cluster="alpha"):
    users = [{"account": account, "logins": logins} for account, logins in accounts.items()]
    time = centre.books.now() - age
    centre.send(associations={"site": site, "cluster": cluster, "time": time, "accounts": users})


def projects_of(centre, who):
    return centre.rows("token", "whoami", **who)[0]["projects"]


def hours(centre, who, *options):
    rows = centre.rows("usage", "--by", "project,user", *options, **who)
    return {(row["project"], row["user"]): row["cpu_seconds"] // 3600 for row in rows}


def test_a_job_shows_a_stranger_only_their_own_usage_of_the_project(centre):
    fill(centre)
    gus, una = as_person(centre, "gus"), as_person(centre, "una")
    assert hours(centre, una) == {("astro", "una"): 3, ("unlisted", "una"): 4}
    assert hours(centre, gus) == {("astro", "gus"): 1, ("geo", "gus"): 2}
    assert hours(centre, gus, "--project", "astro") == {("astro", "gus"): 1}
    assert centre.rows("usage", **gus)[0]["runs"] == 2
    assert "only your own usage of astro" in centre.run("usage", **gus).stderr
    assert [row["job_id"] for row in centre.rows("jobs", "--project", "astro", **una)] == ["4"]
    assert centre.rows(program="idrproj", **una) == []

    for command in (
        "balance",
        "alerts",
        "statement",
        "grant list",
        "invoice 2026-03",
        "fairshare",
        "usage --user ann",
    ):
        refusal = centre.run(*command.split(), "--project", "astro", status=1, **una).stderr
        assert "astro is not one of the projects" in refusal
        assert "belongs to no project" in centre.run(*command.split(), status=1, **una).stderr
    for name in ("astro", "101"):
        centre.run(*JUNE, "--project", name, program="idracct", status=1, **una)
    assert (
        "not one of" in centre.run("quote", "--account", "astro", "--time", "1:00:00", status=1, **una).stderr
    )
    for request, response in (
        (portal.GetProjectHistoryRequest(project="astro"), portal.GetProjectHistoryResponse),
        (portal.ListNearestBalancesRequest(projects=["astro"]), portal.ListNearestBalancesResponse),
        (elastic.SizeJobRequest(project="astro", work_per_event="1"), elastic.SizeJobResponse),
    ):
        with pytest.raises(AccessError, match="not one of"):
            call(centre, una["env"]["GRIDTALLY_TOKEN"], request, response)


def test_the_portal_shows_a_stranger_only_their_own_jobs(embedded):
    una = Portal(fill(embedded)).visitor("user", "una")
    assert len(una.open("/", follow_redirects=True).table("Jobs")) == 2
    for page in ("/?project=astro", "/projects?project=astro", "/project?name=astro"):
        una.open(page, status=403)
    for page in ("/projects", "/fairshare"):
        assert "You are not a member of any project" in una.open(page).text
    una.open("/invoice.csv?month=2026-03&name=astro", status=403)


def test_peers_show_a_stranger_only_their_own_usage(tmp_path):
    grid = Grid(tmp_path)
    with grid.ending:
        north = fill(grid.bare("north"))
        jobs = [job(n, "2026-03-01T00:00", 5, user=login) for n, login in enumerate(("ann", "gus"), 1)]
        grid.link(north, "south", grid.centre("south", *jobs))
        assert hours(north, as_person(north, "una")) == {("astro", "una"): 3, ("unlisted", "una"): 4}
        gus = as_person(north, "gus")
        assert hours(north, gus) == {("astro", "gus"): 6, ("geo", "gus"): 2}
        north.run("balance", "--project", "astro", status=1, **gus)


def test_the_schedulers_list_opens_a_project_until_the_member_is_removed(centre):
    fill(centre)
    ann, una = as_person(centre, "ann"), as_person(centre, "una")
    report(centre, {"astro@cpu": ["ann", "una"], "astro@gpu": ["ann"], "bio": ["una"]}, age=60)
    assert projects_of(centre, una) == ["astro"], "the registry lists bio's members, and she is not one"
    assert centre.rows("balance", *JUNE, **una)[0]["used_hours"] == 13
    assert [row["project"] for row in centre.rows(program="idrproj", **una)] == ["astro"]
    assert [row["job_id"] for row in centre.rows("jobs", "--project", "astro", **una)] == ["4"]

    report(centre, {"astro@gpu": ["ann"]}, age=30)
    report(centre, {"astro@cpu": ["una"]}, age=45)  # An earlier list, delivered late.
    assert (projects_of(centre, ann), projects_of(centre, una)) == (["astro"], [])
    assert hours(centre, una, "--project", "astro") == {("astro", "una"): 3}


def test_a_list_counts_only_for_its_own_sites_projects_and_while_it_is_fresh(embedded):
    fill(embedded)
    zoe = as_person(embedded, "zoe")
    report(embedded, {"astro": ["zoe"], "unlisted": ["zoe"], "southern": ["zoe"]}, site="south")
    report(embedded, {"astro": ["zoe"]}, age=8 * DAY)
    report(embedded, {"astro": ["zoe"]}, age=-2 * DAY)
    assert projects_of(embedded, zoe) == ["southern"]

    embedded.apply(site(site="south", projects={"astro": {}}))
    assert projects_of(embedded, zoe) == ["astro", "southern"]

    embedded.send(heartbeat={"site": "south", "cluster": "alpha", "sent_time": embedded.books.now()})
    embedded.run("sources", "retire", "south/alpha", "--reason", "switched off")
    assert projects_of(embedded, zoe) == []


def test_an_erased_login_leaves_the_lists_and_no_report_or_backup_brings_it_back(centre):
    def holders():
        store = centre.books.store
        return [kind for kind in store.kinds() for doc in store.scan(kind) if b"zoe" in doc.body]

    fill(centre)
    report(centre, {"astro@cpu": ["ann", "zoe"]}, age=60)
    assert "astro@cpu" in centre.run("person", "export", "zoe").stdout
    centre.run("backup", centre.folder / "before.zip")

    centre.run("person", "erase", "zoe", "--reason", "asked for it")
    assert holders() == []
    report(centre, {"astro@cpu": ["ann", "una", "zoe"]})
    assert holders() == []
    assert projects_of(centre, as_person(centre, "una")) == ["astro"]

    with closing(Centre(centre.folder / "restored")) as restored:
        restored.run("restore", centre.folder / "before.zip")
        assert "astro@cpu" not in restored.run("person", "export", "ann").stdout
