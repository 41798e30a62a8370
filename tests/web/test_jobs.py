from tests.centre import job, site
from tests.web.portal import Portal


def test_a_user_finds_a_job_and_reads_why_it_cost_what_it_did(embedded):
    embedded.apply(site())
    embedded.load(job(1, "2026-03-01T10:00", 2, cpus=4), job(2, "2026-03-02T10:00", 1, user="bob"))
    ann = Portal(embedded).visitor("user", "ann")
    jobs = ann.open("/jobs")
    assert [(row["Job"], row["Charged hours"]) for row in jobs.table("Jobs")] == [("1", "8.00 CPU")]
    assert ann.open(jobs.link("1")).tile("CPU hours charged") == "8.00"
    ann.open("/job?id=2", status=404)
