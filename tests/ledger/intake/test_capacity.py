"""What clusters offered day by day, from their probes' snapshots."""

import random

from gridtally.ledger.intake.capacity import SIZES, note_sizes
from gridtally.operations.upgrades import steps
from gridtally_probe.wire.usage_pb2 import NodeGroup, Snapshot
from tests.centre import at, job, set_clock, site
from tests.scheduling.sharing.scenes import ad


def snapshot(time, cpus, gpus=0, cluster="alpha", site="north", **node):
    nodes = [NodeGroup(cpus=cpus, gpus=gpus, **(node or {"partition": "cpu"}))]
    return Snapshot(site=site, cluster=cluster, time=at(time), nodes=nodes)


def offered(centre, first="2026-01-01", last="2026-12-31", clusters=()):
    """The CPU and GPU hours of each day."""
    options = [word for name in clusters for word in ("--cluster", name)]
    rows = centre.rows(
        "usage", "--by", "day", "--measure", "utilisation", "--from", first, "--to", last, *options
    )
    return {
        row["day"][5:]: (row["cpu_capacity_hours"], row["gpu_capacity_hours"])
        for row in rows
        if row["cpu_capacity_hours"]
    }


def test_a_cluster_grows_while_the_clocks_change_and_its_probe_is_silent(centre):
    set_clock(at("2026-03-31T06:00+02:00"))
    centre.apply(site(timezone="Europe/Paris"))
    centre.send(snapshot=snapshot("2026-03-30T12:00+02:00", 200, 8))
    centre.send(snapshot=snapshot("2026-03-28T15:00+01:00", 100, 4))
    centre.send(snapshot=Snapshot(site="north", cluster="alpha", time=at("2026-03-29T10:00")))
    assert offered(centre) == {
        "03-28": (2400, 96),
        "03-29": (2300, 92),
        "03-30": (1200 + 2400, 48 + 96),
        "03-31": (1200, 48),
    }
    assert offered(centre, "2026-03-29", "2026-03-29") == {"03-29": (2300, 92)}
    assert offered(centre, "2026-04-01") == {}
    set_clock(at("2026-12-01T00:00"))
    assert max(offered(centre)) == "04-30"
    centre.send(snapshot=snapshot("2026-10-24T12:00", 10))
    assert offered(centre, "2026-10-23", "2026-10-25") == {"10-24": (240, 0), "10-25": (250, 0)}


def test_a_cluster_without_a_probe_is_unknown_and_a_pool_counts_once(embedded):
    set_clock(at("2026-05-04T00:00"))
    embedded.apply(site())
    embedded.apply(site(site="west", timezone="America/Chicago"))
    note_sizes(
        embedded.books,
        [
            snapshot("2026-05-01T09:00", 100),
            snapshot("2026-05-01T09:00", 10, cluster="ap1", hosts="a,b"),
            snapshot("2026-05-01T09:00", 10, cluster="ap2", hosts="b,c"),
            snapshot("2026-05-03T00:00", 20, cluster="ap2", hosts="b,c"),
            snapshot("2026-05-01T09:00", 1, site="west"),
        ],
    )
    embedded.load(job(1, "2026-05-02T10:00", 1, cluster="old"), options=("--site", "north"))
    other_schedd = embedded.write(ad("bes", "b", at("2026-05-03T10:00"), 60))
    embedded.run("import", other_schedd, "--site", "north", "--cluster", "ap3")
    assert offered(embedded) == {"05-01": (111 * 24, 0), "05-02": (111 * 24, 0), "05-03": (120 * 24 + 19, 0)}
    days = embedded.rows("usage", "--by", "day", "--measure", "utilisation")
    # The job of the cluster without a probe is left out, and that of the pool's third schedd counts.
    assert [row["cpu_utilisation_percent"] for row in days] == [0, 0, round(100 / 60 / (120 * 24 + 19), 6)]
    assert offered(embedded, clusters=("ap1", "ap2"))["05-02"] == (240, 0)
    assert offered(embedded, clusters=("old", "never")) == {}


def test_the_time_since_a_probe_fell_silent_is_not_idle_unless_an_import_covers_it(embedded):
    embedded.apply(site())
    set_clock(at("2026-05-05T00:00"))
    for cluster, heard in (("alpha", "2026-05-05T00:00"), ("beta", "2026-05-02T12:00")):
        times = {"sent_time": at(heard), "complete_until": at(heard), "interval_seconds": 60}
        beat = {"site": "north", "cluster": cluster, **times}
        embedded.send(snapshot=snapshot("2026-05-01T09:00", 100, cluster=cluster), heartbeat=beat)
    embedded.load(job(1, "2026-05-01T00:00", 96, 40), job(2, "2026-05-01T00:00", 36, 40, cluster="beta"))

    def utilisation():
        rows = embedded.rows("usage", "--by", "day", "--measure", "utilisation")
        return [(row["cpu_utilisation_percent"], row["cpu_capacity_hours"]) for row in rows]

    assert utilisation() == [(40, 4800), (40, 3600), (40, 2400), (40, 2400)]
    embedded.load(job(3, "2026-05-02T12:00", 36, 40, cluster="beta"))
    assert utilisation() == [(40, 4800), (40, 4800), (40, 4800), (40, 2400)]


def test_a_retired_cluster_offers_nothing_more(embedded):
    embedded.apply(site())
    set_clock(at("2026-05-02T10:00"))
    beat = {"site": "north", "cluster": "alpha", "sent_time": at("2026-05-01T09:00")}
    embedded.send(snapshot=snapshot("2026-05-01T09:00", 100), heartbeat=beat)
    embedded.run("sources", "retire", "north/alpha", "--reason", "scrapped")
    set_clock(at("2026-05-09T00:00"))
    assert offered(embedded) == {"05-01": (2400, 0), "05-02": (2400, 0)}


def test_any_order_an_upgrade_and_a_backup_give_the_same_sizes(embedded, monkeypatch, tmp_path):
    rng, books = random.Random(1), embedded.books
    times = [f"2026-05-0{day}T0{hour}:{minute}0" for day in (1, 2) for hour in range(3) for minute in (1, 4)]
    snapshots = [snapshot(time, rng.choice([8, 16])) for time in times]
    for arriving in rng.sample(snapshots * 2, 2 * len(snapshots)):
        embedded.send(snapshot=arriving)
    sizes = dict(SIZES.items(books.store))
    assert len(sizes) == 2

    SIZES.delete(books.store, sizes)
    monkeypatch.setattr(steps, "PAGE", 5)
    [step] = [step for step in steps.STEPS if "sizes" in step.title]
    progress = steps.UpgradeProgress("", 0)
    while not progress.step:
        progress = step.work(books, progress)
    assert dict(SIZES.items(books.store)) == sizes

    embedded.run("backup", tmp_path / "backup")
    restored = type(embedded)(tmp_path / "restored")
    restored.run("restore", tmp_path / "backup")
    assert offered(restored) == offered(embedded) != {}
    restored.close()
