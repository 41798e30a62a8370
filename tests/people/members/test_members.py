import json
import random
from datetime import date, timedelta

from gridtally.ledger.journal.checkpoint import Checkpoint
from gridtally.ledger.site.member_edits import MemberEdits
from gridtally.ledger.site.registry import Project, Registry
from tests.api.rig import token
from tests.centre import at, job, set_clock, site

ASTRO = {"leaders": ["lea"], "members": ["ann", "bob"]}


def on(day):
    set_clock(at(f"2026-{day}T12:00"))


def roles(centre, project="astro"):
    return centre.books.policy().membership.roles_at(project, centre.books.now())


def flagged(centre):
    return sorted(row["job_id"] for row in centre.rows("jobs") if "not a member" in str(row["flags"]))


def test_changes_outlast_site_files_until_these_change_their_mind(embedded):
    def apply(title, *members, name="astro", **keys):
        embedded.apply(site(title=title, projects={name: {"members": members, **keys}}), "--force")
        return sorted(roles(embedded, name))

    apply("first", "ann", "bob")
    embedded.run("member", "add", "cid,dee", "--project", "astro")
    embedded.run("member", "remove", "bob", "--project", "astro")
    assert apply("another title", "ann", "bob") == ["ann", "cid", "dee"]
    assert apply("lists cid, and drops bob", "ann", "cid") == ["ann", "cid", "dee"]
    assert apply("drops cid, and lists bob anew", "ann", "bob") == ["ann", "bob", "dee"]
    assert apply("renamed", "ann", "bob", name="stars", aliases=[{"name": "astro"}]) == ["ann", "bob", "dee"]

    policy = embedded.books.policy()
    stored = Checkpoint.model_validate_json(Checkpoint.of(policy).model_dump_json(by_alias=True))
    resumed = stored.resume([entry for entry in policy.entries if entry.change.kind != "superseded"])
    assert resumed.membership == policy.membership

    apply("the project has ended", "ann", name="bio")
    assert roles(embedded, "stars") == {}


def test_jobs_are_judged_by_the_membership_of_their_day(centre):
    on("03-01")
    centre.apply(site(timezone="Europe/Paris", projects={"astro": ASTRO, "bio": {"members": ["zed"]}}))
    days = ["03-31T21:00", "03-31T22:30", "04-30T21:00", "04-30T22:30"]
    guest = [job(number, f"2026-{day}", 0.1, user="gus") for number, day in enumerate(days, 1)]
    bob = [job(5, "2026-06-10T09:00", 1, user="bob"), job(6, "2026-06-10T15:00", 1, user="bob")]
    unnamed = [
        job(7, "2026-04-15T09:00", 1, user="gus", account=""),
        job(8, "2026-05-15", 1, user="gus", account=""),
    ]
    on("06-11")
    centre.load(*guest, *bob, *unnamed)
    assert flagged(centre) == ["1", "2", "3", "4"]

    on("06-10")
    centre.run("member", "add", "gus", "--project", "astro", "--from", "2026-04-01", "--to", "2026-04-30")
    centre.run("member", "remove", "bob", "--project", "astro")
    assert flagged(centre) == ["1", "4", "6"]
    assert {row["job_id"]: row["project"] for row in centre.rows("jobs") if row["job_id"] > "6"} == {
        "7": "astro",
        "8": "(none)",
    }
    assert "No change" in centre.run("member", "remove", "bob", "--project", "astro").stdout
    centre.run("verify")


def test_a_leader_changes_their_own_project_only(embedded):
    on("03-01")
    embedded.apply(site(projects={"astro": ASTRO, "bio": {"members": ["zed"]}}))
    embedded.serve()
    lea = {"GRIDTALLY_TOKEN": token(embedded, "leader", "--login", "lea")}
    zed = {"GRIDTALLY_TOKEN": token(embedded, "user", "--login", "zed")}

    def refusal(*arguments, env=lea):
        return embedded.run("member", *arguments, env=env, status=1).stderr

    assert "leader of bio" in refusal("add", "ann", "--project", "bio")
    assert "leader of nothing" in refusal("remove", "zed", "--project", "nothing")
    assert "needs the role" in refusal("add", "zed", "--project", "astro", env=zed)
    assert "before today" in refusal("add", "zed", "--project", "astro", "--from", "2026-01-01")
    assert "no leader" in refusal("remove", "lea", "--project", "astro")
    assert "did you mean bob" in refusal("remove", "bobb", "--project", "astro")
    assert "not a login" in refusal("add", "a b", "--project", "astro")
    assert "is before" in refusal("add", "zed", "--project", "astro", "--to", "2026-02-01")

    embedded.run("member", "add", "zed", "--project", "astro", "--to", "2026-03-31", env=lea)
    embedded.run("balance", "--project", "astro", env=zed)
    assert embedded.books.policy().membership.default_project("zed", embedded.books.now()) == "bio"
    embedded.run("member", "add", "ann", "--project", "astro", "--role", "leader", env=lea)
    embedded.run("member", "remove", "lea", "--project", "astro", "--from", "2026-04-01", env=lea)
    on("04-01")
    embedded.run("balance", "--project", "astro", env=zed, status=1)
    assert "leader of astro" in refusal("add", "lea", "--project", "astro")
    assert roles(embedded) == {"ann": "leader", "bob": "member"}


def test_removing_the_last_member_does_not_open_the_project(embedded):
    on("03-01")
    embedded.apply(site(projects={"astro": {"leaders": ["lea"]}}))
    embedded.run("member", "remove", "lea", "--project", "astro")
    on("04-01")
    embedded.load(job(1, "2026-02-01", 1, user="lea"), job(2, "2026-03-05", 1, user="zed"))
    assert flagged(embedded) == ["2"]


def test_a_member_is_exported_and_erased(embedded):
    dated = {"memberships": [{"login": "gustav", "to": "2026-01-31"}]}
    embedded.apply(site(projects={"astro": ASTRO, "bio": dated}))
    embedded.run("member", "add", "gustav", "--project", "astro")
    exported = embedded.run("person", "export", "gustav").stdout
    assert "astro" in exported
    assert "2026-01-31" in exported
    embedded.run("person", "erase", "gustav", "--reason", "asked")
    journal = b"".join(doc.body for doc in embedded.books.store.scan("journal"))
    assert b"gustav" not in journal
    assert "gustav" not in json.dumps(embedded.rows("registry", "show", "memberships"))
    assert "erased" in embedded.run("member", "add", "gustav", "--project", "astro", status=1).stderr


def test_the_latest_command_decides_each_day():
    chance, days = random.Random(1), [date(2026, 1, 1) + timedelta(n) for n in range(12)]
    for _ in range(50):
        edits = MemberEdits(Registry(projects={"astro": Project(members=("ann",))}))
        expected = dict.fromkeys(days, "member")
        for _ in range(6):
            role, (start, end) = chance.choice(["member", "leader", None]), sorted(chance.choices(days, k=2))
            edits = edits.after_command("astro", ["ann"], role, start, end)
            expected |= {day: role for day in days if start <= day <= end}
        project = edits.registry().projects["astro"]
        assert {day: project.roles_on(day).get("ann") for day in days} == expected
