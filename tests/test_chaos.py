"""The short form of the fault-injection run, and proof that its comparison can fail."""

from collections import Counter
from datetime import date
from random import Random

import pytest

from benchmarks.chaos.embedded import Embedded
from benchmarks.chaos.reckoning import differences, reckon
from benchmarks.chaos.replicated import Replicated
from benchmarks.chaos.streaming import Streaming
from benchmarks.chaos.trial import plan, run_trial
from benchmarks.workload import Job
from tests.centre import at


@pytest.mark.servers
def test_streamed_books_are_exact_after_faults(tmp_path, kafka, opensearch):
    faults = ["send_undecodable", "change_rate", "kill_probe", "refuse_writes"]
    faults += ["kill_worker_at_write", "kill_worker_in_backfill"]
    result = run_trial(Streaming, tmp_path, 600, faults, seed=1, addresses=(kafka, opensearch))
    assert result.problems == []
    assert result.struck == Counter(faults)
    assert len(result.books.runs) == 600
    assert result.books.alerts


def test_embedded_books_are_exact_after_faults(tmp_path):
    faults = ["kill_in_transaction", "change_rate", "fill_disk"]
    result = run_trial(Embedded, tmp_path, 600, faults, seed=1)
    assert result.problems == []
    assert result.struck == Counter(faults)
    assert len(result.books.runs) == 600


def test_the_comparison_names_each_kind_of_wrong_figure():
    start = at("2026-03-28T23:00+01:00")
    job = Job(
        7, "ann", "astro", "cpu", "COMPLETED", start, start, start + 25 * 3600, 1, 3, 0, 1024, 1800, "run"
    )
    reports = [job._replace(end=job.end + 5 * 3600), job]
    right, possible = reckon([reports], {("astro", "CPU"): 100}, 1.5)
    # Two cores at 1.5, over a day of 23 hours.
    assert [total[3] / 3600 for total in right.totals.values()] == [3, 69, 3]
    assert (list(right.alerts), len(possible)) == ([("astro", "CPU", 75)], 2)

    def kinds(**wrong):
        return {kind for kind, _ in differences(right, possible, right._replace(**wrong))}

    assert kinds() == kinds(alerts=possible) == set()
    assert kinds(runs={}) == {"job lost"}
    assert kinds(runs={"7": right.runs["7"] * 2}) == {"job doubled"}
    assert kinds(runs=reckon([reports[:1]], {}, 1.5)[0].runs) == {"run wrong"}
    assert kinds(totals={key: [0, *sums[1:]] for key, sums in right.totals.items()}) == {"total wrong"}
    assert kinds(balances={("astro", "CPU"): (100, 75 + 1 / 7200, 25, 0)}) == {"balance wrong"}
    assert kinds(balances={("astro", "CPU"): (100, 75, 25, 1)}) == {"balance wrong"}
    assert kinds(requests=Counter([("astro", "request 0", "open")])) == {"request wrong"}
    assert kinds(alerts=Counter()) == {"alert missing"}
    assert kinds(alerts=right.alerts + right.alerts) == {"alert doubled"}
    assert kinds(alerts=right.alerts + Counter([("astro", "CPU", 100)])) == {"alert unfounded"}


def test_the_reckoning_has_holds_storage_and_requests():
    start = at("2026-03-10T08:00")
    job = Job(7, "ann", "astro", "cpu", "RUNNING", start, start, start + 3600, 1, 4, 0, 1024, 240, "run")
    readings = [("astro", "work", date(2026, 3, 29), 1), ("astro", "work", date(2026, 3, 28), 10)]
    requests = [("astro", "CPU", 30, "approved"), ("astro", "CPU", 500, "declined")]
    right, possible = reckon(
        [[job]], {("astro", "CPU"): 100, ("astro", "STORAGE"): 1000}, 1, readings, requests
    )
    # A day of 10 TiB, and then a week of 1 TiB in which the clocks go forward.
    assert right.balances == {("astro", "CPU"): (130, 2, 128, 6), ("astro", "STORAGE"): (1000, 407, 593, 0)}
    assert (len(right.alerts), len(possible)) == (0, 3)


@pytest.mark.parametrize("mode", [Embedded, Streaming, Replicated])
def test_thirty_faults_hold_every_kind(mode):
    faults = plan(mode.SHARES, 30, Random(1), upgrade=True)
    assert len(faults) == 30
    assert set(faults) == {*mode.SHARES, "change_rate", "upgrade"}
    assert all(callable(getattr(mode, fault)) for fault in faults)
