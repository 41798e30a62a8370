"""A refund is booked once, for the jobs that the operator meant."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from gridtally.api.local import LocalClient
from gridtally.app.startup import open_service
from gridtally.ledger.context import Caller
from gridtally_probe.wire import admin_pb2 as admin
from tests.centre import at, grant, job, site

WHY = ("--reason", "a test")


def figures(row):
    return tuple(row[f"{name}_hours"] for name in ("granted", "used", "refunded", "remaining"))


def test_an_outage_refunded_twice_and_then_repriced(centre):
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
        in centre.run("-p", "astro", "--at", "2026-06-01", program="idracct").stdout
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
