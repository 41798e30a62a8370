"""Voiding a mistaken import takes out its jobs, and only those."""

from tests.centre import DATA, at, job, site
from tests.ledger.records import record

START = at("2026-03-10T08:00")
WHY = ("--reason", "a test")


def test_jobs_stored_under_another_name_are_refused_until_that_import_is_void(centre):
    path = DATA / "cases/requeued.sacct"
    [first] = centre.rows("import", path, "--timezone", "UTC")
    before = centre.everything()

    for options, cause in (
        (["--timezone", "Asia/Kolkata"], "5.5 h later"),
        (["--timezone", "UTC", "--site", "other"], "under site local, not other"),
        (["--timezone", "UTC", "--cluster", "beta"], "under cluster alpha, not beta"),
    ):
        refusal = centre.run("import", path, *options, status=1).stderr
        assert "3 jobs would be charged twice" in refusal
        assert cause in refusal
    assert centre.everything() == before

    [forced] = centre.rows("import", path, "--timezone", "UTC", "--cluster", "beta", "--force")
    assert centre.rows("usage")[0]["runs"] == 6
    assert centre.rows("void", "--import", forced["import_id"], "--dry-run")[0]["runs"] == 3
    centre.run("void", "--import", forced["import_id"], *WHY)
    assert centre.everything() == before

    centre.run("void", "--import", first["import_id"], *WHY)
    assert centre.rows("usage")[0]["runs"] == 0
    assert [each["void"] for each in centre.rows("imports")] == [True, True]
    assert centre.rows("import", path, "--timezone", "UTC")[0]["accepted"] == 3
    assert centre.everything() == before


def test_voiding_an_import_leaves_what_a_probe_has_reported_too(embedded):
    embedded.apply(site())
    counts = embedded.load(job(1, START, 1), job(2, START, 1))
    embedded.send(records=[record(2, START, 3600)])

    embedded.run("void", "--import", counts["import_id"], *WHY)
    assert [row["job_id"] for row in embedded.rows("jobs")] == ["2"]

    embedded.run("void", "--job", 2, *WHY)
    embedded.send(records=[record(2, START, 7200)])
    assert embedded.rows("jobs") == []
    assert "not charged, by journal entry 3" in embedded.run("explain", 2).stdout
    embedded.run("void", "--job", 2, "--undo", *WHY)
    assert embedded.balance()["used_hours"] == 2


def test_what_a_void_import_said_does_not_outrank_the_corrected_file(embedded):
    wrong = [
        job(1, START, 10, 80),
        job(2, START, 1, account="zzzzzzz"),
        job(3, START, 1).replace("cpu=1", "cpu=x"),
    ]
    mistakes = [embedded.load(*wrong, status=1)["import_id"] for _ in range(6)]
    embedded.run("void", "--import", mistakes[0], "--user", "ann", *WHY, status=2)
    assert "2 runs will stay" in embedded.run("void", "--import", mistakes[0], *WHY).stdout
    for each in mistakes[1:]:
        embedded.run("void", "--import", each, *WHY)
    assert embedded.rows("jobs") == embedded.rows("rejects", "list") == []

    embedded.load(job(1, START, 10), job(2, START, 1), wrong[2], status=1)

    assert [(row["project"], row["used_hours"]) for row in embedded.rows("balance")] == [("astro", 11)]
    assert len(embedded.rows("rejects", "list")) == 1
