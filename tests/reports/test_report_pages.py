"""The pages on usage, clusters, efficiency, shares, invoices and the year give the commands' figures."""

import io
from random import Random
from urllib.parse import parse_qsl, urlsplit

import pytest
from openpyxl import load_workbook

from tests.centre import at, job, set_clock, site
from tests.reports.busy_centre import LONG, NOW, PROJECTS, command_of, downloaded, fill, number
from tests.web import stories
from tests.web.portal import Portal, text_of

VIEWS = (
    "",
    "top=all&measure=cost&figure=cost_NZD",
    "by=group&then=month&measure=users&top=5&from=2026-09-01",
    "by=week&measure=utilisation&compare=1",
    "by=label.funder&measure=charge&state=FAILED&compare=1",
    "by=user&then=partition&measure=efficiency&figure=failed_runs&group=g1&group=stars&top=5",
    "by=day&measure=wait&label=funder=(none)",
)


def same(page_rows, command_rows):
    """Every column that both have is equal, row by row, and they have a key and two figures in common."""
    assert len(page_rows) == len(command_rows) > 0
    for ours, theirs in zip(page_rows, command_rows, strict=True):
        theirs |= {
            f"{kind}_hours": theirs[f"{kind}_seconds"] / 3600
            for kind in ("cpu", "gpu")
            if f"{kind}_seconds" in theirs
        }
        names = ours.keys() & theirs.keys()
        assert len(names) > 2
        expected = {name: None if theirs[name] == "" else theirs[name] for name in names}
        assert {name: ours[name] for name in names} == pytest.approx(expected, abs=1e-5)


def row_links(page, label):
    rows = page.html.find(role="region", attrs={"aria-label": label}).select("tbody tr")
    return {text_of(row.td): [anchor["href"] for anchor in row("a")] for row in rows}


def check_usage(centre, operator):
    for view in VIEWS:
        same(
            downloaded(operator, f"/usage?{view}"), centre.rows(*command_of(operator.open(f"/usage?{view}")))
        )
    newest = downloaded(operator, "/usage?by=day")[-1]
    assert (newest["day"], newest["cpu_hours"]) == ("2026-11-11", 7)

    everything = operator.open("/usage?top=all&from=2026-09-01")
    bars, [whole] = everything.table("CPU hours"), centre.rows("usage")
    assert (len(bars), bars[-1]["Project"]) == (13, "(others)")
    assert LONG in text_of(everything.html.select_one(".ranking"))
    assert sum(number(bar["CPU hours"]) for bar in bars) == whole["cpu_seconds"] / 3600
    assert number(everything.tile("Runs")) == whole["runs"] == 241
    stacked = operator.open("/usage?then=month&from=2026-09-01").table("CPU hours")
    assert (
        sum(number(text) for row in stacked for text in list(row.values())[1:]) == whole["cpu_seconds"] / 3600
    )


def check_drill_down(centre, operator):
    for view in ("by=label.funder&state=FAILED", "by=kind&then=group&top=5", "by=month&partition=long"):
        url = f"/usage?{view}&from=2026-09-01"
        rows = {next(iter(row.values())) or "(none)": row for row in downloaded(operator, url)}
        for name, links in row_links(operator.open(url), "Usage").items():
            if "(others)" not in rows[name].values():
                assert (
                    sum(part["cpu_hours"] for part in downloaded(operator, links[0]))
                    == rows[name]["cpu_hours"]
                )
                # A month also has the jobs that end after it, which count as runs of the next.
                ended = downloaded(operator, links[-1])
                last = dict(parse_qsl(urlsplit(links[-1]).query))["to"]
                assert sum(one["end"][:10] <= last for one in ended) == rows[name]["runs"], (view, name)


