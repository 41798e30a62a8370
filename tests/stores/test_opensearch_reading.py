"""A request reads its first documents in one round trip, and still sees all that was written before it."""

from contextlib import closing

import pytest

from gridtally.ledger.books import JOURNAL
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import SOURCE, Doc
from gridtally.stores.opensearch.store import OpenSearchStore
from tests.centre import drop_indices

pytestmark = pytest.mark.servers


def test_reading_ahead_saves_round_trips_and_hides_no_write(opensearch, prefix):
    def request():
        before = reader._connection.counts.requests
        with reader.reading_ahead():
            seen = [*reader.get("token", ["t"]), *reader.get(JOURNAL, ["1"])]
            seen += [doc.id for doc in reader.scan(SOURCE)]
        return seen, reader._connection.counts.requests - before

    reader, writer = (OpenSearchStore(opensearch, prefix) for _ in range(2))
    with closing(reader), closing(writer):
        writer.put(SOURCE, [Doc("south/b", b"")])
        # Released books have sources, but no list of them.
        writer._connection.request("DELETE", f"/{prefix}-state/_doc/sources")
        assert [doc.id for doc in reader.scan(SOURCE)] == ["south/b"]
        request()
        assert request() == (["south/b"], 1)

        writer.put(SOURCE, [Doc("north/a", b"")])
        writer.put("token", [Doc("t", b"")])
        assert request()[0] == ["t", "north/a", "south/b"]

        with reader.reading_ahead():
            assert not reader.get(JOURNAL, ["1"])
            writer.put(JOURNAL, [Doc("1", b"")])
            reader.totals(Scope(projects=("astro",), first_day=20_000, last_day=20_001), [])
            assert reader.get(JOURNAL, ["1"])
    drop_indices(opensearch, prefix)


def test_the_list_of_months_is_read_ahead_too(opensearch, prefix):
    with closing(OpenSearchStore(opensearch, prefix)) as store:
        store.get("token", ["t"])
        for _ in range(2):
            before = store._connection.counts.requests
            with store.reading_ahead():
                store.get("token", ["t"])
                store.series(Scope(projects=("astro",)))
        assert store._connection.counts.requests - before == 1
    drop_indices(opensearch, prefix)
