from random import Random

import pytest

from gridtally.reports.clusters import service as clusters
from gridtally_probe.wire.usage_pb2 import Heartbeat, Reject, Snapshot
from tests.centre import grant, job, set_clock, site
from tests.web.portal import Portal
from tests.web.stories import NOW, fill


def snapshot(time, allocated, cluster="alpha"):
    return Snapshot(
        site="north",
        cluster=cluster,
        time=time,
        groups=[{"account": "astro", "running_jobs": 2, "queued_jobs": 5, "running_cpus": allocated}],
        nodes=[
            {"partition": "cpu", "state": "busy", "nodes": 4, "cpus": 80, "allocated_cpus": allocated},
            {"partition": "cpu", "state": "down", "nodes": 1, "cpus": 20, "hosts": "n5"},
        ],
    )


def test_a_refund_is_shown_only_to_those_who_may_see_its_job(embedded):
    fill(embedded)
    embedded.run("refund", "--job", "5", "--job", "6", "--job", "11", "--reason", "a power cut")
    portal = Portal(embedded)

    def refunded(role, login):
        return [row["Job"] for row in portal.visitor(role, login).every_row("/project?name=astro", "Refunds")]

    assert (refunded("leader", "ann"), refunded("user", "bob"), refunded("user", "cy")) == (
        ["6", "5"],
        ["6"],
        [],
    )
    assert "power cut" not in portal.visitor("user", "cy").open("/project?name=astro").text


def test_every_page_shows_what_the_books_hold(centre):
    fill(centre)
    centre.run("refund", "--job", "2", "--reason", "a node failed")
    beat = Heartbeat(
        site="north", cluster="alpha", sent_time=NOW - 7200, interval_seconds=60, complete_until=NOW - 7500
    )
    centre.send(heartbeat=beat, snapshot=snapshot(NOW - 10_800, 10))
    centre.send(
        snapshot=snapshot(NOW - 7200, 40), rejects=[Reject(site="north", place="a.txt:3", reason="no start")]
    )
    portal = Portal(centre)
    operator = portal.visitor()

    overview = operator.open("/?days=30")
    assert (
        overview.table("CPU")[-6] | {"Day": "5 Mar", "astro": "10", "bio": "90"} == overview.table("CPU")[-6]
    )
    assert operator.open("/?by=site&days=91").table("CPU")[-2:] == [
        {"Week ending": "3 Mar", "north": "30"},
        {"Week ending": "10 Mar", "north": "161"},
    ]
    assert [(row["Project"], row["Spent"]) for row in overview.table("Nearest to exhaustion")] == [
        ("bio", "90.0%"),
        ("astro", "9.0%"),
    ]
    assert "bio reached 75%" in overview.text
    assert overview.table("Sources") == [
        {"Source": "north/alpha", "State": "silent", "Usage up to": "2 h 5 min ago"}
    ]
    assert "north/alpha is stale" in overview.text

    project = operator.open(operator.open("/projects").link("astro"))
    assert project.tile("CPU hours left") == "910.00"
    burn_down = {row.pop("Date"): list(row.values()) for row in project.table("CPU hours")}
    assert burn_down["2026-03-01"] == ["990", "", "995"]
    assert burn_down["2026-03-10"] == ["910", "910", "950"]
    assert burn_down["2026-09-16"] == ["", "", "0"]
    runs_out = centre.balance("2026-03-10")["exhaustion_date"]
    assert (
        f"40 h more spent than at an even pace. At the recent 9 h a day they run out on {runs_out}"
        in project.text
    )
    members = [(row["Login"], row["Role"], row["CPU hours"]) for row in project.table("Members")]
    assert members == [("ann", "leader", "50.00"), ("bob", "", "50.00"), ("cy", "", "0.00")]
    [invoice] = project.table("Invoices")
    assert (invoice["Charged"], invoice["Refunded"], invoice["Amount"]) == ("100.00", "10.00", "45.00 EUR")
    assert (
        "2026-03,astro,bob,CPU,50.0,0.0,10.0"
        in operator.client.get(project.html.select_one("a[href^='/invoice.csv']")["href"]).text
    )
    assert "a node failed" in project.text
    assert operator.open("/project?name=7").tile("CPU hours left") == "910.00"
    [refund] = project.table("Refunds")
    assert (refund["Job"], refund["Member"], refund["Hours"]) == ("2", "bob", "10.00 CPU")

    listed = operator.open("/jobs?project=astro&user=bob")
    assert "a node failed" in operator.open(listed.link("2")).text

    cluster = operator.open("/cluster")
    assert (cluster.tile("CPUs allocated"), cluster.tile("Queued jobs")) == ("40.0%", "5")
    assert [list(row.values()) for row in cluster.table("CPUs against capacity")] == [
        ["20:00", "10", "80", "100"],
        ["20:30", "", "", ""],
        ["21:00", "40", "80", "100"],
    ]
    assert list(cluster.table("Node health")[0].values()) == ["alpha cpu", "4", "0", "0", "1", "n5"]
    assert {"Day": "5 Mar", "CPUs": ""} in cluster.table("Utilisation")
    assert cluster.table("Utilisation")[-1] == {"Day": "10 Mar", "CPUs": "0.48"}
    assert [(row["Outcome"], row["Runs"]) for row in cluster.table("How jobs ended")] == [
        ("completed", "11"),
        ("failed", "1"),
    ]
    assert [row["Runs"] for row in cluster.table("Job sizes")][:4] == ["1", "0", "10", "1"]
    assert (cluster.tile("Mean wait"), cluster.tile("CPU efficiency")) == ("1 min", "unknown")

    operations = operator.open("/operations")
    assert (operations.tile("Pipeline lag"), operations.tile("Records set aside")) == ("0", "1")
    assert [row["Why"] for row in operations.table("Journal")] == ["a node failed", ""]


