"""Charges and credits that no job stands behind."""

import pytest

from tests.bank.invoices.test_invoices import figures, priced
from tests.centre import Centre, at, grant, job, set_clock

ASTRO = ("--project", "astro")


def test_hours_reach_balances_and_invoices_and_money_only_invoices(centre):
    set_clock(at("2026-02-10T09:00"))
    terms = {"projects": {"astro": {}}, "grants": [grant("g", 100)]}
    centre.apply(priced({"per_hour": 2}, **terms))
    centre.load(job(1, "2026-01-31T00:00", 10))
    reserved = (
        "charge",
        *ASTRO,
        "--hours",
        70,
        "--category",
        "cpu",
        "--on",
        "2026-01-20",
        "--reason",
        "Reserved",
    )
    assert centre.rows(*reserved, "--dry-run")[0]["charged_hours"] == 70
    for _ in range(2):
        centre.run(*reserved, "--key", "reservation-1")
    assert (centre.balance()["remaining_hours"], centre.thresholds()) == (20, [75])
    centre.run("charge", *ASTRO, "--amount", "1 200,50 EUR", "--on", "2026-01-21", "--reason", "Consulting")
    centre.run("close", "2026-01")
    assert figures(centre, "2026-01", "--by", "description", key="description") == {
        "": (10, 0, 0, 20),
        "Consulting": (0, 0, 0, 1200.5),
        "Reserved": (70, 0, 0, 140),
    }
    assert figures(centre, "2026-02") == {}

    centre.run("credit", *ASTRO, "--amount", "0.5", "--on", "2026-01-21", "--reason", "Rounded")
    assert [row["net"] for row in centre.rows("invoices", "2026-02")] == [-0.5]
    centre.run("credit", *ASTRO, "--hours", 30, "--category", "CPU", "--reason", "Goodwill")
    balance = centre.balance()
    assert (balance["used_hours"], balance["refunded_hours"], balance["remaining_hours"]) == (80, 30, 50)
    statement = centre.rows("statement", *ASTRO, "--from", "2026-01-01", "--to", "2026-06-01")
    assert [statement[0][f"{name}_hours"] for name in ("charged", "refunded", "closing")] == [80, 30, 50]
    assert [row["net"] for row in centre.rows("invoices", "2026")] == [1360.5, -60.5]

    # They are no jobs, so no rule, outage or check takes them for one.
    centre.apply(priced({"per_hour": 2}, weight=3, **terms))
    centre.run("refund", "--from", "2026-01-01", "--to", "2026-02-28", "--reason", "r")
    assert centre.balance()["remaining_hours"] == 60
    assert ([row["job_id"] for row in centre.rows("jobs")], centre.rows("usage")[0]["runs"]) == (["1"], 1)
    assert "Reserved" in centre.run("explain", "manual-2").stdout
    assert "`credit`" in centre.run("void", "--job", "manual-2", "--reason", "r", status=1).stderr
    centre.run("verify")


def test_manual_hours_come_back_from_a_backup(embedded, tmp_path):
    embedded.apply(priced({"per_hour": 2}, grants=[grant("g", 100)]))
    embedded.run("charge", *ASTRO, "--hours", 7, "--category", "CPU", "--on", "2026-01-20", "--reason", "r")
    embedded.run("close", "2026-01")
    embedded.run("backup", tmp_path / "backup.zip")
    fresh = Centre(tmp_path / "fresh")
    fresh.run("restore", tmp_path / "backup.zip")
    assert fresh.balance()["remaining_hours"] == 93
    assert fresh.rows("invoices", "2026") == embedded.rows("invoices", "2026") != []
    fresh.close()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--hours", 1), "name one of the categories of north"),
        (("--hours", -1, "--category", "CPU"), "use `credit`"),
        (("--amount", "1.005"), "EUR has 2 decimals"),
        (("--amount", "5 USD"), "is not a number"),
        (("--amount", "1,000"), "thousands or a decimal"),
        (("--amount", 1, "--on", "2099-01-01"), "not between 1980 and today"),
        (("--amount", 1, "--site", "west"), "name the site"),
        (("--amount", 1, "--project", "astor"), "did you mean astro"),
    ],
)
def test_a_doubtful_charge_is_refused(embedded, options, cause):
    embedded.apply(priced({"per_hour": 2}, projects={"astro": {}}))
    assert cause in embedded.run("charge", *ASTRO, *options, "--reason", "r", status=1).stderr
