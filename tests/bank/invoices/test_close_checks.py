"""A month is not closed on half of its usage, or half of its prices."""

import gzip

import pytest

from gridtally.exchange.imports import commands as importing
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.usage_pb2 import Heartbeat
from tests.centre import HEADER, at, job, site


def dump(days, first_id=0, **columns):
    rows = (job(first_id + n, f"2026-01-{day:02}T08:00", 1, **columns) for n, day in enumerate(days))
    return "\n".join([HEADER, *rows]) + "\n"


JANUARY = dump(range(1, 32))


def obstacles(centre, *options, month="2026-01"):
    refusal = centre.run("close", month, *options, status=1).stderr
    return [line for line in refusal.splitlines() if line.startswith("- ")]


def is_ready(centre, *options, month="2026-01"):
    return "Dry run" in centre.run("close", month, "--dry-run", *options).stdout


def marks(centre):
    return [row["unfinished"] for row in centre.rows("imports")]


@pytest.fixture
def killed_import(monkeypatch):
    def die(*_, **__):
        raise GridtallyError("killed")

    def run(centre, *arguments, dies_in="charge", stdin=None):
        with monkeypatch.context() as patch:
            patch.setattr(importing, dies_in, die)
            centre.run("import", *arguments, stdin=stdin, status=1)

    return run


def test_a_killed_import_stands_against_a_close_until_all_its_files_are_in(centre, killed_import):
    centre.apply(site())
    alpha, beta = centre.write(JANUARY), centre.write(dump(range(1, 32), 100, cluster="beta"))
    killed_import(centre, alpha, beta)
    [listed] = centre.rows("imports")
    assert listed["unfinished"]
    assert "UNFINISHED" in centre.run("imports").stdout
    [obstacle] = obstacles(centre)
    assert f"import {listed['id']} " in obstacle
    assert f"void --import {listed['id']}" in obstacle

    centre.run("import", alpha)
    beta.write_text(dump(range(1, 10), 100, cluster="beta"))  # The same name, and only its start.
    centre.run("import", beta)
    assert marks(centre) == [True, False, False]
    centre.run("import", "-", stdin=dump(range(1, 32), 100, cluster="beta"))
    assert marks(centre) == [False] * 4
    assert is_ready(centre)


def test_a_pipe_is_known_by_its_jobs_and_a_void_ends_or_renews_the_wait(embedded, killed_import):
    embedded.apply(site())
    killed_import(embedded, "-", stdin=JANUARY)
    embedded.run("import", "-", stdin=dump([31], 500))
    assert marks(embedded) == [True, False]
    again = embedded.rows("import", "-", stdin=JANUARY)[0]["import_id"]
    assert marks(embedded) == [False] * 3
    embedded.run("void", "--import", again, "--reason", "a mistake")
    assert marks(embedded) == [True, False, False]
    embedded.run("void", "--import", embedded.rows("imports")[0]["id"], "--reason", "not wanted")
    assert is_ready(embedded)


def test_an_import_killed_before_it_charges_is_marked_and_a_refused_one_leaves_nothing(
    embedded, killed_import
):
    paths = embedded.write(JANUARY), embedded.write(dump([31], 500))
    killed_import(embedded, *paths, dies_in="DuplicateCheck")
    assert (marks(embedded), embedded.rows("journal")) == ([True], [])
    embedded.run("import", *paths)
    assert "charged twice" in embedded.run("import", paths[0], "--cluster", "other", status=1).stderr
    embedded.run("import", embedded.write("no jobs here"), status=1)
    assert marks(embedded) == [False, False]


def test_a_file_that_failed_midway_leaves_its_import_unfinished_until_a_whole_copy_is_in(embedded):
    whole = gzip.compress(dump([31] * 2500, 1000).encode())
    good, cut = embedded.write(JANUARY), embedded.write(whole[: len(whole) * 3 // 4], ".gz")
    assert "cut short" in embedded.run("import", good, cut, status=1).stderr
    embedded.run("import", good)
    assert marks(embedded) == [True, False]
    embedded.run("import", embedded.write(whole, ".gz"))
    assert marks(embedded) == [False] * 3


def test_a_cluster_whose_records_stop_must_be_imported_called_idle_or_retired(centre):
    centre.apply(site())
    centre.run(
        "import", centre.write(dump(range(1, 6))), centre.write(dump(range(1, 31), 100, cluster="beta"))
    )
    alpha, beta = obstacles(centre)
    assert "north/alpha stop on 2026-01-05" in alpha
    assert "north/beta stop on 2026-01-30" in beta
    centre.load(job(200, "2026-02-02T00:00", 1, cluster="beta"), job(201, "2099-01-01T00:00", 1))
    assert obstacles(centre) == [alpha]
    assert (
        "did you mean north/alpha" in centre.run("close", "2026-01", "--idle", "north/alfa", status=1).stderr
    )
    centre.run("close", "2026-01", "--idle", "north/alpha")
    assert centre.rows("journal")[-1]["summary"] == "close of 2026-01, with north/alpha idle at its end"

    centre.load(job(202, "2026-02-28T00:00", 1, cluster="beta"))
    assert obstacles(centre, month="2026-02") == [alpha.replace("close 2026-01", "close 2026-02")]
    centre.run("sources", "retire", "north/alpha", "--reason", "switched off")
    assert is_ready(centre, month="2026-02")


def test_a_cluster_s_usual_pauses_and_a_probe_s_word_are_no_obstacle(embedded):
    weekdays = [day for day in range(1, 32) if day % 7 not in (3, 4)]  # The 31st is a Saturday.
    embedded.apply(site())
    embedded.run("import", embedded.write(dump(weekdays)), embedded.write(dump([5], 100, cluster="beta")))
    end = at("2026-02-01T01:00")
    embedded.send(heartbeat=Heartbeat(site="north", cluster="beta", sent_time=end, complete_until=end))
    assert is_ready(embedded)


def test_hours_without_a_price_stand_against_a_close_where_others_have_one(centre):
    def prices(cpu_from, gpu):
        categories = {"CPU": {"prices": [{"per_hour": 1, "from": cpu_from}]}, "GPU": {"prices": gpu}}
        rules = [{"name": "all", "charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}}]
        return site(currency="EUR", categories=categories, rules=rules)

    centre.apply(prices("2026-01-11", []))
    centre.apply(site(site="free"))
    centre.run("import", centre.write(dump(range(1, 32), gpus=2)), "--site", "north")
    centre.run("import", centre.write(dump([31], 100)), "--site", "free")
    cpu, gpu = obstacles(centre)
    assert "10.00 h of CPU at north have no price" in cpu
    assert "62.00 h of GPU at north have no price" in gpu
    centre.apply(prices("2026-01-01", [{"per_hour": 0}]))
    assert is_ready(centre)
