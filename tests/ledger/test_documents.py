"""Writers that meet on one doc all have their way, on both stores."""

from concurrent.futures import ThreadPoolExecutor

from gridtally.ledger.documents import DocKind
from tests.stores.test_store_contract import store  # noqa: F401

COUNTERS = DocKind("counter", int, lambda number: b"%d" % number)


def test_no_update_is_lost_among_many_writers(store):  # noqa: F811
    def count_both(_):
        return COUNTERS.update_many(store, ["a", "b"], lambda _, number: (number or 0) + 1)["a"]

    with ThreadPoolExecutor(4) as pool:
        given = list(pool.map(count_both, range(20)))

    assert sorted(given) == list(range(1, 21))
    assert dict(COUNTERS.items(store)) == {"a": 20, "b": 20}


def test_an_update_is_asked_again_after_a_conflict_and_may_then_decline(store):  # noqa: F811
    COUNTERS.create(store, {"a": 1}, "first")
    COUNTERS.create(store, {"a": 7}, "second")
    seen = []

    def only_from_one(number):
        seen.append(number)
        COUNTERS.update(store, "a", lambda _: 5)
        return 2 if number == 1 else None

    assert COUNTERS.update(store, "a", only_from_one) is None
    assert seen == [1, 5]
    assert list(COUNTERS.values(store, ["first"])) == [5]
