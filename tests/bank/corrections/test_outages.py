"""An outage refunds only the time that it took."""

from tests.centre import job, site


def outage(centre, start, end, *options):
    return centre.run("refund", "--overlap", "--from", start, "--to", end, *options, "--reason", "cooling")


def refunded(centre):
    rows = centre.rows("invoice", "2026", "--by", "month,user")
    return {(row["month"], row["user"]): row["refunded_hours"] for row in rows if row["refunded_hours"]}


def test_each_hour_of_outages_is_refunded_once_in_its_own_month(centre):
    centre.apply(site(timezone="Europe/Paris"))
    long_job = {"job_id": 1, "start": "2026-01-20T00:00", "cpus": 10}
    centre.load(
        job(hours=13 * 24, state="RUNNING", **long_job),
        job(2, "2026-02-01T10:00", 3, user="bob", hosts="n2"),
        job(3, "2026-02-01T05:00", 2, user="cy"),
    )
    assert "2 runs" in outage(centre, "2026-02-01T08:00", "2026-02-01T12:00").stdout
    assert refunded(centre) == {("2026-02", "ann"): 40, ("2026-02", "bob"): 1}
    assert "No change" in outage(centre, "2026-02-01T09:00", "2026-02-01T12:00").stdout

    centre.load(job(hours=19 * 24, **long_job))
    outage(centre, "2026-02-01T11:00", "2026-02-01T14:00", "--nodes", "n1", "--percent", 50)
    outage(centre, "2026-01-31", "2026-01-31")
    assert refunded(centre) == {("2026-01", "ann"): 240, ("2026-02", "ann"): 40 + 10, ("2026-02", "bob"): 1}
    assert "from 2026-02-01 08:00 to 2026-02-01 12:00 CET" in centre.run("explain", 1).stdout

    # A share of the whole job counts where no outage gave more.
    centre.run("refund", "--job", 1, "--percent", 10, "--reason", "r")
    assert sum(refunded(centre).values()) - 1 == 290 + (19 * 24 - 30)
    centre.run("verify")


def test_an_overlap_needs_a_window(embedded):
    assert (
        "--from and --to" in embedded.run("refund", "--job", 1, "--overlap", "--reason", "r", status=1).stderr
    )
