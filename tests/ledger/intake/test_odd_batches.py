"""Batches that no usual scheduler sends, or that arrive at a bad moment."""

import sqlite3
from contextlib import closing

import pytest

from gridtally.ledger import posting
from gridtally.ledger.intake.stages import take_in
from gridtally.ledger.scope import Scope
from gridtally_probe.errors import GridtallyError
from gridtally_probe.packing import pack, write_table
from gridtally_probe.wire.usage_pb2 import EVIDENCE_EPOCH, SCHEDULER_HTCONDOR, UsageBatch
from tests.centre import at, grant, site
from tests.ledger.records import record

START = at("2026-03-01T00:00")


def send(centre, *records):
    batch = UsageBatch(format_version=2)
    write_table(batch.table, list(map(pack, records)))
    return take_in(centre.books, batch)


def test_an_absurd_time_limit_holds_four_years_and_overflows_no_total(centre):
    running = {"finished": False, "state": "RUNNING", "time_limit_seconds": 2**47}

    assert send(centre, *(record(number, START, 60, **running) for number in range(1100))).accepted == 1100

    [series] = centre.books.store.series(Scope())
    assert list(series.held_millis) == [1100 * 4 * 366 * 86_400 * 1000]


@pytest.mark.parametrize("jobs_at_once", [1200, 300])
def test_jobs_that_would_overflow_the_totals_wait_until_others_are_voided(embedded, jobs_at_once):
    def vast(first):
        numbers = range(first, first + jobs_at_once)
        return [record(number, START + 3600, 80_000, cpus=10**8) for number in numbers]

    booked = 0
    with pytest.raises(GridtallyError, match="the books can add up"):  # noqa: PT012
        for first in range(0, 2400, jobs_at_once):
            booked += send(embedded, *vast(first)).accepted
    assert send(embedded, record("small", START + 86_400, 60)).accepted == 1
    assert embedded.rows("usage")[0]["cpu_seconds"] == booked * 80_000 * 10**8 + 60
    if booked:
        embedded.run("void", "--from", "2026-03-01T00:30", "--to", "2026-03-01T12:00", "--reason", "absurd")
        assert send(embedded, *vast(first)).accepted == jobs_at_once
    embedded.run("verify")


@pytest.mark.servers
@pytest.mark.parametrize("users", [1, 1200])
def test_jobs_that_would_overflow_the_totals_stop_no_worker(streaming, users):
    streaming.apply(site(grants=[grant("g", 100)]))
    vast = [record(n, START + 3600, 80_000, cpus=10**8, user=f"u{n % users}") for n in range(1200)]
    streaming.send(records=vast)
    streaming.send(records=[record("small", START + 86_400, 3600, account="bio")])

    assert streaming.rows("usage", "--project", "bio")[0]["cpu_seconds"] == 3600
    assert streaming.rows("balance", "--project", "astro", "--at", "2026-06-01")[0]["remaining_hours"] < -1e9
    streaming.run("verify", status=1)
    streaming.run("void", "--from", "2026-03-01T00:30", "--to", "2026-03-01T12:00", "--reason", "absurd")
    assert streaming.balance()["used_hours"] == 0
    streaming.run("verify")


def test_a_job_id_with_a_nul_is_set_aside_however_often_it_comes(embedded):
    for accepted in (1, 0):
        receipt = send(embedded, record("1\0x", START, 60), record(2, START, 60))
        assert (receipt.accepted, receipt.set_aside) == (accepted, 1)


def test_a_batch_that_an_erasure_overtakes_leaves_the_login_nowhere(embedded, monkeypatch):
    send(embedded, record(1, START, 60, user="zebedee"))
    price = posting._priced

    def price_and_erase(*arguments):
        priced = price(*arguments)
        embedded.run("person", "erase", "zebedee", "--reason", "asked")
        return priced

    monkeypatch.setattr(posting, "_priced", price_and_erase)
    send(embedded, record(2, START, 60, cpus=3, user="zebedee"))

    assert embedded.rows("usage")[0]["runs"] == 2
    with closing(sqlite3.connect(embedded.home / "books.sqlite")) as db:
        dump = "".join(db.iterdump())
    assert "zebedee" not in dump
    assert b"zebedee".hex().upper() not in dump


def test_a_job_whose_last_attempt_lies_inside_an_earlier_one_is_found_on_all_its_days(centre):
    """A user can edit such a start into a job's ad."""
    edited = record("1.0", START, 10 * 86_400, scheduler=SCHEDULER_HTCONDOR)
    edited.attempts[0].evidence = EVIDENCE_EPOCH
    edited.attempts.add(start_time=START + 100, end_time=START + 200, wall_seconds=100, allocated={"cpus": 1})
    centre.apply(site())
    send(centre, edited)

    centre.books.store.rebuild([("astro", START // 86_400 + 8)])

    assert centre.rows("usage")[0]["cpu_seconds"] == 10 * 86_400
    for order in ((), ("--sort=-charge",)):
        assert [row["job_id"] for row in centre.rows("jobs", "--from", "2026-03-08", *order)] == ["1.0"]
