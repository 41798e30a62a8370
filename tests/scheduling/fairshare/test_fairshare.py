"""Grants and jobs in, `gridtally fairshare` and its page out."""

import csv
import io

import pytest

from gridtally.scheduling.control.rules import Key
from gridtally.scheduling.fairshare.slurm import wanted_shares
from gridtally_probe.wire.fairshare_pb2 import ProjectShare
from tests.centre import grant, job, site
from tests.web.portal import Portal

AT = ("--at", "2026-06-29")
RULES = [
    {"name": "a100", "match": {"partition": "a100"}, "charge": {"A100": {"gpus": 1}}},
    {"name": "v100", "match": {"partition": "v100"}, "charge": {"V100": {"gpus": 1}}},
    {"name": "cpu", "charge": {"CPU": {"cpus": 1}}},
]


def by_name(rows):
    return {f"{r['project']}/{r['user']}" if r["user"] else r[r["level"]]: r for r in rows}


def shares(centre, *options, **how):
    return by_name(centre.rows("fairshare", *AT, *options, **how))


def two_sites(centre):
    """Of 400 decayed hours, astro has 300 on a share of 30%, bio 100 on 10%, and geo none on 60%."""
    projects = {
        "astro": {"group": "sky", "members": ["ann", "bob"]},
        "bio": {"members": ["cyd"]},
        "geo": {"group": "earth", "members": ["dan"]},
    }
    grants = [grant("a", 3000), grant("b", 1000, project="bio"), grant("g", 6000, project="geo")]
    grants += [grant("old", 9000, "2025-01-01", "2025-12-31"), grant("next", 9000, "2026-06-30")]
    groups = {"sky": {"experiment": "nature"}, "earth": {"experiment": "nature"}}
    centre.apply(site(experiments={"nature": {}}, groups=groups, projects=projects, grants=grants))
    centre.apply(site(site="south"))
    north = [
        job(1, "2026-06-29T01:00", 1, 100),
        job(2, "2026-06-15T01:00", 1, 200, cluster="beta"),
        job(3, "2026-06-29T01:00", 1, 100, account="bio", user="cyd"),
        job(4, "2026-06-30T01:00", 1, 999),
        job(5, "2026-02-09T01:00", 1, 999),
    ]
    centre.load(*north, options=("--site", "north"))
    centre.load(job(6, "2026-06-01T01:00", 1, 400, user="bob"), options=("--site", "south"))


def test_who_over_consumes_across_clusters_and_sites(centre):
    two_sites(centre)
    by_name = shares(centre)
    assert list(by_name) == [
        *("bio", "bio/cyd", "nature", "earth", "geo", "geo/dan", "sky", "astro", "astro/ann", "astro/bob")
    ]
    figures = ("granted_hours", "decayed_hours", "share", "usage", "summary")
    assert [[by_name[name][key] for key in figures] for name in ("nature", "astro", "geo", "astro/bob")] == [
        [9000, 300, 0.9, 0.75, "in line: 83% of its share"],
        [3000, 300, 0.3, 0.75, "over-consuming: 2.5 times its share"],
        [6000, 0, 0.6, 0, "under-consuming: no recent usage"],
        [None, 100, 0.15, 0.25, "over-consuming: 1.7 times its share"],
    ]
    assert by_name["bio"]["classic"] == pytest.approx(2**-2.5)
    assert by_name["astro/ann"]["classic"] == pytest.approx(2 ** -((0.5 + 0.25 / 2) / 0.15))
    users = {name: row["fair_tree"] for name, row in by_name.items() if row["user"]}
    assert users == {"geo/dan": 1, "astro/bob": 0.75, "astro/ann": 0.5, "bio/cyd": 0.25}
    assert (by_name["geo"]["level_fs"], by_name["geo"]["fair_tree"], by_name["bio"]["level_fs"]) == (
        None,
        None,
        0.4,
    )

    assert shares(centre, "--half-life", 7)["astro"]["decayed_hours"] == 100 + 50 + 25
    assert shares(centre, "--site", "south")["astro"]["decayed_hours"] == 100
    assert shares(centre, "--cluster", "beta")["astro"]["usage"] == 1
    centre.run("refund", "--job", "1", "--reason", "a node failed")
    assert shares(centre)["astro/ann"]["decayed_hours"] == 100

    centre.serve()
    bob = {
        "GRIDTALLY_TOKEN": centre.run("token", "create", "--role", "user", "--login", "bob").stdout.strip()
    }
    assert shares(centre, env=bob) == {name: row for name, row in shares(centre).items() if "astro" in name}
    assert "not one of the projects" in centre.run("fairshare", "--project", "bio", env=bob, status=1).stderr


def test_the_table_the_csv_and_the_page(embedded):
    two_sites(embedded)
    told = embedded.run("fairshare", *AT)
    [line] = [line for line in told.stdout.splitlines() if line.startswith("      bob")]
    assert (
        " ".join(line.split())
        == "bob user 100.00 15.0% 25.0% 0.0992 0.7500 over-consuming: 1.7 times its share"
    )
    assert told.stderr == "On 2026-06-29, with a half-life of 14 days, in plain hours of CPU.\n"
    text = embedded.run("fairshare", *AT, "--level", "project", "-o", "csv").stdout
    assert [(r["project"], r["standing"]) for r in csv.DictReader(io.StringIO(text))] == [
        *(("bio", "over"), ("geo", "under"), ("astro", "over"))
    ]
    portal = Portal(embedded)
    page = portal.visitor().open("/fairshare?at=2026-06-29")
    assert [row["Name"] for row in page.table("Projects")] == ["astro", "bio", "geo"]
    assert (page.tile("Over-consuming"), page.table("Users")[0]["Fair Tree"]) == ("2", "0.500")
    own = portal.visitor("user", "cyd").open("/fairshare?at=2026-06-29")
    assert [row["Usage"] for row in own.table("Projects")] == ["25.0%"]
    assert not {"astro", "ann", "nature"} & set(own.text.split())
    assert "No grant is valid on 2020-01-01" in portal.visitor().open("/fairshare?at=2020-01-01").text


