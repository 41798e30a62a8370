"""A month's invoice, its close, and what comes after."""

import csv
import io
import random
import threading
from collections import Counter
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

import pytest

from gridtally.app.startup import open_books, open_service
from gridtally.bank.invoices.rules.lines import lines_of
from gridtally.bank.invoices.rules.periods import closed_months, parse_period
from gridtally.bank.invoices.service.closing import close_month
from gridtally.ledger.context import Caller
from gridtally.ledger.journal.entries import read_entry
from gridtally.ledger.scope import Scope
from gridtally.settings.servers import KafkaSettings
from gridtally.values.days import day_text
from gridtally_probe.wire.invoices_pb2 import CloseMonthRequest
from gridtally_probe.wire.usage_pb2 import Heartbeat, Reject, UsageBatch
from tests.centre import at, job, set_clock, site
from tests.ledger.records import record
from tests.settings import Settings

OPERATOR = Caller("olga", "operator")


def priced(*prices, currency="EUR", weight=1, **keys):
    return site(
        currency=currency,
        categories={"CPU": {"unit": "h.cpu", "prices": list(prices)}},
        rules=[{"name": "all", "charge": {"CPU": {"cpus": weight}}}],
        **keys,
    )


def figures(centre, month, *options, key="project"):
    names = ("charged_hours", "adjustment_hours", "refunded_hours", "amount")
    return {row[key]: tuple(row[name] for name in names) for row in centre.rows("invoice", month, *options)}


def test_a_closed_invoice_never_changes_and_what_follows_is_an_adjustment(centre):
    prices = ({"per_hour": 2, "to": "2026-01-31"}, {"per_hour": 3, "from": "2026-02-01"})
    centre.apply(priced(*prices, projects={"astro": {"group": "sky"}}))
    # Job 2 runs for six weeks, and is still running when January is closed.
    centre.load(job(1, "2026-01-05T00:00", 10), job(2, "2026-01-11T00:00", 22 * 24, state="RUNNING"))
    assert figures(centre, "2026-01") == {"astro": (514, 0, 0, 1028)}
    assert "Dry run" in centre.run("close", "2026-01", "--dry-run").stdout
    assert centre.rows("invoice", "2026-01")[0]["status"] == "open"
    january = centre.rows("close", "2026-01")
    assert [(row["status"], row["charged_hours"]) for row in january] == [("closed", 514)]
    assert "closed already" in centre.run("close", "2026-01").stdout
    page = centre.run("invoice", "2026-01", "-o", "html").stdout

    centre.load(job(2, "2026-01-11T00:00", 42 * 24), job(3, "2026-01-20T00:00", 6, user="bob"))
    centre.run("refund", "--job", 1, "--reason", "node failure")
    assert figures(centre, "2026-02") == {"astro": (504, 6, 10, 504 * 3 + (6 - 10) * 2)}
    assert centre.rows("invoice", "2026-02")[0]["adjustments"] == {"2026-01": 6}
    assert figures(centre, "2026-03") == {}
    centre.run("close", "2026-02", "--idle", "north/alpha")

    # The rate doubles for all of history. The file drops the old prices, which closed months keep.
    dearer = priced({"per_hour": 50, "from": "2026-03-01"}, weight=2, projects={"astro": {"group": "sky"}})
    centre.apply(dearer)
    assert figures(centre, "2026-03", "--by", "origin", key="origin") == {
        "2026-01": (0, 520, 10, 1020),
        "2026-02": (0, 504, 0, 1512),
    }
    centre.run("close", "2026-03", "--idle", "north/alpha")

    centre.apply(dearer | {"projects": {"cosmo": {"group": "deep", "aliases": [{"name": "astro"}]}}})
    assert figures(centre, "2026-04") == {"astro": (0, -2048, -20, -5064), "cosmo": (0, 2048, 20, 5064)}
    assert figures(centre, "2026-04", "--by", "group", key="group").keys() == {"sky", "deep"}
    assert centre.rows("invoice", "2026-01") == january
    assert centre.run("invoice", "2026-01", "-o", "html").stdout == page


