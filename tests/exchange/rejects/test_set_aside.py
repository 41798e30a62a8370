"""A record that is set aside stays until somebody deals with it."""

from gridtally_probe.wire.usage_pb2 import Reject
from tests.centre import at, job, site
from tests.ledger.records import record

START = at("2026-03-10T08:00")
WHY = ("--reason", "a test")


def test_what_is_set_aside_stays_until_superseded_retried_or_dismissed(centre):
    centre.apply(site())
    bad = [job(number, START, 1).replace("cpu=1", "cpu=many") for number in (1, 2)]
    for _ in range(2):
        counts = centre.load(*bad, job(3, START, 1), status=1)
        assert (counts["read"], counts["set_aside"]) == (3, 2)
    # As an older reader would have left a record that this one can read.
    readable = Reject(
        site="north", content_format="UsageRecord", content=record(4, START, 3600).SerializeToString()
    )
    centre.send(rejects=[readable], records=[record(5, START, 3600, cpus=-1)])
    assert len(centre.rows("rejects", "list")) == 4
    assert len(centre.rows("rejects", "list", "--search", "CPU=MANY astro")) == 2

    centre.load(job(1, START, 1))
    assert "2 records still set aside" in centre.run("rejects", "retry", status=1).stderr
    assert {row["job_id"] for row in centre.rows("jobs")} == {"1", "3", "4"}

    waiting = centre.rows("rejects", "list")
    assert any(bad[1] in each["content"] and ".sacct:3" in each["place"] for each in waiting)
    centre.run("rejects", "dismiss", *(each["id"] for each in waiting), *WHY)
    centre.load(*bad, status=1)
    assert centre.rows("rejects", "list") == []
