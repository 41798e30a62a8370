"""A changed site file reprices stored jobs, and a dry run shows how."""

import pytest

from gridtally.ledger.pricing import repricing
from gridtally.ledger.scope import Scope
from tests.centre import at, grant, job, site
from tests.ledger.records import record

WHY = ("--reason", "a test")


def figures(row):
    return tuple(row[f"{name}_hours"] for name in ("granted", "used", "refunded", "remaining"))


def test_a_dated_rate_and_a_renamed_project(centre):
    projects = {"astro": {"members": ["ann"]}}
    centre.apply(site(projects=projects, grants=[grant("base", 1000)]))
    centre.load(
        job(1, "2026-02-28T23:00", 2, 10), job(2, "2026-03-01T00:00", 1, 10), job(3, "2026-09-01T00:00", 1)
    )

    rules = [{"name": "new", "from": "2026-03-01", "charge": {"CPU": {"cpus": 3}}}, *site()["rules"]]
    centre.apply(site(projects=projects, rules=rules))
    assert [row["charges"]["CPU"] / 3600 for row in centre.rows("jobs")] == [3, 30, 20]
    assert [centre.rows("explain", number)[0]["policy_version"] for number in (1, 2)] == [1, 2]

    # From July on, "astro" is somebody else's name.
    renamed = {"cosmos": {"members": ["ann"], "aliases": [{"name": "astro", "to": "2026-06-30"}]}}
    centre.apply(site(projects=renamed, rules=rules))
    assert figures(centre.balance(project="cosmos")) == (1000, 50, 0, 950)
    newcomer = centre.balance("2026-09-01")
    assert (newcomer["used_hours"], newcomer["status"]) == (3, "unknown project")

    centre.run("move", "--job", 3, "--to-project", "cosmos", *WHY)
    centre.load(job(3, "2026-09-01T00:00", 2))
    assert [(row["project"], row["used_hours"]) for row in centre.rows("balance", "--at", "2026-09-01")] == [
        ("cosmos", 56)
    ]


def test_a_dry_run_of_the_registry_shows_the_hours_that_would_move(embedded):
    embedded.load(job(1, "2026-03-01T00:00", 1, 10))
    aliases = embedded.write("project,alias\ncosmos,astro\n", ".csv")

    effects = embedded.rows("registry", "import", aliases, "--dry-run")

    assert {each["project"]: each["charged_hours"] for each in effects} == {"astro": -10, "cosmos": 10}
    assert embedded.balance()["used_hours"] == 10


def test_a_repricing_that_is_cut_short_goes_on_while_records_arrive(embedded, monkeypatch):
    embedded.apply(site())
    embedded.load(*(job(number, "2026-03-01T00:00", 1) for number in range(30)))
    monkeypatch.setattr(repricing, "PAGE", 10)
    update, pages = repricing.reprice_runs, []

    def dies_on_the_second_page(books, runs, keys):
        pages.append(runs)
        if len(pages) == 2:
            raise SystemError
        return update(books, runs, keys)

    with monkeypatch.context() as patch:
        patch.setattr(repricing, "reprice_runs", dies_on_the_second_page)
        with pytest.raises(SystemError):
            embedded.apply(site(rules=[{"name": "dear", "charge": {"CPU": {"cpus": 2}}}]))
    embedded.send(records=[record(30, at("2026-03-01T00:00"), 3600)])
    assert embedded.books.store.totals(Scope(), [])[()].charged_millis == (10 * 2 + 20 + 2) * 3_600_000

    embedded.run("sweep")
    assert embedded.balance()["used_hours"] == 62
    assert embedded.run("balance").stderr == ""


def test_processes_share_a_repricing_and_finish_the_page_of_one_that_died(embedded, monkeypatch):
    embedded.apply(site())
    embedded.load(*(job(2 * number, at("2026-03-01T00:00") + 60 * number, 1) for number in range(30)))
    monkeypatch.setattr(repricing, "PAGE", 10)
    reprice_runs = repricing.reprice_runs

    def dies(books, runs, keys):
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(repricing, "reprice_runs", dies)
        with pytest.raises(SystemError):
            embedded.apply(site(rules=[{"name": "dear", "charge": {"CPU": {"cpus": 2}}}]))
    # These arrive within the dead process's page, so that it is now longer than a page.
    embedded.send(records=[record(100 + number, at("2026-03-01T00:28") + 1, 3600) for number in range(15)])

    def overtaken(books, runs, keys):
        monkeypatch.setattr(repricing, "reprice_runs", reprice_runs)
        repricing.reprice(books, seconds=0)
        return reprice_runs(books, runs, keys)

    monkeypatch.setattr(repricing, "reprice_runs", overtaken)
    assert repricing.reprice(embedded.books, seconds=600).done
    [row] = embedded.rows("usage", "--by", "category")
    assert (row["runs"], row["charged_seconds"]) == (45, 2 * row["cpu_seconds"])