def test_operators_who_close_at_the_same_moment_book_each_hour_once(centre):
    centre.apply(site())
    centre.load(job(1, "2026-01-05T00:00", 10))
    centre.run("close", "2026-01", "--idle", "north/alpha")
    centre.load(job(2, "2026-01-06T00:00", 4), job(3, "2026-02-06T00:00", 1))
    months = ["2026-02", "2026-02", "2026-03"]
    together, booked = threading.Barrier(len(months)), []

    def close(month):
        # Each has drawn up an invoice before any of them books one.
        first = [together.wait]
        store = centre.books.store

        class Meeting:
            def __getattr__(self, name):
                return getattr(store, name)

            def put(self, kind, docs):
                if kind == "journal" and first:
                    first.pop()(120)
                return store.put(kind, docs)

        call = replace(centre.service.context_for(OPERATOR), books=open_books(Meeting()), backlog=int)
        booked.append(
            close_month(
                call, CloseMonthRequest(month=month, idle_clusters=["north/alpha"])
            ).outcome.journal_number
        )

    threads = [threading.Thread(target=close, args=[month]) for month in months]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(booked) == [0, 3, 4]
    assert figures(centre, "2026-02") == {"astro": (1, 4, 0, None)}
    assert figures(centre, "2026-03") == figures(centre, "2026-04") == {}


@pytest.mark.parametrize("seed", range(3))
def test_a_projects_invoices_add_up_to_its_charges(embedded, seed):
    chance = random.Random(seed)
    months, projects = [f"2026-0{number}" for number in range(1, 6)], ["astro", "bio", "chem"]
    rates = ({"per_hour": "0.013"}, {"per_hour": "0.37", "from": "2026-02-11"})
    known = {name: {} for name in projects}
    embedded.apply(priced(*rates, timezone="Asia/Tokyo", projects=known))
    frozen, standing, jobs = {}, [], 0
    for month in chance.sample(months, 4):
        rows = [
            job(
                jobs := jobs + 1,
                at("2026-01-01T00:00") + chance.randrange(100 * 86_400),
                chance.uniform(0, 900),
                chance.randint(1, 9),
                account=chance.choice(projects),
                user=chance.choice(["ann", "bob", "cy"]),
            )
            for _ in range(8)
        ]
        embedded.load(*rows)
        standing += range(jobs - 7, jobs + 1)
        one, two, three = chance.sample(standing, 3)
        standing.remove(three)
        embedded.run("refund", "--job", one, "--percent", chance.randint(1, 100), "--reason", "r")
        embedded.run("move", "--job", two, "--to-project", chance.choice(projects), "--reason", "r")
        embedded.run("void", "--job", three, "--reason", "r")
        rates = (
            {"per_hour": f"0.0{chance.randint(1, 99)}"},
            {"per_hour": "0.37", "from": f"2026-02-{chance.randint(10, 20)}"},
        )
        embedded.apply(priced(*rates, weight=chance.randint(1, 5), timezone="Asia/Tokyo", projects=known))
        if frozen:
            embedded.run("correct-prices", "2026", "--reason", "r")
        frozen[month] = embedded.rows("close", month, "--idle", "north/alpha")
    assert {month: embedded.rows("invoice", month) for month in frozen} == frozen
    charged, refunded = Counter(), Counter()
    for month in [*months, "2026-06"]:
        rows = embedded.rows("invoice", month)
        for row in rows:
            charged[row["project"]] += row["charged_hours"] + row["adjustment_hours"]
            refunded[row["project"]] += row["refunded_hours"]
        assert embedded.rows("invoice", month, "--project", "bio") == [
            row for row in rows if row["project"] == "bio"
        ]
        by_user = embedded.rows("invoice", month, "--by", "user,origin")
        assert len({sum(Decimal(str(row["amount"])) for row in each) for each in (rows, by_user)}) == 1
    due, back = Counter(dict.fromkeys(projects, 0)), Counter(dict.fromkeys(projects, 0))
    for (project,), sums in embedded.books.store.totals(Scope(), ["project"]).items():
        due[project], back[project] = sums.charged_millis / 3.6e6, sums.refunded_millis / 3.6e6
    assert sum(back.values()) > 0
    for project in projects:
        assert (charged[project], refunded[project]) == pytest.approx((due[project], back[project]), abs=1e-4)
    # After all corrections, each month has cost what it would have with today's rules and prices.
    exact = Counter()
    for (project, day), sums in embedded.books.store.totals(Scope(), ["project", "day"]).items():
        price = Decimal(rates[day_text(day) >= rates[1]["from"]]["per_hour"])
        exact[project, day_text(day)[:7], price] += (sums.charged_millis - sums.refunded_millis) * price
    expected = {
        key: (amount / 3_600_000).quantize(Decimal("0.01"), ROUND_HALF_UP) for key, amount in exact.items()
    }
    billed = {
        (row["project"], row["origin"], Decimal(row["price"])): Decimal(str(row["amount"]))
        for row in embedded.rows("invoice", "2026", "--by", "project,origin,price")
    }
    assert {key: amount for key, amount in billed.items() if amount} == expected
    assert sum(Decimal(str(row["net"])) for row in embedded.rows("invoices", "2026")) == sum(
        expected.values()
    )


