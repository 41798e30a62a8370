"""The published behaviour of Jean Zay, and real schedulers' output, in both modes."""

import csv
from collections import Counter

import pytest

from tests.centre import DATA, JEAN_ZAY


def table(path):
    with path.open(newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def test_jean_zay_charges_each_job_as_its_rules_say(centre):
    centre.run("apply", JEAN_ZAY)
    [counts] = centre.rows("import", DATA / "slurm/sacct-no-free-text.psv")

    runs, charged = Counter(), Counter()
    for row in centre.rows("jobs"):
        for category, seconds in row["charges"].items():
            runs[row["job_id"], row["project"], category] += 1
            charged[row["job_id"], row["project"], category] += seconds
    expected = table(JEAN_ZAY.with_name("expected.tsv"))
    assert {key: (runs[key], charged[key]) for key in runs} == {
        (row["job_id"], row["project"], row["category"]): (int(row["runs"]), int(row["charged_seconds"]))
        for row in expected
    }
    assert (counts["read"], counts["accepted"], counts["not_a_run"]) == (54, 52, 2)
    assert {row["job_id"] for row in centre.rows("jobs", "--flagged")} == {"26", "44+0"}
    assert sum(row["charged_seconds"] for row in centre.rows("usage", "--by", "category")) == charged.total()
    explained = centre.run("explain", "17").stdout
    for fact in (
        "20 CPUs, 1 GPU",
        "20 physical cores",
        "rounded up: 2, not 1",
        "2 gpus x 4 s = 8 s",
        "version 1",
    ):
        assert fact in explained


def test_idracct_prints_the_published_layout(centre):
    folder = DATA / "acceptance/idracct"
    centre.run("apply", JEAN_ZAY)
    centre.run("import", folder / "jobs.sacct")

    for name, options in (("full", []), ("v100", ["-a", "V100"]), ("summary", ["-s"])):
        printed = centre.run("--at", "2019-11-15", "--project", "prj1", *options, program="idracct").stdout
        assert printed.startswith("Derniere mise a jour le ")
        assert printed.splitlines()[1:] == (folder / f"{name}.txt").read_text().splitlines()[1:]
    [alert] = centre.rows("alerts")
    assert (alert["kind"], alert["project"], alert["category"], alert["threshold"]) == (
        "threshold",
        "prj1",
        "V100",
        75,
    )
    english = centre.run("--at", "2019-11-15", "-p", "999999", "--english", program="idracct").stdout
    assert " V100 (from 2019-11-01 to 2020-10-31)" in english
    [row] = centre.rows("--at", "2019-11-15", "-p", "prj1", "-a", "cpu", program="idracct")
    assert [(user["user"], user["used_hours"]) for user in row["users"]] == [
        ("login1", 42809),
        ("login2", 12014),
    ]


@pytest.mark.parametrize("case", table(DATA / "cases/expected.tsv"), ids=lambda case: case["file"])
def test_inputs_that_broke_other_tools(embedded, case):
    embedded.run("import", DATA / "cases" / case["file"], "--timezone", case["timezone"])

    assert embedded.rows("usage") == [
        {name: int(case[name]) for name in ("runs", "cpu_seconds", "gpu_seconds")}
    ]


def test_htcondor_history_and_epochs_charge_each_second_once(centre):
    folder = DATA / "htcondor"
    for pattern in ("history*", "epoch_history*", "history*"):
        centre.run("import", *sorted(folder.glob(pattern)), "--cluster", "ap01")

    jobs = {row["job_id"]: row for row in centre.rows("jobs")}
    for expected in table(folder / "expected.tsv"):
        for name in ("cpu_seconds", "gpu_seconds"):
            found = jobs.get(expected["job_id"], {name: 0})[name]
            assert found == pytest.approx(int(expected[name]), abs=int(expected["tolerance"])), expected
    assert jobs["24.0"]["project"] == "group_juno"
    assert "Attempt    2 of 2" in centre.run("explain", "8.0").stdout
