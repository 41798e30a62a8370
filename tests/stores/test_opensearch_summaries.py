"""A month's summaries answer exactly as its daily lines do, or are not used."""

import random
from contextlib import closing

import pytest

from gridtally.app.startup import open_service
from gridtally.ledger.intake import stages
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import DailyTotalKey, Sums
from gridtally.operations.verification.tasks import tasks
from gridtally.stores.opensearch import store as opensearch_store
from gridtally.stores.opensearch.cluster import Cluster
from gridtally.stores.opensearch.summaries import Summaries, Summary
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.centre import at, job, site
from tests.ledger.records import DAY, record
from tests.settings import Settings

pytestmark = pytest.mark.servers

CHOICES = {
    "user": ("ann", "bob", "cyd", ""),
    "account": ("astro", "astro@gpu", "bio"),
    "partition": ("short", "long"),
    "qos": ("", "high"),
    "state": ("COMPLETED", "FAILED"),
}


@pytest.fixture(autouse=True)
def few_lines_are_many(monkeypatch):
    monkeypatch.setattr(opensearch_store, "MANY_DAILY_LINES", 1)


def summarise(centre):
    [task] = [task for task in tasks(centre.service) if task.name == "summaries"]
    task.work()
    task.work()


def months_in_use(centre):
    return [summary.month for summary in centre.books.store._summaries_for(Scope(), ["user"])]


def stored(centre):
    """Returns the summaries as they are in the index, whether they are current or not."""
    search = centre.settings.opensearch
    with closing(Cluster(search.url)) as cluster:
        cluster.refresh(f"{search.prefix}-summaries")
        hits = cluster.search(f"{search.prefix}-summaries", {"size": 100})["hits"]["hits"]
    return [Summary("", hit["_source"].get("columns", {})) for hit in hits]


def test_random_cuts_are_the_same_as_in_embedded_books_before_and_after_a_change(streaming, tmp_path):
    (tmp_path / "twin").mkdir()
    chance, twin = random.Random(3), open_service(tmp_path / "twin", Settings()).books

    def book(numbers, first_day, days):
        records = [
            record(
                number,
                (first_day + chance.randrange(days)) * 86_400 + 43_200,
                chance.choice((60, 3600, 3 * 86_400)),
                gpus=chance.randrange(2),
                **{name: chance.choice(values) for name, values in CHOICES.items()},
            )
            for number in numbers
        ]
        for books in (streaming.books, twin):
            stages.take_in(books, UsageBatch(format_version=2, records=records))

    def compare():
        by = chance.sample([*DailyTotalKey._fields, "week", "week", "month"], chance.randint(0, 3))
        by, first = list(dict.fromkeys(by)), DAY - chance.randrange(-20, 40)
        scope = Scope(
            projects=chance.choice([(), (), ("astro",)]),
            users=chance.choice([(), (), ("ann", "bob")]),
            categories=chance.choice([(), ("GPU",)]),
            details=chance.choice([(), (("state", ("FAILED",)), ("qos", ("",)))]),
            first_day=first,
            last_day=first + chance.randrange(60, 140),
        )
        measures = chance.choice([Sums._fields, ("cpu_seconds", "failed_runs", "refunded_millis")])
        ours, theirs = streaming.books.store, twin.store
        assert ours.totals(scope, by, measures) == theirs.totals(scope, by, measures) != {}, (scope, by)
        by = [name for name in by if name != "user"]
        assert ours.active_users(scope, by) == theirs.active_users(scope, by), (scope, by)

    book(range(300), DAY, 75)
    summarise(streaming)
    assert months_in_use(streaming) == ["2026-03", "2026-04", "2026-05"]
    for _ in range(25):
        compare()

    book(range(300, 310), DAY + 30, 5)
    streaming.books.store.keep_summaries()  # It waits for a busy month to calm down.
    assert months_in_use(streaming) == ["2026-03", "2026-05"]
    for _ in range(10):
        compare()
    twin.store.close()


def test_a_summary_made_while_its_month_changed_is_not_used_and_brings_back_no_erased_login(
    streaming, monkeypatch
):
    def logins():
        return {login for one in stored(streaming) if "user" in one.columns for login in one.column("user")}

    streaming.apply(site())
    streaming.load(job(1, at("2026-03-10T08:00"), 1), job(2, at("2026-04-10T08:00"), 2))
    added_up, store = Summaries._added_up, streaming.books.store
    meanwhile = {"2026-04": lambda: streaming.load(job(3, at("2026-04-11T08:00"), 4))}

    def pausing(self, month):
        summaries = added_up(self, month)
        meanwhile.pop(month, bool)()
        return summaries

    monkeypatch.setattr(Summaries, "_added_up", pausing)
    summarise(streaming)
    assert (months_in_use(streaming), logins()) == (["2026-03"], {"ann"})
    assert streaming.rows("usage")[0]["cpu_seconds"] == 7 * 3600

    # An erasure waits half a minute for OpenSearch to clear its files.
    monkeypatch.setattr(opensearch_store.OpenSearchStore, "expunge", lambda _: None)
    meanwhile["2026-04"] = lambda: streaming.run("person", "erase", "ann", "--reason", "a request")
    store.keep_summaries()
    store.keep_summaries()
    assert not meanwhile
    assert "ann" not in logins()


def test_verify_finds_a_wrong_summary_and_repairs_it(streaming):
    search = streaming.settings.opensearch
    streaming.apply(site())
    streaming.load(job(1, at("2026-03-10T08:00"), 1))
    summarise(streaming)
    streaming.run("verify")

    with closing(Cluster(search.url)) as cluster:
        script = "ctx._source.columns.cpu_seconds = ctx._source.columns.runs"
        cluster.request(
            "POST", f"/{search.prefix}-summaries/_update/2026-03%2Fcentre-days", {"script": script}
        )
    assert streaming.rows("usage")[0]["cpu_seconds"] == 1

    [fault] = streaming.rows("verify", status=1)
    assert (fault["date"], fault["project"]) == ("2026-03-01", "")
    streaming.run("verify", "--repair")
    assert streaming.rows("usage")[0]["cpu_seconds"] == 3600
    summarise(streaming)
    assert months_in_use(streaming) == ["2026-03"]
    streaming.run("verify")