def test_prices_go_by_day_are_rounded_once_and_currencies_stay_apart(embedded):
    registry = {"groups": {"sky": {"experiment": "lhaaso"}}, "projects": {"astro": {"group": "sky"}}}
    embedded.apply(priced({"per_hour": "0.004", "from": "2026-01-10"}, **registry))
    embedded.apply(priced({"per_hour": "1.005"}, currency="CHF") | {"site": "south"})
    rows = [job(number, "2026-01-10T00:00", 1, user=f"u{number}") for number in range(10)]
    embedded.load(*rows, job(20, "2026-01-09T19:00", 5), options=["--site", "north"])
    [row] = embedded.rows("invoice", "2026-01", "--by", "experiment")
    assert (row["experiment"], row["amount"], row["currency"], row["unpriced_hours"]) == (
        "lhaaso",
        0.04,
        "EUR",
        5,
    )
    embedded.load(job(30, "2026-01-10T00:00", 1), options=["--site", "south"])
    [row] = embedded.rows("invoice", "2026-01")
    assert (row["charged_hours"], row["amount"], row["amounts"]) == (16, None, {"CHF": 1.01, "EUR": 0.04})
    split = figures(embedded, "2026-01", "--by", "project,currency", key="currency")
    assert split == {None: (5, 0, 0, None), "CHF": (1, 0, 0, 1.01), "EUR": (10, 0, 0, 0.04)}
    assert figures(embedded, "2026-01", "--site", "south", "--kind", "Slurm") == {"astro": (1, 0, 0, 1.01)}
    assert figures(embedded, "2026-01", "--kind", "vm") == figures(embedded, "2026-01", "--group", "x") == {}
    assert "add `currency` to --by" in embedded.run("invoice", "2026-01").stderr
    embedded.run("invoice", "2026-01", "--by", "colour", status=2)
    # What was billed without a price is refunded without one.
    embedded.run("close", "2026-01", "--force")
    embedded.apply(priced({"per_hour": 9, "to": "2026-01-09"}, **registry))
    embedded.run("refund", "--job", 20, "--reason", "r")
    assert figures(embedded, "2026-02") == {"astro": (0, 0, 5, None)}


def test_users_text_stays_text(embedded):
    embedded.apply(priced({"per_hour": 1}, title="<i>North</i>"))
    embedded.load(job(1, "2026-01-05T00:00", 2, user="=cmd()", account="<script>x</script>"))
    page = embedded.run("invoice", "2026-01", "--by", "project,user", "-o", "html").stdout
    assert "<script" not in page
    assert "<i>" not in page
    assert all(text in page for text in ("&lt;script&gt;", "2.00 EUR", "Draft"))
    [row] = csv.DictReader(
        io.StringIO(embedded.run("invoice", "2026-01", "--by", "user", "-o", "csv").stdout)
    )
    assert (row["user"], row["amount"], row["amounts_EUR"]) == ("'=cmd()", "2.0", "2.0")


def test_a_member_sees_only_their_projects(embedded):
    embedded.apply(site(projects={"astro": {"members": ["ann"]}, "bio": {"members": ["bob"]}}))
    embedded.load(job(1, "2026-01-05T00:00", 2), job(2, "2026-01-05T00:00", 3, user="bob", account="bio"))
    token = embedded.run("token", "create", "--role", "user", "--login", "ann").stdout.strip()
    embedded.serve()
    ann = {"GRIDTALLY_TOKEN": token}
    assert [row["project"] for row in embedded.rows("invoice", "2026-01", env=ann)] == ["astro"]
    embedded.run("invoice", "2026-01", "--project", "bio", env=ann, status=1)
    embedded.run("close", "2026-01", env=ann, status=1)


def test_a_login_can_be_replaced_in_a_closed_invoice(embedded):
    embedded.apply(priced({"per_hour": "0.004"}))
    embedded.load(*(job(n, "2026-01-05T00:00", 1, user=user) for n, user in enumerate(["ann", "bob", "cy"])))
    embedded.run("close", "2026-01", "--idle", "north/alpha")
    entry, closed = closed_months(embedded.books.policy())["2026-01"]
    stored = entry.model_copy(update={"change": closed.renamed("bob", "zed")}).model_dump_json(
        exclude_none=True
    )
    expected = [line._replace(user=line.user.replace("bob", "zed")) for line in lines_of(closed)]
    assert list(lines_of(read_entry(stored).change)) == expected != list(lines_of(closed))
    assert closed.renamed("nobody", "zed") == closed


