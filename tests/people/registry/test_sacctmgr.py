import pytest

from tests.centre import DATA, job

DUMP, ASSOCIATIONS = DATA / "slurm/sacctmgr-dump.cfg", DATA / "slurm/sacctmgr-assoc.psv"
MEMBERS = [("abc", "alice"), ("abc", "bob"), ("xyz", "bob"), ("xyz", "carol")]


def members(centre):
    return [(row["project"], row["login"]) for row in centre.rows("registry", "show", "memberships")]


@pytest.mark.parametrize("path", [DUMP, ASSOCIATIONS], ids=["dump", "listing"])
def test_slurms_accounts_become_the_projects_that_jobs_go_to(embedded, path):
    embedded.run("registry", "import", path)
    assert [row["project"] for row in embedded.rows("registry", "show", "projects")] == ["abc", "xyz"]
    assert members(embedded) == MEMBERS
    embedded.load(job(1, "2026-03-01", 1, user="carol", account="abc@cpu"))
    assert "carol is not a member of abc" in embedded.rows("jobs")[0]["flags"]


def test_a_later_listing_changes_members_and_keeps_what_only_others_know(embedded):
    embedded.run("registry", "import", embedded.write("login,email\nalice,a@example.org\n", ".csv"), DUMP)
    trimmed = ["|".join(line.split("|")[1:3]) for line in ASSOCIATIONS.read_text().splitlines()]
    embedded.run(
        "registry", "import", embedded.write("\n".join(line for line in trimmed if "carol" not in line))
    )
    assert members(embedded) == MEMBERS[:3]
    alice = embedded.rows("registry", "show", "users")[0]
    assert (alice["email"], alice["default_project"]) == ("a@example.org", "abc")


def test_each_cluster_is_a_source_of_its_own(embedded):
    embedded.run("registry", "import", DUMP)
    embedded.run("registry", "import", embedded.write("Cluster|Account|User|\nnorth|abc|dan|\n"))
    assert members(embedded) == sorted([*MEMBERS, ("abc", "dan")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "   Cluster    Account       User\n---------- ---------- ----------\n",
            ":1: sacctmgr cuts long names",
        ),
        ("Cluster|Account|User|Share\njz|abc|ann|1\njz|ab", ":3: 2 fields for 4 columns"),
        ("Cluster - 'jz'\nParent - 'root'\nAccount - 'ab", ":3: the name is missing"),
        ("Cluster - 'jz'\nAccount - 'a':Description='cut", ":2: cannot read"),
        ("Parent - 'b'\nAccount - 'a'\nParent - 'a'\nAccount - 'b'\nUser - 'ann'", "its own parent"),
    ],
    ids=["aligned", "cut-listing", "cut-name", "cut-option", "loop"],
)
def test_damaged_output_is_refused(embedded, text, cause):
    assert cause in embedded.run("registry", "import", embedded.write(text), status=1).stderr
    assert not embedded.rows("journal")


def test_labels_and_dates_survive_show_and_import(embedded):
    projects = (
        "project,group,Cost center,label.Tier,Call,notes,from\nastro,physics,0042,a; b,2026-1,secret,\n"
    )
    projects += "astro,chemistry,,,,,2026-10-01\n"
    memberships = "project,login,role,start,end\nastro,ann,leader,,\nastro,gus,,2026-04-01,2026-04-30\n"
    files = [embedded.write(text, ".csv") for text in (projects, memberships)]
    assert "not read: notes" in embedded.run("registry", "import", *files, "--label", "call").stderr
    before = embedded.books.policy().registry
    assert before.projects["astro"].labels == {"call": "2026-1", "cost_centre": "0042", "tier": "a; b"}
    assert [period.group for period in before.projects["astro"].history] == ["chemistry"]
    assert [str(period.end) for period in before.projects["astro"].memberships] == ["2026-04-30"]
    shown = [
        embedded.run("registry", "show", kind, "--output", "csv").stdout
        for kind in ("projects", "memberships")
    ]
    again = embedded.run("registry", "import", *(embedded.write(text, ".csv") for text in shown))
    assert "No change" in again.stdout


def test_a_cluster_that_cannot_name_a_source_is_named(embedded):
    path = embedded.write("Cluster|Account|User\nSovidué|abc|ann\n")
    assert "'slurm-sovidué' is not" in embedded.run("registry", "import", path, status=1).stderr.lower()
    embedded.run("registry", "import", path, "--source", "slurm")
