"""An operator's month: grants, refunds, rate changes and alerts."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from gridtally.api.local import LocalClient
from gridtally.app.startup import open_service
from gridtally.ledger.context import Caller
from gridtally.ledger.pricing import repricing
from gridtally.ledger.scope import Scope
from gridtally_probe.wire import admin_pb2 as admin
from tests.centre import at, grant, job, set_clock, site
from tests.ledger.records import record

WHY = ("--reason", "a test")


def figures(row):
    return tuple(row[f"{name}_hours"] for name in ("granted", "used", "refunded", "remaining"))


def test_a_renewal_at_midnight_under_a_running_job(centre):
    grants = [grant("old", 100, "2025-01-01", "2025-12-31"), grant("new", 200)]
    centre.apply(site(timezone="Europe/Paris", grants=grants))

    centre.load(job(1, "2025-12-31T20:00+01:00", 5, 20, state="RUNNING"))
    assert figures(centre.balance("2025-12-31")) == (100, 80, 0, 20)
    assert figures(centre.balance("2026-01-01")) == (200, 20, 0, 180)

    centre.load(job(1, "2025-12-31T20:00+01:00", 10, 20))
    assert figures(centre.balance("2025-12-31")) == (100, 80, 0, 20)
    assert figures(centre.balance("2026-01-01")) == (200, 120, 0, 80)
    assert [(each["threshold"], each["date"]) for each in centre.rows("alerts")] == [(75, "2025-12-31")]


def test_an_overlapping_top_up_is_spent_in_order_and_rearms_alerts(centre):
    centre.apply(site(ceiling=125, grants=[grant("base", 100)]))
    first = job(1, "2026-02-01T00:00", 1, 95)
    centre.load(first)
    centre.load(first)
    assert centre.thresholds() == [75, 90]

    top_up = [
        "grant",
        "add",
        "--project",
        "astro",
        "--category",
        "cpu",
        "--hours",
        100,
        "--from",
        "2026-02-01",
    ]
    assert "100.00" in centre.run(*top_up, "--dry-run").stdout
    assert figures(centre.balance()) == (100, 95, 0, 5)
    centre.run(*top_up, "--to", "2026-06-30", *WHY)
    assert "No change" in centre.run(*top_up, "--to", "2026-06-30", *WHY).stdout
    assert figures(centre.balance()) == (200, 95, 0, 105)

    centre.load(job(2, "2026-03-01T00:00", 1, 60))
    assert centre.thresholds() == [75, 90, 75]
    # The top-up expires first, so it was spent first.
    assert [each["drawn_hours"] for each in centre.rows("grant", "list")] == [100, 55]
    assert figures(centre.balance("2026-07-01")) == (100, 55, 0, 45)

    centre.load(job(3, "2026-08-01T00:00", 1, 65))
    assert (centre.balance("2026-08-01")["status"], centre.balance("2026-08-01")["overdraft_hours"]) == (
        "overdrawn",
        20,
    )
    centre.load(job(4, "2026-08-02T00:00", 1, 6))
    assert centre.balance("2026-08-02")["status"] == "over ceiling"


def test_an_outage_refunded_twice_and_then_rated_anew(centre):
    centre.apply(site(grants=[grant("base", 100)]))
    centre.load(
        job(1, "2026-03-01T06:00", 4, 10, state="NODE_FAIL", hosts="n[2-3]"),
        job(2, "2026-03-01T06:00", 4, 5, state="NODE_FAIL", hosts="n7"),
        job(3, "2026-03-01T06:00", 4, 4, hosts="n2"),
        job(4, "2026-03-02T06:00", 1, 4, state="NODE_FAIL", hosts="n2"),
    )
    outage = ["refund", "--from", "2026-03-01T09:30", "--to", "2026-03-01T11:00", "--nodes", "n[1-2]"]
    outage += ["--state", "node_fail"]

    [effect] = centre.rows(*outage, "--dry-run")
    assert (effect["runs"], effect["refunded_hours"]) == (1, 40)
    assert figures(centre.balance()) == (100, 80, 0, 20)
    assert centre.rows(*outage, "--reason", "power cut") == [effect]
    assert centre.rows(*outage, "--reason", "the same, by a colleague") == []
    centre.run("refund", "--job", 2, "--percent", 25, *WHY)
    assert figures(centre.balance()) == (100, 80, 45, 65)
    assert (
        "80.00          4         45.00"
        in centre.run("-p", "astro", "--at", "2026-03-01", program="idracct").stdout
    )

    # The refund took the project back under 75%, and the dearer rate takes it over again.
    dearer = site(rules=[{"name": "dear", "charge": {"CPU": {"cpus": 2.2}}}])
    [effect] = centre.rows("apply", centre.write(str(dearer), ".yaml"), "--dry-run")
    assert (effect["runs"], effect["charged_hours"], effect["refunded_hours"]) == (4, 96, 54)
    assert figures(centre.balance()) == (100, 80, 45, 65)
    centre.apply(dearer)
    assert figures(centre.balance()) == (100, 176, 99, 23)
    assert centre.thresholds() == [75, 75]
    assert "100% = 88.00 h.cpu, by journal entry 2" in centre.run("explain", 1).stdout
    assert [each["kind"] for each in centre.rows("journal")] == ["site", "refund", "refund", "site"]
    centre.run("verify")


def test_a_dated_rate_and_a_renamed_project(centre):
    projects = {"astro": {"members": ["ann"]}}
    centre.apply(site(projects=projects, grants=[grant("base", 1000)]))
    centre.load(
        job(1, "2026-02-28T23:00", 2, 10), job(2, "2026-03-01T00:00", 1, 10), job(3, "2026-09-01T00:00", 1)
    )

    rules = [{"name": "new", "from": "2026-03-01", "charge": {"CPU": {"cpus": 3}}}, *site()["rules"]]
    centre.apply(site(projects=projects, rules=rules))
    assert [row["charges"]["CPU"] / 3600 for row in centre.rows("jobs")] == [3, 30, 20]
    assert [centre.rows("explain", number)[0]["policy_version"] for number in (1, 2)] == [1, 2]

    # From July on, "astro" is somebody else's name.
    renamed = {"cosmos": {"members": ["ann"], "aliases": [{"name": "astro", "to": "2026-06-30"}]}}
    centre.apply(site(projects=renamed, rules=rules))
    assert figures(centre.balance(project="cosmos")) == (1000, 50, 0, 950)
    assert (centre.balance()["used_hours"], centre.balance()["status"]) == (3, "unknown project")

    centre.run("move", "--job", 3, "--to-project", "cosmos", *WHY)
    centre.load(job(3, "2026-09-01T00:00", 2))
    assert [(row["project"], row["used_hours"]) for row in centre.rows("balance", "--at", "2026-06-01")] == [
        ("cosmos", 56)
    ]


def test_a_dry_run_of_the_registry_shows_the_hours_that_would_move(embedded):
    embedded.load(job(1, "2026-03-01T00:00", 1, 10))
    aliases = embedded.write("project,alias\ncosmos,astro\n", ".csv")

    effects = embedded.rows("registry", "import", aliases, "--dry-run")

    assert {each["project"]: each["charged_hours"] for each in effects} == {"astro": -10, "cosmos": 10}
    assert embedded.balance()["used_hours"] == 10


def test_two_operators_at_the_same_moment_book_a_refund_once(centre):
    centre.apply(site())
    centre.load(job(1, "2026-03-01T00:00", 1, 10))
    both_have_validated = Barrier(2, timeout=60)

    def refund(name):
        service = open_service(centre.home, centre.settings)
        put, waited = service.books.store.put, []

        def put_together(kind, docs):
            if kind == "journal" and not waited:
                waited.append(both_have_validated.wait())
            return put(kind, docs)

        service.books.store.put = put_together
        request = admin.RefundJobsRequest(decision={"reason": name}, jobs={"job_ids": ["1"]})
        return LocalClient(service, Caller(name, "operator")).call(request, admin.RefundJobsResponse).outcome

    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(refund, ["one", "other"]))

    assert sorted(each.journal_number for each in outcomes) == [0, 2]
    assert figures(centre.balance()) == (0, 10, 10, 0)


def test_grants_are_spent_by_priority_then_expiry_then_age_and_only_at_their_sites(embedded):
    embedded.apply(site(site="south"))
    grants = [grant("older", 10), grant("younger", 10), grant("short", 10, end="2026-06-30")]
    grants += [grant("first", 10, priority=1), grant("elsewhere", 10, priority=2, sites=["south"])]
    embedded.apply(site(grants=grants))

    embedded.load(job(1, "2026-03-01T00:00", 1, 33), options=["--site", "north"])
    embedded.load(
        job(2, "2026-03-01T00:00", 1, 4), job(3, "2025-03-01T00:00", 1, 7), options=["--site", "south"]
    )

    drawn = {each["id"]: each["drawn_hours"] for each in embedded.rows("grant", "list")}
    assert drawn == {"elsewhere": 4, "first": 10, "short": 10, "older": 10, "younger": 3}
    before = embedded.balance("2025-06-01")
    assert (figures(before), before["status"]) == ((0, 7, 0, -7), "no grant")
    embedded.apply(site())
    assert len(embedded.rows("grant", "list")) == 5


def test_transfers_and_carry_over_move_only_unused_hours(embedded):
    embedded.apply(site(grants=[grant("base", 100, "2025-01-01", "2025-12-31")]))
    embedded.load(job(1, "2025-03-01T00:00", 1, 30))
    transfer = ["grant", "transfer", "base", "--to-project", "bio", *WHY, "--hours"]

    assert "70.00 h left" in embedded.run(*transfer, 71, status=1).stderr
    for _ in range(2):
        embedded.run(*transfer, 20)
        embedded.run("grant", "carry-over", "base", "--from", "2026-01-01", "--to", "2026-06-30", *WHY)

    assert figures(embedded.balance("2025-06-01")) == (30, 30, 0, 0)
    assert figures(embedded.balance("2025-06-01", "bio")) == (20, 0, 0, 20)
    assert figures(embedded.balance("2026-06-01")) == (50, 0, 0, 50)
    assert embedded.thresholds() == []
    assert "transferred out" in embedded.apply(site(grants=[grant("base", 60)]), status=1).stderr


@pytest.mark.parametrize(
    ("dates", "march"),
    [([], {"astro": 50, "bio": 20}), (["--from", "2025-04-01"], {"astro": 70})],
)
def test_transferred_hours_are_on_one_statement_at_a_time(centre, dates, march):
    def closing(last):
        rows = centre.rows("statement", "--from", "2025-01-01", "--to", last)
        return {row["project"]: row["closing_hours"] for row in rows}

    centre.apply(site(grants=[grant("base", 100, "2025-01-01", "2025-12-31")]))
    centre.load(job(1, "2025-03-01T00:00", 1, 30))

    centre.run("grant", "transfer", "base", "--to-project", "bio", "--hours", 20, *dates, *WHY)

    assert closing("2025-03-31") == march
    assert closing("2025-04-30") == {"astro": 50, "bio": 20}


def test_a_correction_of_a_grant_keeps_what_it_does_not_name(embedded):
    embedded.apply(site(projects={"astro": {"number": "77"}, "bio": {}}))
    add = ["grant", "add", "--id", "x", "--project", "astro", "--category", "CPU", *WHY]
    embedded.run(
        *add,
        "--hours",
        100,
        "--from",
        "2026-01-01",
        "--to",
        "2026-06-30",
        "--priority",
        3,
        "--sites",
        "north",
    )
    embedded.load(job(1, "2026-03-01T00:00", 1, 80))
    [before] = embedded.rows("grant", "list")

    embedded.run(*add, "--hours", 120)

    assert embedded.rows("grant", "list") == [before | {"granted_hours": 120, "remaining_hours": 40}]
    assert embedded.rows("usage", "--project", 77, "--category", "cpu")[0]["charged_seconds"] == 80 * 3600
    assert embedded.rows("invoice", "2026-03", "--category", "cpu")[0]["charged_hours"] == 80
    assert (
        "another grant"
        in embedded.run("grant", "transfer", "x", "--to-project", "bio", "--id", "x", *WHY, status=1).stderr
    )
    for empty in (["--nodes", ""], ["--state", ""]):
        embedded.run("refund", "--from", "2026-01-01", "--to", "2026-12-31", *empty, *WHY, status=2)


def test_an_id_that_means_several_jobs_is_refused_but_a_requeued_job_is_one(embedded):
    start = at("2026-03-01T00:00")
    embedded.load(
        job(7, start, 1, state="REQUEUED"),
        job(7, start + 3660, 1),
        job(8, start, 1),
        job(8, start + 1234, 2, cluster="beta"),
    )

    assert embedded.rows("refund", "--job", 7, *WHY)[0]["runs"] == 2
    refusal = embedded.run("refund", "--job", 8, *WHY, status=1).stderr
    assert f"local/beta/8/{start + 1174}" in refusal
    assert embedded.rows("refund", "--job", f"local/beta/8/{start + 1174}", *WHY)[0]["refunded_hours"] == 2
    assert "no job 9" in embedded.run("refund", "--job", 9, *WHY, status=1).stderr
    assert "at most 100%" in embedded.run("refund", "--job", 7, "--percent", 101, *WHY, status=2).stderr
    embedded.run("refund", "--job", 7, status=2)


def test_a_running_job_that_shrinks_and_grows_raises_one_alert(embedded):
    embedded.apply(site(grants=[grant("base", 100)]))
    embedded.load(job(1, "2026-03-01T00:00", 8, 10, state="RUNNING"))
    embedded.load(job(1, "2026-03-01T00:00", 7, 10))
    embedded.load(job(2, "2026-03-05T00:00", 1, 10))

    assert embedded.thresholds() == [75]


def test_burn_rate_forecast_under_use_and_expiry(embedded):
    set_clock(at("2026-07-30T12:00"))
    grants = [
        grant("a", 500),
        grant("b", 1000, project="bio"),
        grant("c", 50, end="2026-08-15", project="chem"),
    ]
    embedded.apply(
        site(grants=grants, alerts={"forecast_days": 30, "expiry_days": 20, "under_use": {"below": 5}})
    )
    embedded.load(job(1, "2026-07-10T00:00", 1, 300), job(2, "2026-02-01T00:00", 1, 10, account="chem"))

    row = embedded.balance("2026-07-30")
    assert (row["burn_hours_per_day"], row["exhaustion_date"]) == (10, "2026-08-19")
    for _ in range(2):
        embedded.run("sweep")
    raised = [(each["project"], each["kind"]) for each in embedded.rows("alerts")]
    assert raised == [("astro", "forecast"), ("bio", "under-use"), ("chem", "expiry")]


def test_a_rerating_that_is_cut_short_goes_on_while_records_arrive(embedded, monkeypatch):
    embedded.apply(site())
    embedded.load(*(job(number, "2026-03-01T00:00", 1) for number in range(30)))
    monkeypatch.setattr(repricing, "PAGE", 10)
    update, pages = repricing.posting.update, []

    def dies_on_the_second_page(books, reports):
        pages.append(reports)
        if len(pages) == 2:
            raise SystemError
        return update(books, reports)

    with monkeypatch.context() as patch:
        patch.setattr(repricing.posting, "update", dies_on_the_second_page)
        with pytest.raises(SystemError):
            embedded.apply(site(rules=[{"name": "dear", "charge": {"CPU": {"cpus": 2}}}]))
    embedded.send(records=[record(30, at("2026-03-01T00:00"), 3600)])
    assert embedded.books.store.totals(Scope(), [])[()].charged_millis == (10 * 2 + 20 + 2) * 3_600_000

    embedded.run("sweep")
    assert embedded.balance()["used_hours"] == 62
    assert embedded.run("balance").stderr == ""
