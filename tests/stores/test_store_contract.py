"""What the books may expect of a store, on SQLite and on OpenSearch."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import pack_run, unpack_run
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.runs import new_run
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import SOURCE, Doc, RunWrite, all_runs
from gridtally.ledger.totals.daily import DailyTotalKey, Series, Spend, Sums
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally.ledger.totals.run_totals import totals_of, touched_days
from gridtally.stores.opensearch import aggregating
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.stores.sqlite.store import SqliteStore
from gridtally_probe.reading import run_key
from tests.centre import drop_indices
from tests.ledger.records import DAY, record


@pytest.fixture(params=["sqlite", pytest.param("opensearch", marks=pytest.mark.servers)])
def store(request, tmp_path, prefix):
    if request.param == "sqlite":
        store = SqliteStore(tmp_path / "books.sqlite")
    else:
        url = request.getfixturevalue("opensearch")
        store = OpenSearchStore(url, prefix)
    yield store
    store.close()
    if request.param == "opensearch":
        drop_indices(url, prefix)


def run(number, day=0, hours=1, **fields):
    return new_run(Pricer(Policy()), record(number, (DAY + day) * 86_400 + 43_200, hours * 3600, **fields))


def write(store, *runs):
    """Replaces what is stored, and settles. Returns the keys in conflict."""
    packed = list(map(pack_run, runs))
    stored = store.get_runs([new.key for new in packed])
    conflicts = store.put_runs([RunWrite(new, stored.get(new.key)) for new in packed])
    store.settle(touched_days([*packed, *(old.run for old in stored.values())]))
    return conflicts


def test_an_embedded_transaction_is_whole_and_holds_up_nobody_until_it_writes(tmp_path):
    one, other = (SqliteStore(tmp_path / "books.sqlite") for _ in range(2))

    with suppress(SystemError), one.transaction():
        assert one.get("note", ["a"]) == {}
        other.put("note", [Doc("a", b"meanwhile")])
        assert one.put("note", [Doc("a", b"stale"), Doc("b", b"")]) == {"a"}
        write(one, run(1))
        one.delete("note", ["a"])
        raise SystemError

    assert [doc.body for doc in one.scan("note")] == [b"meanwhile"]
    assert (one.find_runs(Scope(), 1), one.totals(Scope(), [])) == ([], {})
    one.close()
    other.close()


def test_closing_embedded_books_waits_for_another_thread_s_transaction(tmp_path):
    """A stopped server's calls may still run. Closing a connection under one would crash the process."""
    store, begun, closed = SqliteStore(tmp_path / "books.sqlite"), threading.Event(), threading.Event()

    def book():
        with store.transaction():
            write(store, run(1))
            begun.set()
            assert not closed.wait(0.3)
            write(store, run(2))

    with ThreadPoolExecutor(1) as pool:
        booking = pool.submit(book)
        assert begun.wait(60)
        store.close()
        closed.set()
        booking.result()
        assert len(pool.submit(store.find_runs, Scope(), 9).result()) == 2
    store.close()


def test_embedded_books_can_be_closed_while_threads_read(tmp_path):
    store = SqliteStore(tmp_path / "books.sqlite")
    write(store, *map(run, range(50)))

    with ThreadPoolExecutor(4) as pool:
        readings = [pool.submit(store.find_runs, Scope(), 99) for _ in range(300)]
        while not readings[-1].done():
            store.close()
    store.close()

    assert {len(each.result()) for each in readings} == {50}


def test_docs_are_written_only_by_who_read_the_latest(store):
    long_id = "é" * 600
    assert store.put("note", [Doc("b", b"1", "x"), Doc("a", b"\xff", "y"), Doc(long_id, b"")]) == set()
    assert store.put("note", [Doc("a", b"again"), Doc("c", b"3", "x")]) == {"a"}
    assert store.put("other", [Doc("a", b"apart")]) == set()
    first = store.get("note", ["a", "absent"])["a"]

    assert store.put("note", [first._replace(body=b"2", tag="x")]) == set()
    assert store.put("note", [first._replace(body=b"stale")]) == {"a"}

    assert [(doc.id, doc.body) for doc in store.scan("note", ["x"])] == [
        ("a", b"2"),
        ("b", b"1"),
        ("c", b"3"),
    ]
    assert [doc.id for doc in store.scan("note", after="b")] == ["c", long_id]
    assert list(store.scan("note", [])) == []
    assert store.put("note", [next(store.scan("note"))._replace(body=b"from a scan")]) == set()
    assert store.kinds() == {"note", "other"}
    store.delete("note", ["a", "absent"])
    assert store.get("note", ["a"]) == {}
    store.put("many", [Doc(f"{number:04}", b"") for number in range(1100)])
    assert [int(doc.id) for doc in store.scan("many")] == list(range(1100))


