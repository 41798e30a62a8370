"""The journal tells a project's history in plain lines, and its leaders learn nothing of other projects."""

import copy

import pytest

from tests.api.rig import token
from tests.centre import at, grant, job, set_clock, site
from tests.web.portal import Portal

PROJECTS = {
    "astro": {"leaders": ["lea"], "members": ["ann"], "group": "physics"},
    "secret": {"leaders": ["sam"], "members": ["sue"]},
}
GRANTS = [grant("a1", 100), grant("s1", 500, project="secret")]


def lines(centre, project="astro", **how):
    return [(row["summary"], row["reason"]) for row in centre.rows("journal", "--project", project, **how)]


@pytest.fixture
def year(centre):
    """Both projects change in the same entries."""
    first = site(projects=PROJECTS, grants=GRANTS)
    centre.apply(first)
    centre.load(job(1, "2026-01-05T10:00", 1), job(2, "2026-01-05T10:00", 2, account="secret", user="sue"))
    second = copy.deepcopy(first)
    second["projects"]["astro"] |= {"members": ["bo"], "group": "space", "labels": {"funder": "ERC"}}
    second["projects"]["secret"]["members"].append("sid")
    second["grants"][0]["hours"] = 150
    second["factors"] = [{"name": "secret-discount", "match": {"account": "secret"}, "times": 0.5}]
    centre.apply(second, "--reason", "Sam asked")
    terms = ["--from", "2026-01-01", "--to", "2026-12-31", "--project", "astro"]
    centre.run(
        "grant",
        "add",
        *terms,
        "--id",
        "a2",
        "--category",
        "STORAGE",
        "--hours",
        "12 TiB-months",
        "--reason",
        "new disks",
    )
    centre.run(
        "grant", "transfer", "s1", "--to-project", "astro", "--hours", 20, "--reason", "Sam has too many"
    )
    centre.run("move", "--job", 2, "--to-project", "astro", "--reason", "Sue's typo")
    centre.run("refund", "--job", 1, "--reason", "a job of secret filled the disk")
    centre.run("close", "2026-01", "--force")
    return centre


def test_a_leader_reads_what_changed_and_nothing_of_other_projects(year):
    year.serve()
    leader = {"GRIDTALLY_TOKEN": token(year, "leader", "--login", "lea")}
    told = lines(year, env=leader)
    transferred = next(row["id"] for row in year.rows("grant", "list") if row["granted_hours"] == 20)
    assert told == [
        ("project added, with group physics; members ann; leaders lea", ""),
        ("grant a1: 100 h of CPU to astro, 2026-01-01 to 2026-12-31", ""),
        ("group changed from physics to space", ""),
        ("labels funder set to ERC", ""),
        ("bo added to the members", ""),
        ("ann removed from the members", ""),
        ("the charging rules or prices of site north changed", ""),
        ("grant a1: amount changed from 100 h to 150 h", ""),
        ("grant a2: 12.00 TiB-months of STORAGE to astro, 2026-01-01 to 2026-12-31", "new disks"),
        (f"20.00 h of CPU moved from another project to grant {transferred}, 2026-01-01 to 2026-12-31", ""),
        ("move of 1 run to astro", ""),
        ("refund of 100% of 1 run", ""),
        ("close of 2026-01", ""),
    ]
    assert not [word for word in ("secret", "s1", "sam", "sue") if word in str(told).lower()]
    assert ("bo added to the members", "Sam asked") in lines(year)
    assert ("move of runs to another project", "Sue's typo") in lines(year, "secret")

    portal = Portal(year)
    shown = portal.visitor("leader", "lea").open("/project?name=astro&at=2026-06-01")
    assert [row["Change"].partition(" by ")[0] for row in shown.table("History")] == [
        text for text, _ in told[::-1]
    ]
    assert "12.00 TiB-months" in str(shown.table("Balances"))
    with pytest.raises(AssertionError, match="no table History"):
        portal.visitor("user", "bo").open("/project?name=astro").table("History")

    member = {"GRIDTALLY_TOKEN": token(year, "user", "--login", "bo")}
    year.run("journal", "--project", "astro", env=member, status=1)
    refusals = {
        year.run("journal", *asked, env=leader, status=1).stderr
        for asked in ([], [1], ["--project", "secret"], ["--project", "nobody"])
    }
    assert len(refusals) == 1
    year.run("journal", 1, "--project", "astro", env=leader, status=1)


def test_one_added_member_reads_as_that(embedded):
    rows = [f"p{number},u{number}" for number in range(300)]
    path = embedded.folder / "memberships.csv"
    for more in ([], ["p7,bo"]):
        path.write_text("\n".join(["project,login", *rows, *more]))
        embedded.run("registry", "import", path)
    first, second = (row["summary"] for row in embedded.rows("journal"))
    assert first.endswith("300 projects")
    assert second.endswith(": project p7: bo added to the members")
    assert len(embedded.run("journal", 2).stdout.splitlines()) == 3
    assert [text for text, _ in lines(embedded, "p7")] == [
        "project added, with members u7",
        "bo added to the members",
    ]


def test_the_history_forgets_an_erased_login(embedded):
    embedded.apply(site(projects={"astro": {"members": ["ann"]}}))
    embedded.apply(site(projects={"astro": {"members": ["ann", "bogdan"]}}))
    assert "bogdan" in str(lines(embedded))
    embedded.run("person", "erase", "bogdan", "--reason", "asked")
    assert "bogdan" not in str(lines(embedded))


def test_a_kind_of_entry_with_a_project_is_told_by_its_own_summary(embedded):
    embedded.apply(site(projects=PROJECTS))
    embedded.run(
        "member", "add", "bo", "--project", "astro", "--from", "2026-03-01", "--reason", "new student"
    )
    assert lines(embedded)[-1] == ("bo added to astro as member from 2026-03-01", "new student")
    assert len(lines(embedded, "secret")) == 1


def test_a_leader_is_told_nothing_of_whoever_has_the_projects_former_name(embedded):
    set_clock(at("2026-01-10T12:00"))
    embedded.apply(site(projects={"old": {"leaders": ["lea"]}}))
    set_clock(at("2026-06-10T12:00"))
    renamed = {"astro": {"leaders": ["lea"], "aliases": [{"name": "old", "to": "2026-03-31"}]}}
    embedded.apply(site(projects=renamed), "--force")
    embedded.apply(
        site(projects=renamed | {"old": {"leaders": ["sam"]}}, grants=[grant("s", 7, project="old")])
    )
    embedded.serve()
    lea, sam = ({"GRIDTALLY_TOKEN": token(embedded, "leader", "--login", login)} for login in ("lea", "sam"))
    told = lines(embedded, env=lea)
    assert told[0] == ("project added, with leaders lea", "")
    assert not [word for word in ("sam", "grant s") if word in str(told)]
    assert "leaders lea" not in str(lines(embedded, "old", env=sam))


def test_a_shared_refund_keeps_its_reason_from_leaders_and_a_quarter_closes_as_one(embedded):
    embedded.apply(site(projects=PROJECTS))
    embedded.load(job(1, "2026-01-05T10:00", 1), job(2, "2026-01-05T10:00", 2, account="secret", user="sue"))
    embedded.run("refund", "--job", 1, "--job", 2, "--reason", "Sue's vaccine study filled the disk")
    embedded.run("close", "2026-Q1", "--force")
    embedded.serve()
    told = lines(embedded, env={"GRIDTALLY_TOKEN": token(embedded, "leader", "--login", "lea")})
    assert told[-2:] == [
        ("refund of 100% of runs of this and other projects", ""),
        ("close of 2026-01 to 2026-03", ""),
    ]