def test_categories_are_weighed_by_their_normalised_factors(embedded):
    categories = {"CPU": {}, "V100": {"normalised": {"GPU": 1}}, "A100": {"normalised": {"GPU": 2}}}
    grants = [
        grant("a", 100, category="A100"),
        grant("c", 50),
        grant("v", 200, project="bio", category="V100"),
    ]
    embedded.apply(site(categories=categories, rules=RULES, grants=grants))
    embedded.load(job(1, "2026-06-29T01:00", 10, gpus=1, partition="a100"), job(2, "2026-06-29T01:00", 5))

    def astro(*options):
        row = shares(embedded, *options)["astro"]
        return row["granted_hours"], row["decayed_hours"]

    assert [astro(), astro("--unit", "gpu"), astro("--category", "a100")] == [(250, 25), (200, 20), (100, 10)]
    told = embedded.run("fairshare", *AT).stderr
    assert "normalised GPU hours (A100 x 2, CPU x 1, V100 x 1)" in told
    assert "an hour of CPU counts as one" in told
    assert "Warning" not in embedded.run("fairshare", *AT, "--unit", "GPU").stderr
    embedded.apply(site(site="south"))
    assert astro("--site", "south") == (50, 0), "it has no GPUs"
    assert shares(embedded, "--site", "south", "--category", "A100") == {}


def test_usage_without_a_share_and_grants_for_another_site(embedded):
    grants = [grant("a", 100), grant("s", 300, sites=["south"]), grant("b", 100, project="bio")]
    embedded.apply(site(projects={"astro": {"members": ["ann"]}}, grants=grants))
    embedded.load(job(1, "2026-06-29T01:00", 1, user="eve"), job(2, "2026-06-29T01:00", 1, account="stray"))
    by_name = shares(embedded)
    assert by_name["astro/eve"]["summary"] == "consuming without a share: not a member"
    assert by_name["stray"]["summary"] == "consuming without a share: no valid grant"
    assert [by_name[name]["rank"] for name in ("astro/ann", "astro/eve", "stray/ann")] == [3, 2, 1]
    assert (by_name["astro"]["share"], shares(embedded, "--site", "north")["astro"]["share"]) == (0.8, 0.5)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--half-life", "0"), 2, "not in the range"),
        (("--half-life", "nan"), 1, "from 1 to 180 days"),
        (("--half-life", "1e9"), 1, "from 1 to 180 days"),
        (("--category", "CPUs"), 1, "did you mean CPU?"),
        (("--site", "nort"), 1, "did you mean north?"),
        (("--unit", "HS23"), 1, "no normalised unit 'HS23'"),
        (("--project", "nobody"), 1, "no project nobody"),
        (("--category", "CPU", "push"), 2, "after `push`"),
        (("push", "--apply", "--at", "2020-01-01"), 1, "no grant is valid at north on 2020-01-01"),
    ],
)
def test_what_is_refused(embedded, options, status, message):
    embedded.apply(site(grants=[grant("a", 100)]))
    assert message in embedded.run("fairshare", *options, status=status).stderr


def test_empty_books_give_no_rows_and_push_nothing(embedded):
    assert embedded.rows("fairshare") == []
    assert "Error: nothing was changed: " in embedded.run("fairshare", "push", "--apply", status=1).stderr


def test_unreachable_books_push_nothing(embedded):
    embedded.apply(site(grants=[grant("a", 100)]))
    embedded.serve()
    embedded.server.stop(0)
    assert (
        "Error: nothing was changed: " in embedded.run("fairshare", "push", *AT, "--apply", status=1).stderr
    )


class Listed:
    """Accounts by their parents, for layouts that the real cluster's test does not have."""

    def __init__(self, parents):
        self.parents = lambda: parents

    def key(self, account, setting):
        return Key(account, setting)

    def read(self, keys):
        return {}


def pushed(parents, **hours):
    projects = [ProjectShare(project=name, granted_hours={"CPU": amount}) for name, amount in hours.items()]
    projects[0].aliases.append("old")
    return {
        key.subject: int(share.value) for key, share in wanted_shares(Listed(parents), projects)[0].items()
    }


def test_shares_fit_slurms_whole_numbers():
    flat = dict.fromkeys("abc", "root")
    assert pushed(flat, a=0.5, b=1.5, c=0) == {"a": 5, "b": 15, "c": 0}
    assert pushed(flat, a=1e11, b=2e10, c=1) == {"a": 10**8, "b": 2 * 10**7, "c": 1}


def test_accounts_are_matched_by_name_alias_and_suffix():
    assert pushed({"old": "root", "old@cpu": "old", "old@misc": "old"}, New=7) == {"old": 7, "old@cpu": 7}
    assert pushed({"old": "root", "new": "root", "root": ""}, New=7, root=1) == {"new": 7}


def test_a_credit_lowers_its_projects_usage_but_not_below_nothing(embedded):
    def usage_after_credit(hours):
        credit = ("credit", "--site", "north", "--project", "astro", "--category", "CPU", "--hours", hours)
        embedded.run(*credit, "--on", "2026-06-29", "--reason", "goodwill")
        return {name: row["decayed_hours"] for name, row in shares(embedded).items()}

    two_sites(embedded)
    halved = usage_after_credit(150)
    assert [halved[name] for name in ("astro", "astro/ann", "astro/bob")] == pytest.approx([150, 100, 50])
    assert min(usage_after_credit(5000).values()) == 0
