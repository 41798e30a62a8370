"""The pages' figures are those of the commands, on books that are larger than any page."""

from random import Random

import pytest

from gridtally.reports.overview import all_balances
from gridtally.reports.overview.tasks import tasks
from gridtally.web.formatting import percent
from gridtally_probe.wire.usage_pb2 import Heartbeat, Snapshot
from tests.centre import HEADER, at, grant, job, set_clock, site
from tests.web.portal import Portal
from tests.web.stories import NOW, fill

PROJECTS = [f"p{number:02}" for number in range(60)]


def figure(text):
    return float(text.split()[0].replace(",", ""))


def fill_large(centre):
    """Only the last project has GPU hours. The oldest jobs are the largest, and one probe is silent."""
    set_clock(NOW, centre.books)
    centre.serve()
    chance = Random(20)
    rules = [{"name": "gpu", "match": {"partition": "gpu"}, "charge": {"GPU": {"gpus": 1}}}, *site()["rules"]]
    projects = {name: {"members": ["ann", "bob"]} for name in ("p00", "p59", "unused")}
    projects["p00"]["leaders"] = ["ann"]
    grants = [grant(name, chance.randrange(500, 9000), project=name) for name in PROJECTS]
    grants.append(grant("gpus", 100, project="p59", category="GPU"))
    categories = {"CPU": {"unit": "h.cpu"}, "GPU": {"unit": "h.gpu"}}
    centre.apply(site(rules=rules, categories=categories, projects=projects, grants=grants))
    rows = [
        job(
            number,
            at("2026-02-01") + number * 9000,
            chance.randrange(1, 30),
            300 - number,
            account=PROJECTS[0 if number % 2 else number // 2 % 60],
            user=chance.choice(["ann", "bob", "cy"]),
            cluster=chance.choice(["alpha", "beta"]),
        )
        for number in range(1, 241)
    ]
    rows += [job(n, "2026-02-02", 2, gpus=3, partition="gpu", account="p59") for n in (301, 302)]
    centre.load(*rows)
    for cluster, time in (("alpha", NOW - 30), ("beta", NOW - 7200)):
        beat = Heartbeat(
            site="north", cluster=cluster, sent_time=time, interval_seconds=60, complete_until=time
        )
        groups = [
            {"account": "p00@cpu", "queued_jobs": 4, "running_jobs": 1},
            {"account": "p07", "queued_jobs": 99},
        ]
        nodes = [{"state": "busy", "nodes": 2, "cpus": 80, "allocated_cpus": 75}]
        centre.send(
            heartbeat=beat,
            snapshot=Snapshot(site="north", cluster=cluster, time=time, groups=groups, nodes=nodes),
        )
    return centre


def test_lists_of_jobs_and_balances_cover_all_that_the_commands_give(centre):
    portal = Portal(fill_large(centre))
    operator = portal.visitor()
    dearest = centre.rows("jobs", "--sort=-charge", "--limit", "1")[0]["job_id"]
    centre.run("refund", "--job", dearest, "--reason", "a node failed")

    expected = centre.rows("jobs", "--sort=-charge")
    by_hours = operator.open("/jobs").link("Hours")
    shown = operator.every_row(by_hours, "Jobs")
    assert [row["Job"] for row in shown] == [row["job_id"] for row in expected]
    assert (len(shown), shown[-1]["Job"], shown[-1]["Hours"]) == (242, dearest, "0.00 CPU")
    assert [figure(row["Hours"]) * 3600 for row in shown] == [
        sum(row["charges"].values()) - sum(row["refunds"].values()) for row in expected
    ]
    downloaded = operator.csv(operator.open(by_hours).link("CSV"))
    assert [row["key"] for row in downloaded] == [row["key"] for row in expected]
    assert [row["Job"] for row in operator.every_row("/jobs?category=GPU", "Jobs")] == ["302", "301"]
    for name, value in (
        ("to", "2026-02-15"),
        ("from", "2026-02-10"),
        ("project", "p00"),
        ("state", "COMPLETED"),
    ):
        jobs = centre.rows("jobs", f"--{name}", value)
        assert f"Rows 1 to 50 of {len(jobs)} " in operator.open(f"/jobs?{name}={value}").text
    of_leader = centre.rows("jobs", env={"GRIDTALLY_TOKEN": portal.token("leader", "ann")})
    assert f"Rows 1 to 50 of {len(of_leader)} " in portal.visitor("leader", "ann").open("/jobs").text

    def check_balances():
        rows = operator.every_row("/projects?sort=-remaining_hours", "Balances")
        balances = sorted(centre.rows("balance"), key=lambda row: -row["remaining_hours"])
        assert [(row["Project"], figure(row["Hours left"])) for row in rows if row["Category"]] == [
            (row["project"], row["remaining_hours"]) for row in balances
        ]
        assert [row["Project"] for row in rows if not row["Category"]] == ["unused"]

    check_balances()
    for number, day in ((400, "2026-03-10"), (401, "2026-01-10")):  # The remembered balances must follow.
        centre.load(job(number, day, 1, 77, account="p31"))
        check_balances()
    centre.run(
        *["grant", "add", "--project", "p32", "--category", "CPU", "--hours", "500", "--reason", "more"]
    )
    check_balances()
    [gpus] = operator.open("/projects?category=GPU").table("Balances")
    assert (gpus["Project"], gpus["Hours left"]) == ("p59", "88.00")
    assert operator.open("/projects?category=gpu").table("Balances") == [gpus]
    earlier = operator.every_row("/projects?at=2026-01-31&category=CPU", "Balances")
    assert {row["Project"]: figure(row["Hours left"]) for row in earlier} == {
        row["project"]: row["remaining_hours"]
        for row in centre.rows("balance", "--at", "2026-01-31", "--category", "CPU")
    }
    check_balances()
    assert len(operator.open("/projects?search=p5").table("Balances")) == 11

    project = operator.open("/project?name=p00")
    used = centre.rows("usage", "--project", "p00", "--by", "user,category")
    assert {row["Login"]: figure(row["CPU hours"]) * 3600 for row in project.table("Members")} == {
        row["user"]: row["charged_seconds"] for row in used
    }
    overview = operator.open("/?from=2026-01-01")
    [total] = centre.rows("usage", "--by", "category", "--category", "CPU")
    assert f"{total['charged_seconds'] / 3600:,.2f} h, 2026-01-01 to 2026-03-10" in overview.text
    months = overview.table("CPU")
    assert "55 others" in months[0]
    drawn = [figure(cell) for row in months for cell in list(row.values())[1:] if cell]
    assert sum(drawn) == pytest.approx(total["charged_seconds"] / 3600, abs=len(drawn) / 2)
    states = {f"{row['site']}/{row['cluster']}": row["state"] for row in centre.rows("sources")}
    assert states == {"north/alpha": "live", "north/beta": "silent"}
    assert {row["Source"]: row["State"] for row in operator.open("/operations").table("Sources")} == states
    assert all("north/beta is stale" in page.text for page in (overview, project, operator.open("/projects")))

    bob = portal.visitor("user", "bob")
    assert {row["Project"] for row in bob.open("/projects").table("Balances")} == {"p00", "p59", "unused"}
    waiting = {row["Project"]: row["What the books know"] for row in bob.open("/").table("Why jobs wait")}
    assert (
        "On alpha, 30 s ago, it had 4 jobs waiting and 1 running, and 5 of 80 CPUs were free"
        in waiting["p00"]
    )
    assert "beta" not in waiting["p00"]
    assert "CPU hours are used up" in waiting["p00"]
    assert "lowers its priority" in waiting["p00"]
    assert waiting["unused"] == "It has no valid grant."


def test_a_researcher_sees_what_they_can_run_and_what_they_wasted(embedded):
    fill(embedded)
    rows = [
        f"{job(n, '2026-03-09T01:00', 2, 5, user='bob')}|{used}"
        for n, used in ((21, "02:00:00"), (22, "09:00:00"))
    ]
    embedded.run("import", embedded.write("\n".join([f"{HEADER}|TotalCPU", *rows, ""]), ".sacct"))
    embedded.run("cap", "astro", "bob", "--hours", "100")
    portal = Portal(embedded)
    bob = portal.visitor("user", "bob")

    page = bob.open("/")
    [hours] = page.table("What you can run")
    assert (hours["Hours you can use"], hours["Your cap"]) == ("30.00", "70.00 of 100.00 used")
    assert figure(hours["Left in the project"]) == embedded.balance("2026-03-10")["remaining_hours"]
    [waste] = embedded.rows("efficiency", "--user", "bob")
    assert figure(page.tile("Idle CPU hours")) == waste["wasted_cpu_hours"] == 9
    assert [(row["Job"], row["CPUs used"]) for row in page.table("Your most wasteful jobs")] == [
        ("21", "20.0%"),
        ("22", "90.0%"),
    ]
    embedded.run("suspend", "astro", "--reason", "a late report")
    page = bob.open("/")
    assert page.table("What you can run")[0]["Hours you can use"] == "0.00"
    assert "The project is suspended" in page.text
    assert "not a member of any project" in portal.visitor("user", "newcomer").open("/").text


def test_an_administrator_is_not_told_that_they_can_run_on_their_groups_hours(embedded):
    projects = {"astro": {"group": "sky", "members": ["ann"]}, "bio": {"members": ["zed"]}}
    groups = {"sky": {"administrators": ["grace", "zed"]}}
    embedded.apply(site(groups=groups, projects=projects, grants=[grant("stars", 100, end="2099-12-31")]))
    embedded.load(job(1, "2026-03-01T10:00", 1, 7))
    portal = Portal(embedded)
    grace, zed = (portal.visitor("user", login) for login in ("grace", "zed"))
    assert [row["Project"] for row in zed.open("/").table("What you can run")] == ["bio"]
    assert [row["Project"] for row in grace.open("/").table("Nearest to exhaustion")] == ["astro"]
    assert "You see your own jobs" in grace.open("/jobs?project=astro").text


def test_members_are_told_nothing_false_of_storage_strangers_or_a_job_without_a_project(embedded):
    fill(embedded).run(
        "import", embedded.write("date,project,filesystem,tib\n2026-03-02,astro,work,5\n", ".csv")
    )
    portal = Portal(embedded)
    ann = portal.visitor("leader", "ann")
    assert [name for name in ann.open("/members?project=astro").table("Members")[0] if "used" in name] == [
        "CPU used"
    ]
    assert ann.open("/project?name=astro").html.find("td", class_="long", string="0.00 TiB-months")
    assert "no usage that you may see is recorded" in ann.open("/jobs?user=zed", status=400).text
    quote = portal.visitor("user", "newcomer").open("/quote?time=1h")
    assert quote.tile("CPU hours available afterwards") == "unknown"


def test_the_server_has_the_balances_ready_before_the_first_visitor(embedded, monkeypatch):
    operator = Portal(fill(embedded)).visitor()
    [task] = tasks(embedded.service)
    task.work()
    operator.open("/projects?at=2026-03-02")
    monkeypatch.delattr(all_balances, "_by_project")
    hours_left = {row["Project"]: row["Hours left"] for row in operator.open("/projects").table("Balances")}
    assert (hours_left["astro"], hours_left["bio"]) == ("900.00", "10.00")


def test_a_burn_down_goes_on_through_the_grants_to_come(embedded):
    fill(embedded)
    embedded.apply(site(grants=[grant("autumn", 5000, "2026-10-01", "2026-12-31")]), "--force")
    page = Portal(embedded).visitor().open("/project?name=astro")
    forecast = {row["Date"]: row["Forecast"] for row in page.table("CPU hours")}
    runs_out = embedded.balance("2026-03-10")["exhaustion_date"]
    assert [forecast[day] for day in (runs_out, "2026-10-01", "2026-12-31")] == ["0", "4,990", "4,080"]
    assert f"they run out on {runs_out}. More come on 2026-10-01." in page.text
    assert [(row["Grant"], row["State"]) for row in page.table("Grants")] == [
        ("autumn", "to come"),
        ("stars", "valid"),
    ]


def test_the_overview_has_the_newest_day_of_a_later_time_zone(embedded):
    fill(embedded)
    embedded.apply(site(site="east", timezone="Asia/Tokyo"))
    embedded.load(job(1, "2026-03-10T20:00", 1, 7), options=["--site", "east"])
    newest = Portal(embedded).visitor().open("/?by=site").table("CPU")[-1]
    assert (newest["Day"], newest["east"]) == ("11 Mar", "7")


def test_a_bad_filter_keeps_the_form_and_an_empty_page_says_why(embedded):
    operator = Portal(fill(embedded)).visitor()
    for url, field, words in (
        ("/?project=astor", "project", "did you mean astro?"),
        ("/projects?project=astor", "project", "did you mean astro?"),
        ("/jobs?cluster=alhpa&user=bob", "cluster", "did you mean alpha?"),
        ("/jobs?user=bobb", "user", "did you mean bob?"),
        ("/jobs?from=2026-03-09&to=2026-03-01", "to", "ends (2026-03-01) before it starts"),
    ):
        response = operator.client.get(url)
        page = operator.open(url, status=response.status_code)
        assert response.status_code in (400, 404)
        assert words in page.text
        marked = page.html.select_one("[aria-invalid]")
        assert f"{field}={marked['value']}" in url
    for url in ("/jobs?user=zed&project=astro", "/projects?category=GPU"):
        assert "Nothing matches these filters" in operator.open(url).text
    assert "import" not in operator.open("/?from=2020-01-01&to=2020-02-01").text

    def period(url):
        page = operator.open(url).html
        dates = [page.select_one(f"input[name={name}]")["value"] for name in ("from", "to")]
        return *dates, [link.text for link in page.select(".lengths [aria-current]")]

    assert period("/?days=91") == ("2025-12-10", "2026-03-10", ["13 weeks"])
    assert period("/?days=91&from=1.3.2026") == ("2026-03-01", "2026-03-10", [])


@pytest.mark.parametrize(
    ("part", "shown"),
    [
        (0, "0.0%"),
        (1, "<0.1%"),
        (999_400, "99.9%"),
        (999_600, ">99.9%"),
        (10**6, "100.0%"),
        (10**6 + 1, ">100%"),
    ],
)
def test_only_an_exact_share_shows_as_none_or_all(part, shown):
    assert percent(part, 10**6) == shown