def test_close_names_all_that_stands_against_it_and_force_is_recorded(embedded):
    embedded.apply(site())
    embedded.apply(site(site="west", timezone="Pacific/Honolulu"))
    embedded.load(*(job(n, "2026-01-05T00:00", 1) for n in range(9)), options=["--site", "north"])
    beat = {"site": "north", "cluster": "alpha", "sent_time": at("2026-02-01T00:30"), "interval_seconds": 60}
    embedded.send(
        heartbeat=Heartbeat(complete_until=at("2026-01-31T23:00"), **beat),
        rejects=[Reject(site="north", reason="garbled", content=b"?")],
    )
    set_clock(at("2026-02-01T09:59"), embedded.books)
    embedded.serve()
    refusal = embedded.run("close", "2026-01", status=1).stderr
    for words in (
        "has not ended in Pacific/Honolulu: wait until 2026-02-01 00:00 HST",
        "north/alpha is complete only until 2026-01-31 23:00 UTC",
        "`gridtally sources retire north/alpha`",
        "1 record is set aside",
    ):
        assert words in refusal
    embedded.run("close", "2026-01", "--dry-run", status=1)
    assert not closed_months(embedded.books.policy())

    embedded.run("close", "2026-01", "--force")
    assert "forced although 2026-01 has not ended" in embedded.rows("journal")[-1]["summary"]

    set_clock(at("2026-03-02T00:00"), embedded.books)
    embedded.run("sources", "retire", "north/alpha", "--reason", "switched off")
    embedded.run("rejects", "dismiss", "--all", "--reason", "noise")
    embedded.run("close", "2026-02")


def test_a_busy_pipeline_holds_up_a_close_only_if_it_is_stuck_or_carries_that_month(centre):
    centre.apply(site())

    def obstacles(drain):
        call = replace(centre.service.context_for(OPERATOR), backlog=lambda: 3, drain=drain)
        request = CloseMonthRequest(month="2026-01", decision={"dry_run": True})
        return [each.cause for each in close_month(call, request).obstacles]

    def amid_a_job_of(day):
        def drain(_):
            centre.service.submit(UsageBatch(format_version=1, records=[record(day, at(f"{day}T00:00"), 60)]))
            return centre.service.drain(120)

        return drain

    assert obstacles(amid_a_job_of("2026-02-03")) == []
    assert obstacles(amid_a_job_of("2026-01-30")) == ["usage of 2026-01 is still arriving"]
    assert obstacles(lambda _: False) == [
        "batches are on the way, and the workers have not caught up in 30 s"
    ]


@pytest.mark.servers
def test_a_pipeline_without_workers_does_not_drain(kafka, prefix, tmp_path):
    service = open_service(
        tmp_path, Settings().model_copy(update={"kafka": KafkaSettings(bootstrap=kafka, prefix=prefix)})
    )
    service.submit(UsageBatch(format_version=1))

    assert (service.backlog(), service.drain(0.3)) == (1, False)


@pytest.mark.parametrize(
    "text", ["2026-01", "2026-1", " 2026/01 ", "202601", "01.2026", "Jan 2026", "2026 JANUARY"]
)
def test_a_month_as_people_type_it(text):
    assert parse_period(text) == "2026-01"


@pytest.mark.parametrize("text", ["2026-Q1", "2026q1", "Q1 2026", " q1/2026"])
def test_a_quarter_as_people_type_it(text):
    assert parse_period(text) == "2026-Q1"


@pytest.mark.parametrize(
    "text", ["", "2026-Q5", "2026-13", "26-01", "2026-01-15", "9999-12", "1969-12", "2026-j"]
)
def test_what_is_no_month_is_wrong_usage(embedded, text):
    assert "write it as YYYY-MM" in embedded.run("invoice", text, status=2).stderr


def test_an_open_invoice_reads_only_the_closed_months_that_changed(centre, monkeypatch):
    centre.apply(priced({"per_hour": 1}, projects={"astro": {}, "bio": {}}))
    centre.load(*(job(month, f"2026-0{month}-05T00:00", 10) for month in (1, 2, 3, 4)))
    centre.run("close", "2026-Q1", "--force")
    centre.run("invoice", "2026-04")
    read, totals = set(), type(centre.books.store).totals

    def recording(store, scope, by):
        read.add(day_text(scope.first_day)[:7])
        return totals(store, scope, by)

    def months_read():
        read.clear()
        with monkeypatch.context() as patch:
            patch.setattr(type(centre.books.store), "totals", recording)
            return figures(centre, "2026-04"), read

    assert months_read() == ({"astro": (10, 0, 0, 10)}, {"2026-04"})
    centre.run("move", "--job", 2, "--to-project", "bio", "--reason", "r")
    moved = ({"astro": (10, -10, 0, 0), "bio": (0, 10, 0, 10)}, {"2026-02", "2026-04"})
    assert months_read() == moved
    # One project's invoice says nothing of the others.
    centre.run("invoice", "2026-04", "--project", "chem")
    assert months_read() == moved
