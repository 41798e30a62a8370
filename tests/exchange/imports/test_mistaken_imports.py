"""An import copes with duplicates and bad files, and a dry run books nothing."""

import json

import pytest

from tests.centre import DATA, HEADER, at, job

START = at("2026-03-10T08:00")


def test_one_job_in_two_files_under_two_names_is_refused(embedded):
    files = [
        embedded.write(f"{HEADER}\n{job(1, START, 1, cluster=name)}\n") for name in ("alpha", "beta", "alpha")
    ]

    assert "1 job would be charged twice" in embedded.run("import", *files, status=1).stderr
    assert embedded.rows("jobs") == []
    assert embedded.rows("import", files[0], files[2])[0]["repeated"] == 1


@pytest.mark.parametrize("name", ["sacct.json", "sacct-rich.psv", "scontrol-job-d-live.txt"])
def test_no_feed_reader_claims_slurms_files(embedded, name):
    text = (DATA / "slurm" / name).read_bytes()
    if name.endswith(".json"):
        whole = json.loads(text)
        text = json.dumps({"meta": whole["meta"], **whole})

    [counts] = embedded.rows("import", embedded.write(text), "--timezone", "UTC")

    assert counts["accepted"] >= 1


def test_a_dry_run_of_an_import_counts_and_books_nothing(embedded):
    embedded.load(job(1, START, 1))

    counts = embedded.load(job(1, START, 1), job(2, START, 1), options=["--dry-run"])

    assert (counts["repeated"], counts["accepted"]) == (1, 1)
    assert embedded.rows("usage")[0]["runs"] == 1


def test_one_bad_file_does_not_hold_up_the_others(embedded):
    good = embedded.write(f"{HEADER}\n{job(1, START, 1)}\n")

    result = embedded.run("import", embedded.write("a shopping list\n"), good, status=1)

    assert "1 accepted" in result.stdout
    assert "file2.txt" in result.stderr