def test_empty_books_say_what_to_do_and_old_ones_open_on_their_last_charges(embedded):
    operator = Portal(embedded).visitor()
    advice = {
        "/": "import",
        "/projects": "grant",
        "/jobs": "import",
        "/cluster": "import",
        "/operations": "apply",
    }
    for url, command in advice.items():
        assert f"gridtally {command}" in operator.open(url).text
    embedded.load(job(1, "2019-11-05T10:00", 2), options=["--timezone", "UTC"])
    assert operator.open("/").table("CPU")[-1] == {"Day": "5 Nov", "astro": "2"}
    assert "no grant" in operator.open("/project?name=astro").text


def test_any_text_in_a_url_gets_a_page_or_a_message(embedded):
    operator, chance = Portal(fill(embedded)).visitor(), Random(6)
    names = [
        "days",
        "from",
        "to",
        "at",
        "by",
        "site",
        "project",
        "category",
        "sort",
        "page",
        "after",
        "entry",
    ]
    names += ["refunds.after", "download", "label", "month", "id", "name"]
    values = ["0", "-1", "2", "7320", "9" * 30, "²", "\0", "`<b>", "astro", "CPU", "[1e999,1]", "2026-03"]
    values += ["1970-01-01", "9999-12-31", "0001-01-01", "2026-02-30", "2026-03-01", "2026-09-16"]
    paths = [
        "/",
        "/projects",
        "/project",
        "/invoice.csv",
        "/jobs",
        "/jobs.csv",
        "/job",
        "/quote",
        "/cluster",
        "/operations",
    ]
    for _ in range(12):
        for path in paths:
            query = {"name": "astro", "days": "2"} | {
                name: chance.choice(values) for name in chance.sample(names, 3)
            }
            response = operator.client.get(path, query_string=query)
            assert response.status_code in (200, 400, 404), (path, query)
            assert "<b>" not in response.text
    assert "is a whole number from 1 to 7,320, not 'soon'" in operator.open("/?days=soon", status=400).text


@pytest.mark.parametrize("seed", range(3))
def test_the_nearest_to_exhaustion_are_those_that_all_balances_would_give(embedded, seed):
    chance, projects = Random(seed), [f"p{number}" for number in range(20)]
    set_clock(NOW, embedded.books)
    grants = [grant(name, chance.randrange(500, 900), project=name) for name in projects]
    # These pay for part of the usage and have ended, so a plain sum overstates what is spent.
    grants += [
        grant(f"{name}-old", 400, end="2026-02-15", project=name) for name in chance.sample(projects, 12)
    ]
    embedded.apply(site(grants=grants))
    embedded.load(
        *(
            job(n, "2026-02-01", 1, chance.randrange(401, 600), account=name)
            for n, name in enumerate(projects, 1)
        )
    )
    embedded.serve()
    balances = sorted(embedded.rows("balance"), key=lambda row: row["remaining_hours"] / row["granted_hours"])
    shown = Portal(embedded).visitor().open("/").table("Nearest to exhaustion")
    assert [row["Project"] for row in shown] == [row["project"] for row in balances[:6]]


def test_many_snapshots_shorten_the_window_and_the_latest_is_still_shown(embedded, monkeypatch):
    monkeypatch.setattr(clusters, "MAX_SNAPSHOTS", 24)
    set_clock(NOW, embedded.books)
    embedded.serve()
    for back in range(30):
        embedded.send(snapshot=snapshot(NOW - 1800 * back, 50 - back))
        embedded.send(snapshot=snapshot(NOW - 1800 * back - 60, 10, "beta"))
    operator = Portal(embedded).visitor()
    both = operator.open("/cluster")
    assert both.tile("CPUs allocated") == "30.0%"
    assert len(both.table("CPUs against capacity")) <= 12
    assert operator.open("/cluster?cluster=alpha").tile("CPUs allocated") == "50.0%"