@pytest.mark.parametrize("kind", ["note", SOURCE])
def test_a_scan_shows_each_write_at_once(store, kind):
    store.put(kind, [Doc("north/alpha", b"1")])
    [first] = store.scan(kind)
    store.put(kind, [first._replace(body=b"2")])
    assert [doc.body for doc in store.scan(kind)] == [b"2"]
    store.delete(kind, [first.id])
    assert list(store.scan(kind)) == []


def test_runs_are_written_only_by_who_read_the_latest_and_found_by_scope(store):
    assert (store.get_runs(["a/b/1/1"]), store.find_runs(Scope(), 5), store.totals(Scope(), [])) == (
        {},
        [],
        {},
    )
    one, two, long = run(1), run(2, user="bo", account="bio"), run(3, day=-400, hours=72, cluster="beta")
    write(store, one, two, long)
    key = run_key(one.record)
    read = store.get_runs([key])[key]
    assert unpack_run(read.run) == one

    assert store.put_runs([RunWrite(pack_run(run(1, cpus=9)))]) == {key}
    assert store.put_runs([RunWrite(pack_run(one), read)]) == set()
    assert store.put_runs([RunWrite(pack_run(run(1, cpus=9)), read)]) == {key}

    def found(**scope):
        return [each.record.job_id for each in all_runs(store, Scope(**scope), page_size=1)]

    assert found() == ["2", "1", "3"]
    assert (store.runs_by_key("", 2), store.runs_by_key(key, 5)) == ([one, two], [two, long])
    assert found(users=("bo",)) == found(projects=("bio", "absent")) == found(job_ids=("2",)) == ["2"]
    assert found(first_day=DAY - 399, last_day=DAY - 399) == found(clusters=("beta",)) == ["3"]
    assert found(first_day=DAY + 1) == found(sites=("south",)) == found(standing=("void",)) == []


def test_totals_follow_the_runs_down_as_well_as_up(store):
    write(store, run(1, cpus=2, gpus=1), run(2, hours=24, user="bo"))
    assert store.totals(Scope(categories=("CPU",)), ["day", "user"]) == {
        (DAY, "ann"): Sums(1, 7200, 3600, 7_200_000, wait_seconds=60, finished_runs=1),
        (DAY, "bo"): Sums(0, 43_200, 0, 43_200_000),
        (DAY + 1, "bo"): Sums(1, 43_200, 0, 43_200_000, wait_seconds=60, finished_runs=1),
    }
    assert store.totals(Scope(users=("ann",)), ["month", "secondary"]).keys() == {
        ("2026-03", 0),
        ("2026-03", 1),
    }

    weighted = store.weighted(
        Scope(categories=("CPU",), first_day=DAY, last_day=DAY + 1), ["user"], [0.5, 1.0]
    )
    assert weighted == {("ann",): 3_600_000, ("bo",): 64_800_000}

    write(store, run(2, hours=2, user="bo", account="bio"))

    assert store.totals(Scope(), ["project", "day"]).keys() == {("astro", DAY), ("bio", DAY)}
    assert store.totals(Scope(), [])[()].runs == 3
    assert store.spending(Scope()) == {
        "astro": [Spend(DAY, "north", "CPU", 7_200_000, 0), Spend(DAY, "north", "GPU", 3_600_000, 0)],
        "bio": [Spend(DAY, "north", "CPU", 7_200_000, 0)],
    }
    assert store.spending(Scope(categories=("GPU",))).keys() == {"astro"}
    assert store.spending(Scope(first_day=DAY + 1)) == store.spending(Scope(projects=("absent",))) == {}
    march, april = Period(DAY - 9, DAY + 21), Period(DAY + 22, DAY + 51)
    asked = [
        ("astro", "GPU", march),
        ("astro", "CPU", march),
        ("astro", "CPU", april),
        ("absent", "CPU", march),
    ]
    assert store.net(asked) == [3_600_000, 7_200_000, 0, 0]
    assert store.projects() == {"astro", "bio"}
    write(store, run(3, day=1, account="bio", site="south"), run(4, day=2, account="bio"))
    assert store.series(Scope(projects=("bio",))) == [
        Series("bio", "CPU", "north", [DAY, DAY + 2], [7_200_000, 3_600_000], [0, 0], [0, 0]),
        Series("bio", "CPU", "south", [DAY + 1], [3_600_000], [0], [0]),
    ]
    # A store may read a few months in another way than many.
    for period in (Period(DAY + 1, DAY + 2), Period(DAY + 1, DAY + 40_000)):
        assert store.series(Scope(projects=("bio", "absent"), first_day=period[0], last_day=period[1])) == [
            Series("bio", "CPU", "north", [DAY + 2], [3_600_000], [0], [0]),
            Series("bio", "CPU", "south", [DAY + 1], [3_600_000], [0], [0]),
        ]
    assert store.net([("bio", "CPU", march), ("bio", "CPU", Period(0, DAY + 40_000))]) == [14_400_000] * 2


