"""The demo shows the product, and never touches real books."""

from tests.centre import site


def test_the_demo_shows_a_report_an_alert_and_a_charge_and_keeps_out_of_real_books(embedded):
    shown = embedded.run("demo").stdout
    assert all(
        text in shown for text in ("PROJET 102 SUR ALPINE", "reached 75%", "rounded up: 2, not 1", "Try next")
    )
    assert {row["kind"] for row in embedded.rows("usage", "--by", "kind")} == {"slurm", "htcondor"}

    embedded.apply(site())
    assert "holds the books of north" in embedded.run("demo", status=1).stderr
