"""A feed's record that was set aside is read again with its import's options."""

import json

import pytest

from gridtally.exchange.feeds.incoming import drafts
from gridtally.ledger.intake.rejects import REJECTS
from tests.centre import at, job
from tests.exchange.feeds.scenes import other_centre, set_feeds

XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<JobUsageRecord><LocalJobId>7</LocalJobId><ProjectName>météo</ProjectName><WallDuration>PT1H</WallDuration>
<StartTime>2026-01-05T09:00:00%s</StartTime></JobUsageRecord>"""


def import_with_a_bug(centre, monkeypatch, content, *options):
    with monkeypatch.context() as patch:
        patch.setattr(drafts, "record_fault", lambda record: "a bug in the reader")
        centre.run("import", centre.write(content), *options, status=1)


@pytest.mark.parametrize("kind", ["apel-jobs", "gratia", "auditor", "csv"])
def test_a_retry_gives_what_the_import_would_have(embedded, monkeypatch, kind):
    with other_centre(embedded, "sender") as sender, other_centre(embedded) as unharmed:
        sender.load(job(1, "2026-01-05T00:00", 1, 4), job(2, "2026-01-06T00:00", 2, account="bio"))
        content = sender.run("export", kind).stdout
        unharmed.run("import", unharmed.write(content), "--cluster", "given")
        import_with_a_bug(embedded, monkeypatch, content, "--cluster", "given")

        embedded.run("rejects", "retry", "--dry-run")
        assert embedded.rows("jobs") == []
        embedded.run("rejects", "retry")
        assert embedded.everything() == unharmed.everything()
    assert embedded.rows("import", embedded.write(content), "--cluster", "given")[0]["repeated"] == 2
    assert embedded.rows("rejects", "list") == []


def test_a_retry_keeps_the_time_zone_and_the_encoding(centre, monkeypatch):
    import_with_a_bug(centre, monkeypatch, (XML % "").encode("latin-1"), "--timezone", "Asia/Tokyo")
    centre.run("rejects", "retry")
    [row] = centre.rows("jobs")
    assert (row["project"], at(row["start"])) == ("météo", at("2026-01-05T00:00"))


def test_a_retry_uses_new_settings_and_never_takes_a_record_that_was_cut(embedded):
    record = {"record_id": "7", "start_time": "2026-01-05T00:00:00Z", "stop_time": "2026-01-05T01:00:00Z"}
    record["components"] = [{"name": "Slots", "amount": 4}]
    cut = "APEL-individual-job-message: v0.3\nLocalJobId: 1\nStartTime: 1767225600\nEndTime: 1767229200\n"
    embedded.run(
        "import", embedded.write(json.dumps(record)), embedded.write(f"{cut}WallDuration: 36\n"), status=1
    )

    set_feeds(embedded, auditor={"cpus": ["Slots"]})
    assert "1 record still set aside" in embedded.run("rejects", "retry", status=1).stderr
    assert [row["cpu_seconds"] for row in embedded.rows("jobs")] == [4 * 3600]


@pytest.mark.parametrize(("zone", "runs"), [("Z", 1), ("", 0)])
def test_a_record_of_format_1_is_retried_unless_its_time_zone_is_lost(embedded, monkeypatch, zone, runs):
    import_with_a_bug(embedded, monkeypatch, (XML % zone).replace("é", "e"), "--cluster", "given")
    [(name, reject)] = REJECTS.items(embedded.books.store)
    reject.context.clear()
    REJECTS.update(embedded.books.store, name, lambda _: reject)

    embedded.run("rejects", "retry", status=1 - runs)
    assert [row["cluster"] for row in embedded.rows("jobs")] == ["gratia:given"] * runs