def check_cluster(centre, operator):
    period = ("--from", "2026-10-15", "--to", "2026-11-30")
    page = operator.open("/cluster?from=2026-10-15&to=2026-11-30")
    [whole] = centre.rows("usage", "--measure", "utilisation", *period)
    # The days include one of 25 hours. The silent probe's last hour and the days to come offer nothing.
    hours = (NOW - at("2026-10-15T00:00+02:00")) / 3600
    probed = centre.rows("usage", "--cluster", "alpha", "--cluster", "beta", *period)[0]["cpu_seconds"] / 3600
    assert whole["cpu_capacity_hours"] == 500 * hours - 100
    assert whole["cpu_utilisation_percent"] == pytest.approx(100 * probed / (500 * hours - 100))
    assert page.tile("CPU utilisation") == f"{whole['cpu_utilisation_percent']:.1f}%"
    assert number(page.tile("CPU hours")) == whole["cpu_seconds"] / 3600 > probed
    assert "size of kiwi/kea, north/old" in page.text
    assert "the load leaves out north/beta" in page.text
    clusters = downloaded(operator, "/cluster?from=2026-10-15&to=2026-11-30", "clusters.download")
    same(clusters, centre.rows("usage", "--by", "site,cluster", "--measure", "utilisation", *period))
    assert sum(row["cpu_hours_taken_of_those"] or 0 for row in clusters) == pytest.approx(probed, abs=0.02)
    weeks = centre.rows("usage", "--by", "week", "--measure", "utilisation", *period)
    charted = [row["CPUs"] for row in page.table("Utilisation")]
    assert charted == [*(f"{round(row['cpu_utilisation_percent'], 2):g}" for row in weeks), "", "", ""]
    assert "did you mean alpha" in operator.open("/cluster?cluster=alpah", status=400).text


def check_efficiency(centre, operator):
    for view in ("", "by=job&rank=failed", "by=project&rank=cost&site=north"):
        url = f"/efficiency?from=2026-09-01&{view}"
        rows = centre.rows(*command_of(operator.open(url)))
        same(
            downloaded(operator, url),
            [row | {"job": float(row["job"])} if "job" in row else row for row in rows],
        )
    first, users = operator.open("/efficiency?from=2026-09-01"), centre.rows("efficiency")
    shown = first.table("Waste") + operator.open(first.link("Next")).table("Waste")
    assert [row["User"] for row in shown] == [row["user"] for row in users]
    idle = sum(number(bar["Idle CPU hours"]) for bar in first.table("Idle CPU hours"))
    assert idle == sum(row["wasted_cpu_hours"] or 0 for row in users)


def check_fair_share(centre, operator):
    rows = centre.rows("fairshare")
    for level in ("project", "user"):
        expected = {(row[level], row["project"]): row for row in rows if row["level"] == level}
        listed = downloaded(operator, "/fairshare", f"{level}s.download")
        assert len(listed) == len(expected) > 50
        for row in listed:
            theirs = expected[row["name"], row.get("project", row["name"])]
            assert (row["usage"] / 100, row["classic"]) == pytest.approx(
                (theirs["usage"], theirs["classic"]), abs=1e-7
            )
    bars = operator.open("/fairshare").table("Share and recent usage")
    assert sum(number(bar["Recent usage"]) for bar in bars) == pytest.approx(100, abs=0.05)
    assert centre.rows("fairshare", "--cluster", "kea", "--project", "astro")[0]["decayed_hours"] == 7
    assert "Nothing that matches" in operator.open("/fairshare?project=p52&at=2026-02-01").text


def check_year(centre, operator):
    page, year = operator.open("/report?funder=ERC"), ("--from", "2026-01-01", "--to", "2026-12-31")
    measures = ("--measure", "users,wait,utilisation,efficiency", "--label", "funder=ERC")
    same(downloaded(operator, "/report?funder=ERC"), centre.rows("usage", "--by", "month", *year, *measures))
    assert number(page.tile("Active users")) == centre.rows("usage", *year, *measures)[0]["active_users"]
    centre.run("report", 2026, "--funder", "ERC", "--file", centre.folder / "year.html")
    ours = load_workbook(io.BytesIO(operator.client.get(page.link("Download the spreadsheet")).data))
    theirs = load_workbook(centre.folder / "year.xlsx")
    assert [list(sheet.values) for sheet in ours][1:] == [list(sheet.values) for sheet in theirs][1:]
    assert "Funder ERC" in operator.client.get(page.link("Download the document")).text


