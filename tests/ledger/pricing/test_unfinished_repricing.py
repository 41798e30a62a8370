"""After a change of rate that was cut short, no report mixes old and new prices."""

import re

import pytest

from gridtally.api import routing
from gridtally.api.local import LocalClient
from gridtally.app.features import FEATURES
from gridtally.ledger.context import Caller
from gridtally.ledger.pricing import repricing
from gridtally.ledger.progress import read_cursor
from gridtally.reports.jobs.service.listing import list_jobs
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire import query_pb2 as query
from tests.centre import grant, job, site
from tests.web.portal import Portal

JOBS = 6


def rates(weight):
    return site(
        currency="EUR",
        categories={"CPU": {"unit": "h.cpu", "prices": [{"per_hour": 1}]}},
        rules=[{"name": "all", "charge": {"CPU": {"cpus": weight}}}],
        projects={"astro": {"members": ["ann"]}},
        grants=[grant("year", 1000)],
    )


@pytest.fixture
def cut_short(monkeypatch):
    """Applies a rate, and dies when two of the jobs have it."""
    monkeypatch.setattr(repricing, "PAGE", 2)

    def two_jobs_only(books):
        repricing.reprice(books, seconds=0)
        raise GridtallyError("killed")

    def apply(centre, weight):
        if not centre.books.policy().number:
            centre.apply(rates(1))
            centre.load(*(job(number, f"2026-01-0{number + 1}T00:00", 1) for number in range(JOBS)))
        with monkeypatch.context() as patch:
            patch.setattr("gridtally.ledger.journal.decisions.reprice", two_jobs_only)
            centre.apply(rates(weight), status=1)

    return apply


def test_each_report_finishes_the_repricing_first(centre, cut_short):
    def total(key, *command, **how):
        return sum(row[key] for row in centre.rows(*command, **how))

    reports = [
        lambda: total("amount", "invoice", "2026-01"),
        lambda: sum(row["charges"]["CPU"] for row in centre.rows("jobs")) / 3600,
        lambda: total("used_hours", "balance", "--at", "2026-06-01"),
        lambda: total("amount", "close", "2026-01", "--force"),
    ]
    for weight, report in enumerate(reports, 2):
        cut_short(centre, weight)
        assert report() == JOBS * weight


def test_a_member_needs_no_operator_to_get_an_answer(embedded, cut_short):
    cut_short(embedded, 2)
    token = embedded.run("token", "create", "--role", "user", "--login", "ann").stdout.strip()
    embedded.serve()
    assert embedded.rows("invoice", "2026-01", env={"GRIDTALLY_TOKEN": token})[0]["amount"] == JOBS * 2


def test_a_server_refuses_while_a_long_repricing_lasts_and_goes_on_with_all_else(
    centre, cut_short, monkeypatch
):
    centre.serve()
    cut_short(centre, 2)
    monkeypatch.setattr(repricing, "PATIENCE_SECONDS", -1)
    for program, *command in (
        ("gridtally", "statement"),
        ("gridtally", "explain", 0),
        ("gridtally", "export", "csv", "--month", "2026-01"),
        ("gridtally", "close", "2026-01", "--force"),
        ("gridtally", "grant", "transfer", "year", "--to-project", "bio", "--reason", "late"),
        ("idracct", "--project", "astro"),
    ):
        refusal = centre.run(*command, program=program, status=1)
        assert "still being priced again after journal entry 2" in refusal.stderr
    reader = Portal(centre).visitor("operator")
    assert "still being priced again" in reader.open("/jobs", status=503).text
    assert "under way" in reader.open("/operations").text
    for command in ("journal", "imports", "sources"):
        centre.run(command)
    centre.run("sweep")
    assert centre.balance()["used_hours"] == JOBS * 2


def test_a_command_on_its_own_books_works_for_as_long_as_it_takes(embedded, cut_short, monkeypatch):
    cut_short(embedded, 2)
    monkeypatch.setattr(repricing, "PATIENCE_SECONDS", 1e-4)
    assert embedded.balance()["used_hours"] == JOBS * 2


def test_an_entry_that_outdates_no_run_holds_up_no_report(embedded, monkeypatch):
    embedded.apply(rates(1))
    embedded.serve()
    monkeypatch.setattr(
        "gridtally.ledger.journal.decisions.reprice", lambda _: repricing.RerateResponse(done=True)
    )
    embedded.run("grant", "add", "--project", "astro", "--category", "CPU", "--hours", 5, "--from",
                 "2026-02-01", "--reason", "more")  # fmt: skip
    monkeypatch.setattr(repricing, "PATIENCE_SECONDS", -1)
    assert embedded.balance()["granted_hours"] == 1005
    assert read_cursor(embedded.books.store)[0].done == 1


def test_a_rate_that_changes_while_a_report_is_read_mixes_nothing(embedded, cut_short, monkeypatch):
    cut_short(embedded, 2)
    client = LocalClient(embedded.service, Caller("olga", "operator"))
    weights = [3]

    def list_jobs_amid_a_change(call, request):
        if weights:
            cut_short(embedded, weights.pop())
        return list_jobs(call, request)

    route_of = routing.route_of
    with monkeypatch.context() as patch:
        patch.setattr(
            routing,
            "route_of",
            lambda features, method: (
                route_of(features, method)._replace(answer=list_jobs_amid_a_change)
                if method.name == "ListJobs"
                else route_of(features, method)
            ),
        )
        first = client.call(query.ListJobsRequest(page_size=4), query.ListJobsResponse)
    assert [each.charged_millis["CPU"] for each in first.jobs] == [3 * 3_600_000] * 4

    rest = query.ListJobsRequest(page_token=first.next_page_token)
    embedded.run("refund", "--job", 5, "--reason", "outage")
    assert len(client.call(rest, query.ListJobsResponse).jobs) == 2
    embedded.apply(rates(4))
    with pytest.raises(GridtallyError, match=r"journal entry 5 changed prices .* ask for it again"):
        client.call(rest, query.ListJobsResponse)


def test_every_answer_that_holds_a_charge_waits_for_the_repricing():
    def holds_charges(message, seen):
        return message not in seen and any(
            re.search("(charged|used|refunded|remaining)_millis", field.name)
            or (field.message_type and holds_charges(field.message_type, {*seen, message}))
            for field in message.fields
            if field.name not in ("outcome", "effects")
        )

    methods = [method for service in routing.services() for method in service.methods]
    unguarded = {
        method.name
        for method in methods
        if holds_charges(method.output_type, set()) and not routing.route_of(FEATURES, method).reads_charges
    }
    # A restore prices a backup's runs again, a peer's jobs have its prices, and a close waits by itself.
    assert unguarded == {"CloseMonth", "ReadFacts", "ReadRuns", "ListPeerJobs"}
