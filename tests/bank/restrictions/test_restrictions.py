"""An operator suspends a project, and a leader caps a member."""

import pytest

from tests.api.rig import token
from tests.centre import at, set_clock, site
from tests.scheduling.enforcement.test_enforcement import allowed, measures
from tests.scheduling.scenes import grant, top_up, use
from tests.web.portal import Portal


@pytest.fixture
def books(embedded):
    projects = {
        "astro": {"members": "ann,zelda", "leaders": "ann"},
        "bio": {"members": "ann,cy", "leaders": "cy"},
    }
    grants = [grant("astro", "CPU", 100), grant("astro", "GPU", 10), grant("bio", "CPU", 100)]
    embedded.apply(site(rules=[], projects=projects, grants=grants))
    return embedded


def shown(books, key, **how):
    return [row[key] for row in books.rows("balance", "--project", "astro", **how)]


def test_a_suspension_shows_until_it_ends_and_follows_a_rename(books):
    assert "suspension of astro" in books.run("suspend", "astro", "--reason", "unpaid").stdout
    assert "already suspended" in books.run("suspend", "astro", "--reason", "again").stdout
    assert "did you mean astro" in books.run("suspend", "astor", "--reason", "typo", status=1).stderr
    assert [row["suspended"] for row in books.rows("balance")] == [True, True, False]
    books.apply(site(rules=[], projects={"stars": {"aliases": [{"name": "astro"}]}}), "--force")
    assert "stars is suspended" in books.run("balance").stdout
    books.run("resume", "stars", "--reason", "paid")
    assert not any(row["suspended"] for row in books.rows("balance"))


def test_a_leader_caps_members_of_their_own_project(books):
    books.serve()
    leader, user = ({"GRIDTALLY_TOKEN": token(books, role, "--login", "ann")} for role in ("leader", "user"))
    use(books, 1, "astro", 5, user="zelda")
    books.run("cap", "astro", "zelda", "--percent", "25%", env=leader)
    assert "already" in books.run("cap", "astro", "zelda", "--percent", 25, env=leader).stdout
    books.run("cap", "astro", "zelda", "--hours", 0, "--category", "gpu", env=leader)
    top_up(books, "astro", "CPU", 100)
    assert shown(books, "caps", env=user) == [{"zelda": 50}, {"zelda": 0}]
    assert "zelda has used 5.00 of a cap of 50.00 h in astro CPU" in books.run("balance", env=user).stdout
    for arguments, who, cause in [
        ("cap bio cy --percent 1", leader, "not a leader of bio"),
        ("cap none cy --percent 1", leader, "not a leader of none"),
        ("cap astro zelda --remove", user, "needs the role"),
        ("suspend astro --reason x", leader, "needs the role"),
        ("cap astro cy --percent 1", leader, "not a member"),
        ("cap astro zelda --percent 101", leader, "from 0 to 100"),
        ("cap astro zelda --percent nan", leader, "percent: "),
        ("cap astro zelda --hours 5", leader, "which category"),
        ("cap astro zelda --hours 5 --category TPU", leader, "no category TPU"),
    ]:
        assert cause in books.run(*arguments.split(), env=who, status=1).stderr
    books.run("cap", "astro", "zelda", status=2)
    books.run("cap", "astro", "zelda", "--remove", env=leader)
    assert shown(books, "caps") == [{}, {}]


def test_a_cap_is_exported_and_erased_with_its_member(books):
    books.run("cap", "astro", "zelda", "--percent", 25)
    assert '"cap"' in books.run("person", "export", "zelda").stdout
    books.run("person", "erase", "zelda", "--reason", "asked")
    assert "zelda" not in books.run("journal").stdout + books.run("balance").stdout
    assert list(shown(books, "caps")[0].values()) == [25]


def test_a_rename_that_was_dated_ahead_keeps_the_suspension_and_the_caps(embedded):
    set_clock(at("2026-06-20T12:00"))
    renamed = {"stars": {"members": "ann", "aliases": [{"name": "astro", "from": "2026-07-01"}]}}
    grants = [grant("astro", "CPU", 100, id="old"), grant("stars", "CPU", 100, id="new")]
    for terms, (first, last) in zip(grants, [("01-01", "06-30"), ("07-01", "12-31")], strict=True):
        terms |= {"from": f"2026-{first}", "to": f"2026-{last}"}
    projects = {"astro": {"members": "ann"}} | renamed
    embedded.apply(site(timezone="Europe/Paris", projects=projects, grants=grants))
    embedded.run("suspend", "astro", "--reason", "unpaid")
    embedded.run("cap", "astro", "ann", "--hours", 5)

    set_clock(at("2026-07-01T00:30+02:00"))
    assert (measures(embedded, "astro stars"), allowed(embedded, "stars", "ann")) == (
        "block block",
        (5, None),
    )
    embedded.run("resume", "astro", "--reason", "paid")
    assert measures(embedded, "astro stars") == "none none"


def test_the_portal_tells_a_member_why_their_jobs_wait(books):
    books.run("suspend", "astro", "--reason", "unpaid")
    books.run("cap", "astro", "ann", "--hours", 5, "--category", "CPU")
    visitor = Portal(books).visitor("user", "ann")
    page = visitor.open("/project?name=astro")
    assert "astro is suspended" in page.text
    assert "ann has used 0.00 of a cap of 5.00 h" in page.text
    assert "unpaid" not in page.text
    assert "suspended" in visitor.open("/projects").text