def check_invoices(centre, operator):
    centre.run("close", "2026-09", "--force")
    [refunded] = centre.rows("jobs", "--project", "astro", "--to", "2026-09-25", "--limit", 1)
    centre.run("refund", "--job", refunded["job_id"], "--reason", "a node failed")
    centre.run(
        "credit",
        "--project",
        "astro",
        "--amount",
        900,
        "--on",
        "2026-10-05",
        "--site",
        "north",
        "--reason",
        "sorry",
    )
    centre.run("close", "2026-10", "--force")
    for period in ("2026-10", "2026-Q4"):
        same(
            downloaded(operator, f"/invoices?period={period}"),
            [
                {name: row[name] for name in ("number", "customer", "net", "tax", "total", "currency")}
                for row in centre.rows("invoices", period)
            ],
        )
    lines = centre.rows("invoice", "2026-10")
    assert [
        (row["charged"], row["without_a_price"], row["amount_eur"])
        for row in downloaded(operator, "/invoices?period=2026-10&by=project")
    ] == [(row["charged_hours"], row["unpriced_hours"], row["amount"]) for row in lines]
    same(
        downloaded(operator, "/invoice.csv?name=astro&month=2026-10"),
        centre.rows("invoice", "2026-10", "--project", "astro", "--by", "project,user"),
    )

    [september], [october] = (
        centre.rows("invoices", month, "--project", "astro") for month in ("2026-09", "2026-10")
    )
    note = operator.open(operator.open("/invoices?period=2026-10&project=astro").link(october["number"]))
    assert (note.tile("State"), number(note.tile("Total"))) == ("credit note", october["total"])
    assert f"{october['unpriced_hours']['GPU']:,.2f} h of GPU" in note.text
    assert sum(number(line["Amount"] or "0") for line in note.table("Lines")) == pytest.approx(october["net"])
    assert operator.open(note.link(september["number"])).link(october["number"])
    draft = operator.open(operator.open("/invoices?project=astro").link("Draft"))
    assert draft.tile("State") == "draft"
    for page in (note, draft):
        assert operator.client.get(page.link("Download the PDF")).data.startswith(b"%PDF")


def check_member(centre, portal):
    bob, others = portal.visitor("user", "bob"), {*PROJECTS[1:], "u1", "g1", "ERC"}
    env = {"GRIDTALLY_TOKEN": portal.token("user", "bob")}
    page = bob.open("/usage?by=user")
    same(downloaded(bob, "/usage?by=user"), centre.rows(*command_of(page), env=env))
    assert [len(links) for _, links in sorted(row_links(page, "Usage").items())] == [1, 2], (
        "ann's jobs are hers"
    )
    assert {row["user"] for row in downloaded(bob, "/efficiency?by=job")} == {"bob"}
    for url in (
        "/usage?then=group",
        "/efficiency",
        "/fairshare",
        "/invoices",
        "/invoices?by=project,user",
        "/report",
    ):
        text = bob.open(url).text
        assert not others & {*text.split()}, url
        known, unknown = (
            bob.open(f"{url.partition('?')[0]}?project={name}", status=403).text for name in ("p7", "p777")
        )
        assert known.replace("p7", "p777") == unknown
    [theirs] = centre.rows("invoices", "2026-10", "--project", "p7")
    for more in ("", "&pdf=1"):
        bob.open(f"/invoice?period=2026-10&number={theirs['number']}{more}", status=404)
    bob.open("/invoice?period=2026-11&customer=p7&site=north&currency=EUR&addressee=p7", status=404)


def test_the_pages_agree_with_the_commands_and_show_a_member_nothing_of_others(centre):
    portal = Portal(fill(centre))
    operator = portal.visitor()
    for check in (
        check_usage,
        check_drill_down,
        check_cluster,
        check_efficiency,
        check_fair_share,
        check_year,
        check_invoices,
    ):
        check(centre, operator)
    check_member(centre, portal)


def test_books_of_an_older_file_open_on_their_last_days_and_an_empty_period_says_so(embedded):
    embedded.load(job(1, "2019-11-05T10:00", 2, 3), options=["--timezone", "UTC"])
    operator = Portal(embedded).visitor()
    for url in ("/cluster", "/usage", "/report"):
        assert operator.open(url).tile("CPU hours") == "6"
    assert operator.open("/cluster").tile("CPU utilisation") == "unknown"
    assert operator.open("/efficiency").table("Waste")[0]["Idle CPU hours"] == "unknown"
    assert operator.open("/invoices").table("Invoices")[0]["Without a price"] == "6.00 h of CPU"
    for url in ("/cluster?days=30", "/usage?days=30", "/usage?from=2020-01-01&to=2020-01-31"):
        assert "gridtally import" not in operator.open(url).text


