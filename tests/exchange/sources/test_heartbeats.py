"""A silent probe is reported, and old snapshots are thinned."""

from gridtally.ledger.intake.heartbeats import snapshots_since
from gridtally_probe.wire.usage_pb2 import Gap, Heartbeat, Snapshot
from tests.centre import at, grant, set_clock, site

START = at("2026-03-10T08:00")
WHY = ("--reason", "a test")


def test_a_silent_probe_is_named_in_reports_and_raises_one_alert(centre):
    set_clock(lambda: now)
    now = START
    centre.apply(site(grants=[grant("g", 60)]))

    def beat(time, **more):
        source = {"site": "north", "cluster": "alpha", "interval_seconds": 60}
        centre.send(heartbeat=Heartbeat(**source, sent_time=time, complete_until=time - 5, **more))

    beat(START)
    beat(START - 60, gaps=[Gap(start_time=START - 900, end_time=START - 600, cause="rotated away")])
    [source] = centre.rows("sources")
    assert (source["state"], len(source["gaps"])) == ("live", 1)
    assert centre.run("balance").stderr == ""

    now += 600
    centre.run("sweep")
    centre.run("sweep")
    assert sorted(each["kind"] for each in centre.rows("alerts")) == ["gap", "silent-source"]
    assert "north/alpha is stale" in centre.run("balance").stderr
    report = centre.run("-p", "astro", program="idracct")
    assert "north/alpha is stale" in report.stderr
    assert report.stdout.startswith("Derniere mise a jour le 10-03-2026 07:59:55")

    centre.run("sources", "retire", "north/alpha", *WHY)
    assert centre.run("balance").stderr == ""


def test_old_snapshots_are_thinned_to_one_an_hour(embedded):
    set_clock(START + 40 * 86_400)
    recent = START + 30 * 86_400
    for time in (START, START + 300, START + 3600, START + 3900, recent, recent + 300):
        for cluster in ("alpha", "beta"):
            embedded.send(snapshot=Snapshot(site="north", cluster=cluster, time=time))

    embedded.run("sweep")

    kept = [each.time for each in snapshots_since(embedded.books, 0)]
    assert kept == sorted([START, START + 3600, recent, recent + 300] * 2)
