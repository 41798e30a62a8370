"""No file takes away much of the registry, or values that it has no column for, without --force."""

import pytest

from tests.centre import site
from tests.people.registry.test_registry import EXAMPLES, load, shown

PEOPLE = [f"u{number}" for number in range(20)]
MEMBERS = "project,login\n" + "".join(f"{name},{login}\n" for name in ("astro", "bio") for login in PEOPLE)
USERS = "login,name,email\n" + "".join(f"{login},Name,{login}@example.org\n" for login in PEOPLE)
PROJECTS = "project,title,number\nastro,Galaxies,101\nbio,Cells,102\n"


def test_an_import_that_would_lose_much_needs_force(centre):
    load(centre, MEMBERS, USERS, PROJECTS)
    for text, options, loss in (
        ("project,login\nastro,u1", [], "memberships would go from 40 rows to 1"),
        (MEMBERS.replace(",u", ",v"), [], "memberships would go from 40 rows to 40, 40 of them new"),
        ("login,name,email,project\n" + "".join(f"{u},N,e,\n" for u in PEOPLE), [], "from 40 rows to 0"),
        ("login,name,email\n" + "".join(f"{u},Name,\n" for u in PEOPLE), [], "lose email in 20 of 20 rows"),
        (USERS, ["--source", "csv"], "memberships would go from 40 rows to 0"),
        ("project,title\nastro,Stars\nbio,Cells", [], "has no column number, which 2 rows would lose"),
        ("project,login\n", [], "there are no rows"),
        ("", [], "no header"),
    ):
        assert loss in load(centre, text, options=options, status=1)
    assert len(centre.rows("journal")) == 1

    assert "20 removed" in load(centre, MEMBERS.partition("bio")[0])
    assert "19 removed" in load(centre, "project,login\nastro,u1", options=["--force"])


def test_a_file_that_fits_no_kind_well_is_refused_with_the_missing_column(centre):
    load(centre, PROJECTS)
    for name, header, missing in (
        ("export", "project,role", "memberships needs the column login"),
        ("project_members", "project,role", "memberships needs the column login"),
        ("export", "login,role", "memberships needs the column project"),
        ("export", "project,uid", "memberships would need the column login"),
        ("memberships", "project,", "memberships needs the column login"),
        ("export", "project,email", "users needs the column login"),
    ):
        path = centre.folder / f"{name}.csv"
        path.write_text(f"{header}\nastro,\nbio,\n")
        assert missing in centre.run("registry", "import", path, status=1).stderr
    assert shown(centre, "projects", "title", "number") == [("Galaxies", "101"), ("Cells", "102")]


def test_a_source_keeps_its_leaders_unless_a_table_speaks_of_them(embedded):
    load(embedded, "project,login,role\nastro,ann,leader\nastro,bob,member", options=["--source", "hr"])
    members = "project,login\nastro,ann\nastro,bob"
    load(embedded, members, options=["--source", "hr"])
    assert shown(embedded, "memberships", "login", "role") == [("ann", "leader"), ("bob", "member")]
    load(embedded, members, "project,leaders\nastro,bob", options=["--source", "hr"])
    assert shown(embedded, "memberships", "login", "role") == [("ann", "member"), ("bob", "leader")]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("project,login\nastro,bob\nbio,eve\nbio,ann", []),
        ("project,login\nastro,bob\nbio,eve\nbio,ann", ["--source", "csv"]),  # Replaces all, as a sync does.
        ("project,members\nastro,bob\nbio,eve ann", []),
        ("login,name,projects\nann,Ann,bio\nbob,Bob,astro\neve,Eve,bio", []),
    ],
)
def test_a_leader_who_is_left_out_leaves_and_the_others_keep_their_roles(embedded, table, options):
    embedded.run("registry", "import", EXAMPLES / "memberships.csv")
    assert "ann is not listed in astro, and so no longer leads it" in load(embedded, table, options=options)
    assert shown(embedded, "memberships", "project", "login", "role") == [
        ("astro", "bob", "member"),
        ("bio", "ann", "member"),
        ("bio", "eve", "leader"),
    ]
    assert "unchanged" in load(embedded, table, options=options)


def test_a_small_table_is_guarded_too_but_may_lose_one_row(embedded):
    embedded.run("registry", "import", EXAMPLES / "memberships.csv")
    assert "from 4 rows to 1" in load(embedded, "project,login\nastro,ann", status=1)
    for rows in ("astro,ann\nbio,eve", "astro,ann", "astro,bob"):
        load(embedded, f"project,login\n{rows}")
    assert shown(embedded, "memberships", "login", "role") == [("bob", "member")]


def test_a_site_file_that_would_lose_much_needs_force(centre):
    whole = site(projects={"astro": {"members": PEOPLE}} | {f"p{number}": {} for number in range(20)})
    centre.apply(whole)
    for change, loss in (
        ({"projects": {"astro": {"members": ["u1"]}}}, "memberships would go from 20 rows to 1"),
        ({"projects": {"astro": {"members": PEOPLE}}}, "projects would go from 21 rows to 1"),
        ({"rules": []}, "site north would go from 1 rule to 0"),
    ):
        assert loss in centre.apply(whole | change, status=1).stderr
    assert len(centre.rows("journal")) == 1
    assert "Journal entry 2" in centre.apply(site(), "--force").stdout
