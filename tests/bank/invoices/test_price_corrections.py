"""What is billed for a month after it was closed."""

from tests.bank.invoices.test_customer_invoices import billing, listed, text_of
from tests.bank.invoices.test_invoices import figures, priced
from tests.centre import job


def correct(centre, period, *options):
    return centre.rows("correct-prices", period, *options, "--reason", "a typo")


def test_next_years_price_without_a_date_leaves_closed_months_alone(embedded):
    embedded.apply(billing({"per_hour": 1}))
    embedded.load(job(1, "2026-01-05T00:00", 10))
    embedded.run("close", "2026-01", "--force")
    applied = embedded.apply(billing({"per_hour": 3}))
    assert figures(embedded, "2026-02") == {}
    assert "correct-prices" in applied.stderr

    embedded.load(job(2, "2026-01-06T00:00", 5), job(3, "2026-02-06T00:00", 100))
    assert figures(embedded, "2026-02") == {"astro": (100, 5, 0, 305)}
    dated = embedded.apply(billing({"per_hour": 3}, {"per_hour": 4, "from": "2026-02-01"}))
    assert "correct-prices" not in dated.stderr


def test_each_correction_bills_only_its_own_difference(embedded):
    embedded.apply(billing({"per_hour": 1}))
    embedded.apply(priced({"per_hour": 100}, currency="JPY", timezone="Asia/Tokyo") | {"site": "south"})
    for first, name in ((10, "north"), (20, "south")):
        rows = [job(first, "2026-01-05T00:00", 10), job(first + 1, "2026-02-05T00:00", 20)]
        embedded.load(*rows, options=["--site", name])
    embedded.run("close", "2026-Q1", "--force")
    embedded.apply(billing({"per_hour": 3}))
    embedded.apply(priced({"per_hour": 7}, currency="JPY", timezone="Asia/Tokyo") | {"site": "south"})

    assert correct(embedded, "2026-01", "--dry-run")[0]["amounts"] == {"EUR": 20, "JPY": -930}
    assert figures(embedded, "2026-04") == {}
    assert correct(embedded, "2026-01", "--site", "north", "--category", "cpu")[0]["amounts"] == {"EUR": 20}
    assert correct(embedded, "2026-01", "--site", "north") == []
    embedded.run("close", "2026-04", "--force")

    # Two more come before the next invoice, and the last has no price for January.
    embedded.apply(billing({"per_hour": 2}))
    assert correct(embedded, "2026", "--site", "north")[0]["amount"] == -10 + 20
    embedded.apply(billing({"per_hour": 5, "from": "2026-02-01"}))
    assert correct(embedded, "2026-Q1", "--site", "north")[0]["amount"] == 60
    embedded.load(job(3, "2026-01-06T00:00", 1), options=["--site", "north"])
    embedded.run("close", "2026-05", "--force")
    assert listed(embedded, "2026", "site", "net") == [
        ("north", 30),
        ("south", 3000),
        ("north", 20),
        ("north", 72),
    ]
    assert figures(embedded, "2026-06") == {}
    assert "correction of the prices of 2026-01" in embedded.run("journal", "--project", "astro").stdout
    for wrong in (["2026-06"], ["2026-01", "--site", "nort"], ["2026-01", "--category", "QPU"]):
        embedded.run("correct-prices", *wrong, "--reason", "r", status=1)


def test_hours_that_were_closed_without_a_price_can_get_one(embedded, tmp_path):
    embedded.apply(billing({"per_hour": 1, "from": "2026-01-10"}))
    embedded.load(job(1, "2026-01-09T17:00", 8))
    embedded.run("close", "2026-01", "--force")
    embedded.apply(billing({"per_hour": 1}))
    assert figures(embedded, "2026-02") == {}
    correct(embedded, "2026-01")
    embedded.run("close", "2026-02", "--force")
    assert [(row["amount"], row["unpriced_hours"]) for row in embedded.rows("invoice", "2026")] == [(8, 0)]
    [debit] = embedded.rows("invoices", "2026-02", "--pdf", tmp_path)
    assert "Debit note" in text_of(debit["file"])
    assert "No price applies" not in text_of(debit["file"])


def test_a_refund_goes_to_the_customer_who_was_billed_and_with_that_tax(embedded):
    embedded.apply(billing({"per_hour": 1}))
    embedded.load(job(1, "2026-01-05T00:00", 100))
    embedded.run("close", "2026-01", "--force")
    embedded.run("move", "--job", 1, "--to-project", "cosmo", "--reason", "r")
    embedded.run("close", "2026-02", "--force")
    [_, (cosmo,)] = listed(embedded, "2026-02", "number")
    embedded.apply(billing({"per_hour": 1}, tax_percent=25))
    embedded.run("refund", "--job", 1, "--reason", "r")
    assert listed(embedded, "2026-03", "customer", "total", "corrects") == [("cosmo", -120, [cosmo])]
    embedded.apply(billing({"per_hour": 1}, tax_percent=25, bill_by="group"))
    assert listed(embedded, "2026-03", "customer", "total", "corrects") == [("cosmo", -120, [cosmo])]


def test_a_quarter_has_each_months_tax(embedded):
    changes = [{"from": "2026-03-01", "percent": "5,5 %"}, {"from": "2026-02-01", "percent": 25}]
    embedded.apply(billing({"per_hour": 1}, tax_changes=changes))
    embedded.load(*(job(month, f"2026-0{month}-05T00:00", 100) for month in (1, 2, 3)))
    embedded.run("close", "2026-Q1", "--force")
    assert listed(embedded, "2026-Q1", "taxes") == [({"5.5": 5.5, "20": 20, "25": 25},)]
    midway = billing({"per_hour": 1}, tax_changes=[{"from": "2026-07-15", "percent": 21}])
    assert "first day of a month" in embedded.apply(midway, status=1).stderr
