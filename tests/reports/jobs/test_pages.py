import csv
import io

from gridtally.reports.jobs import pages as jobs
from tests.centre import at, job, site
from tests.web.portal import Portal
from tests.web.stories import fill


def ids(page):
    return [row["Job"] for row in page.table("Jobs")]


def test_a_user_sees_their_own_jobs_and_a_leader_those_of_the_project(embedded):
    portal = Portal(fill(embedded))
    bob, ann = portal.visitor("user", "bob"), portal.visitor("leader", "ann")
    listed = bob.open("/jobs")
    assert ids(listed) == ["10", "8", "6", "4", "2"]
    assert bob.open(listed.link("8")).tile("CPU hours charged") == "10.00"
    assert len(ids(ann.open("/jobs"))) == 10
    assert len(bob.client.get("/jobs.csv").text.splitlines()) == 1 + 5
    for refused in ("/jobs?user=ann", "/jobs.csv?user=ann", "/jobs.csv?project=bio"):
        bob.open(refused, status=403)
    bob.open(ann.open("/jobs").link("9"), status=404)
    ann.open("/job?id=11", status=404)

    rows = {
        row["job_id"]: row
        for row in csv.DictReader(io.StringIO(portal.visitor().client.get("/jobs.csv").text[1:]))
    }
    assert len(rows) == 12
    assert [rows["11"][name] for name in ("name", "charged_hours", "end")] == [
        "'=secret()",
        "90.00",
        "2026-03-05T04:00:00+00:00",
    ]


def test_paging_misses_no_job_and_sorting_states_its_bound(embedded, monkeypatch):
    for name, value in {"ROWS": 5, "MAX_SORTED": 20, "MAX_READ": 20}.items():
        monkeypatch.setattr(jobs, name, value)
    rules = [{"name": "gpu", "match": {"partition": "gpu"}, "charge": {"GPU": {"gpus": 1}}}, *site()["rules"]]
    embedded.apply(site(rules=rules, categories={"CPU": {"unit": "h"}, "GPU": {"unit": "h"}}))
    rare = {1, 2, 3, 4, 5, 6, 7, 60}
    embedded.load(
        *(
            job(n, at("2026-03-01") + n * 3600, 1, 61 - n, gpus=1, partition="gpu" if n in rare else "cpu")
            for n in range(1, 61)
        )
    )
    operator = Portal(embedded).visitor()

    def walk(url, onward):
        job_ids = []
        while url:
            page = operator.open(url)
            job_ids += map(int, ids(page) if page.html.table else [])
            url = page.link(onward)
        return job_ids

    assert walk("/jobs", "Older") == list(range(60, 0, -1))
    assert walk("/jobs?category=GPU", "Older") == sorted(rare, reverse=True)
    by_size = operator.open("/jobs").link("CPUs")
    assert walk(by_size, "Next") == list(range(41, 61))
    assert "Only the latest 20 matching runs are sorted" in operator.open(by_size).text
    narrowed = operator.open(f"{by_size}&to=1.3.2026&from=2026-03-01&category=GPU&job=2&job=1")
    assert ids(narrowed) == ["1", "2"]
    assert "Only the latest" not in narrowed.text
