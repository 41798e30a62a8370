"""Verifying and sweeping repair wrong totals, and leave right ones alone."""

import itertools
import sqlite3
from contextlib import closing

import pytest
from opensearchpy import OpenSearch

from gridtally.ledger.intake import stages
from gridtally.operations.monitoring.gauges import gauges
from gridtally.operations.verification.service import sweep
from gridtally.operations.verification.tasks import tasks
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.centre import at, grant, job, site
from tests.ledger.records import record

START = at("2026-03-10T08:00")


def take_in(books, *records):
    stages.take_in(books, UsageBatch(format_version=1, records=records))


def damage(centre, *, everything):
    if opensearch := centre.settings.opensearch:
        client, prefix = OpenSearch(opensearch.url, timeout=120), opensearch.prefix
        if everything:
            client.indices.delete(index=f"{prefix}-totals,{prefix}-daily,{prefix}-balances")
        else:
            client.update_by_query(
                index=f"{prefix}-daily", body={"script": "ctx._source.charged_millis += 1"}, refresh=True
            )
        return
    with closing(sqlite3.connect(centre.home / "books.sqlite")) as db:
        wrong = "UPDATE totals SET charged_millis = charged_millis + 1"
        db.executescript("DELETE FROM totals; DELETE FROM spending" if everything else wrong)


def test_verify_names_wrong_totals_and_rebuilds_them_from_the_runs(centre):
    centre.apply(site(grants=[grant("g", 60)], alerts={"expiry_days": 0}))
    centre.load(job(1, START, 50), job(2, "2024-01-05T00:00", 1, account="bio"))
    before = centre.everything(), centre.balance(), centre.rows("alerts")

    damage(centre, everything=False)
    found = centre.rows("verify", status=1)
    assert len(found) == 4
    assert found[-1] == {
        "project": "bio",
        "date": "2024-01-05",
        "detail": "total of ann in CPU at north: charged_millis is 3600001, the runs give 3600000",
    }
    for _ in range(3):
        centre.run("sweep")
    centre.run("verify")

    damage(centre, everything=True)
    centre.run("verify", status=1)
    centre.run("verify", "--repair")
    assert (centre.everything(), centre.balance(), centre.rows("alerts")) == before


def test_a_sweep_does_not_take_arriving_jobs_for_wrong_totals(embedded, monkeypatch):
    store, numbers = embedded.books.store, itertools.count(2)
    embedded.load(job(1, START, 1))
    totals = store.totals

    def after_one_more_job(scope, by):
        take_in(embedded.books, record(next(numbers), START, 3600))
        return totals(scope, by)

    def mended():
        """In this month's window, and then in all before it."""
        return sweep(embedded.books) + sweep(embedded.books)

    with monkeypatch.context() as patch:
        patch.setattr(store, "totals", after_one_more_job)
        assert mended() == []
        # A total that is really wrong is mended all the same.
        damage(embedded, everything=False)
        mended()
    embedded.run("verify")

    damage(embedded, everything=False)
    assert mended()


def test_a_sweep_waits_for_a_backfill_but_not_for_ever(embedded, monkeypatch):
    embedded.load(job(1, START, 1))
    damage(embedded, everything=False)
    [task] = [each for each in tasks(embedded.service) if each.name == "sweep"]
    monkeypatch.setattr(gauges, "lag", {"usage": 500})

    task.work()
    embedded.run("verify", status=1)

    monkeypatch.setattr("gridtally.operations.monitoring.service.LATEST_SECONDS", 0)
    task.work()
    embedded.run("verify")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE monthly_totals SET runs = runs + 1",
        "DELETE FROM monthly_totals",
        "UPDATE monthly_totals SET user = 'erased'",
        "UPDATE centre_totals SET cpu_seconds = 7",
        "DELETE FROM centre_totals",
        "UPDATE project_totals SET cpu_seconds = 7",
        "DELETE FROM bounds",
        "UPDATE bounds SET max_charge = 0",
    ],
    ids=lambda statement: statement[:32],
)
def test_verify_finds_and_mends_what_only_quick_reports_read(embedded, statement):
    def reports():
        cuts = (["--by", "user,month"], ["--by", "week"], ["--by", "project,week"])
        return [embedded.rows("usage", *cut) for cut in cuts], embedded.rows("jobs", "--sort=-charge")

    embedded.apply(site())
    embedded.load(job(1, START, 50), job(2, "2025-12-30T00:00", 90, account="bio"))
    before = reports()
    with closing(sqlite3.connect(embedded.home / "books.sqlite")) as db:
        db.executescript(statement)

    embedded.run("verify", status=1)
    embedded.run("verify", "--repair")
    embedded.run("verify")
    assert reports() == before