def test_profiles_count_finished_runs_by_outcome_size_and_wait(store):
    assert store.profiles(Scope()) == {}
    write(store, run(1, cpus=4, used_cpu_millis=7_200_000), run(2, cpus=3), run(3, state="FAILED"))
    write(store, run(3, finished=False), run(4, day=1, cpus=5, state="DEADLINE", cluster="beta"))

    completed = {Profile("COMPLETED", 1, 0): ProfileSums(2, 120, 14_400, 7200)}
    assert store.profiles(Scope()) == completed | {Profile("OTHER", 2, 0): ProfileSums(1, 60)}
    assert store.profiles(Scope(last_day=DAY)) == store.profiles(Scope(clusters=("alpha",))) == completed


def test_racing_writers_leave_every_total_right(store, monkeypatch):
    # So small that one answer cannot hold a day's lines.
    monkeypatch.setattr(aggregating, "MAX_BUCKETS", 4)

    def work(seed):
        chance = random.Random(seed)
        for _ in range(4):
            runs = [
                run(
                    number,
                    number % 2,
                    chance.randint(1, 30),
                    user=f"u{chance.randrange(4)}",
                    account=chance.choice("pq"),
                )
                for number in chance.sample(range(20), 8)
            ]
            while conflicts := write(store, *runs):
                runs = [each for each in runs if run_key(each.record) in conflicts]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))

    expected = totals_of(map(pack_run, all_runs(store, Scope())))
    assert store.totals(Scope(), DailyTotalKey._fields) == expected
    spent = sum(spend.charged_millis for spending in store.spending(Scope()).values() for spend in spending)
    assert spent == sum(sums.charged_millis for sums in expected.values())


def test_a_job_is_found_by_either_of_its_ids_and_a_pointer_only_by_its_key(store):
    task, old, south, pointer = run(7, job_id="5_2"), run(7, day=-9), run(7, site="south"), run(8)
    pointer.joined_to = run_key(task.record)
    pointer.price.void = True
    pointer.price.ClearField("slices")
    write(store, task, old, south, pointer)
    task_key, old_key, south_key, pointer_key = (run_key(r.record) for r in (task, old, south, pointer))

    assert store.keys_of_jobs(["north"], ["7", "8"], DAY) == {task_key}
    assert store.keys_of_jobs(["north"], ["5_2"], DAY) == {task_key}
    assert store.keys_of_jobs(["north", "south"], ["7"], DAY - 9) == {task_key, old_key, south_key}
    assert store.keys_of_jobs(["north"], [], DAY) == set()
    assert store.find_runs(Scope(job_ids=("8",)), 9) == []
    assert unpack_run(store.get_runs([pointer_key])[pointer_key].run) == pointer
    assert pointer in store.runs_by_key("", 9)


def test_a_months_stamp_changes_with_its_totals_even_if_their_sum_does_not(store):
    assert store.month_stamps() == {}
    write(store, run(1), run(2, day=62))
    before = store.month_stamps()
    first, last = sorted(before)
    assert store.month_stamps() == before

    write(store, run(1, user="somebody-else"))

    after = store.month_stamps()
    assert (after[first] != before[first], after[last]) == (True, before[last])