def test_a_month_without_invoices_does_not_blame_the_filters(embedded):
    portal = Portal(stories.fill(embedded))
    assert "There is nothing to bill in 2026-01" in portal.visitor().open("/invoices?period=2026-01").text
    page = portal.visitor("user", "bob").open("/invoices?period=2026-01&project=astro")
    assert "Choose Project above to see their part" in page.text


def test_a_job_that_ran_across_a_move_is_behind_the_hours_of_both_groups(embedded):
    history = [{"to": "2026-02-10", "group": "stars"}]
    embedded.apply(
        site(groups={"stars": {}, "life": {}}, projects={"astro": {"group": "life", "history": history}})
    )
    embedded.load(job(1, "2026-02-10T22:00", 5), job(2, "2026-02-09", 1), job(3, "2026-02-12", 1))
    operator = Portal(embedded).visitor()
    links = row_links(operator.open("/usage?by=group"), "Usage")
    behind = {
        name: sorted(row["Job"] for row in operator.open(own[-1]).table("Jobs"))
        for name, own in links.items()
    }
    assert behind == {"stars": ["1", "2"], "life": ["1", "3"]}


def test_storage_lists_every_reading_and_gap_of_the_command(centre):
    set_clock(at("2026-03-30T12:00"))
    centre.apply(site(projects={"p1": {"members": ["bob"]}}))
    lines = [
        f"2026-03-{day:02},p{place},work,{place + day}"
        for place in range(25)
        for day in (1, 8, 15 + place % 12)
    ]
    centre.run("import", centre.write("\n".join(["date,project,filesystem,tib", *lines, ""]), ".csv"))
    portal, period = Portal(centre), ("--from", "2026-03-01", "--to", "2026-03-30")
    operator, stretches = portal.visitor(), centre.rows("storage", *period)
    for status, key in (("gap", "gaps"), ("read", "readings")):
        expected = sorted(
            (row for row in stretches if row["status"] == status), key=lambda row: row["to"], reverse=True
        )
        same(downloaded(operator, "/storage", f"{key}.download"), expected)
    page = operator.open("/storage")
    stored = sum(row["tib"] or 0 for row in stretches if row["to"] == "2026-03-30")
    assert (
        number(page.tile("TiB stored"))
        == stored
        == sum(map(number, list(page.table("Stored over time")[-1].values())[1:]))
    )
    own = portal.visitor("user", "bob").open("/storage")
    assert [(row["Project"], row["TiB"], row["Days without a reading"]) for row in own.table("Stored")] == [
        ("p1", "no reading", "9")
    ]


def test_any_text_in_a_url_gets_a_page_or_a_message(embedded):
    operator, chance = Portal(stories.fill(embedded)).visitor(), Random(2)
    odd = [
        "0",
        "9" * 30,
        "²",
        "\0",
        "`<b>",
        "(none)",
        ",",
        "1970-01-01",
        "9999-12-31",
        "2026-03",
        "1970-01",
        "2999-12",
    ]
    fitting = {
        "by": ["day", "category", "job", "label.x", "week,year", "project"],
        "then": ["category", "month", "owner"],
        "measure": ["charge", "energy", "carbon", "cost", "users", "utilisation", "wasted_cost"],
        "rank": ["cost", "gpu", "memory"],
        "compare": ["1"],
        "category": ["cpu"],
        **{
            name: ["1", "astro"]
            for name in ("from", "to", "top", "period", "year", "after", "number", "label", "at", "site")
        },
    }
    paths = ["/usage"] * 4 + [
        "/efficiency",
        "/cluster",
        "/storage",
        "/invoices",
        "/invoice",
        "/report",
        "/sharing",
    ]
    for path in [*paths, "/fairshare", "/campaigns"] * 4:
        names = chance.sample(sorted(fitting), 3)
        query = {
            name: chance.choice(odd if chance.random() < 0.3 or name in ("from", "to") else fitting[name])
            for name in names
        }
        response = operator.client.get(path, query_string=query)
        assert response.status_code in (200, 400, 404), (path, query)
        assert "<b>" not in response.text
