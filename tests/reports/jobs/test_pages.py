from gridtally.reports.jobs import rpc
from gridtally.web import listings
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

    rows = {row["job_id"]: row for row in portal.visitor().csv("/jobs.csv")}
    assert len(rows) == 12
    assert [rows["11"][name] for name in ("name", "charged_hours", "end")] == [
        "'=secret()",
        "90.0",
        "2026-03-05T04:00:00+00:00",
    ]


def test_paging_misses_no_job_where_a_filter_is_applied_after_reading(embedded, monkeypatch):
    monkeypatch.setattr(listings, "_MOST_BATCHES", 2)
    embedded.apply(site(groups={"sky": {}}, projects={"astro": {"group": "sky"}, "bio": {}}))
    embedded.load(*(job(n, at("2026-03-01") + n * 600, 1) for n in range(1, 701)))
    rare = [n for n in range(700, 0, -1) if n < 130 or n % 100 == 0]
    list_jobs = rpc.ROUTES["ListJobs"]

    def sparse(context, request):
        page = list_jobs.answer(context, request)
        jobs = [listed for listed in page.jobs if int(listed.record.job_id) in rare]
        return type(page)(jobs=jobs, next_page_token=page.next_page_token)

    monkeypatch.setitem(rpc.ROUTES, "ListJobs", list_jobs._replace(answer=sparse))
    rows = Portal(embedded).visitor().every_row("/jobs?group=sky", "Jobs")
    assert [int(row["Job"]) for row in rows] == rare


def test_the_id_box_finds_whatever_explain_finds_and_a_flag_gives_its_reason(embedded):
    rules = [{"name": "cpu", "match": {"partition": "cpu"}, "charge": {"CPU": {"cpus": 1}}}]
    embedded.apply(site(rules=rules, projects={"astro": {"members": ["ann"]}}))
    part = job(817, "2026-03-01", 1).replace("817|817", "815_2|817")
    of_stranger = job(3, "2026-03-01", 1, user="una")
    embedded.load(part, job(2, "2026-03-01", 1, partition="unpriced"), of_stranger, status=1)
    operator = Portal(embedded).visitor()

    assert ids(operator.open("/jobs?job=815")) == ["815_2"]
    set_aside = operator.open("/jobs?job=2", follow_redirects=True)
    [explained] = embedded.rows("explain", "2")
    assert all(step.partition(": ")[2] in set_aside.text for step in explained["steps"])
    assert "this job is set aside" in set_aside.text
    assert "Job 2" in operator.open(f"/jobs?job={explained['key']}", follow_redirects=True).text
    assert "the books hold no job 999" in operator.open("/jobs?job=999").text
    assert operator.open("/job?id=999", status=404).html.select_one("input[name=id]")["value"] == "999"

    flagged = {row["job_id"]: "; ".join(row["flags"]) for row in embedded.rows("jobs", "--flagged")}
    assert flagged
    assert {row["Job"]: row["Flags"] for row in operator.open("/jobs?flagged=1").table("Jobs")} == flagged


def test_a_quote_is_that_of_the_command(embedded):
    bob = Portal(fill(embedded)).visitor("user", "bob")
    [quoted] = embedded.rows("quote", "--account", "astro", "--cpus", "40", "--time", "1-00:00:00")
    page = bob.open("/quote?project=astro&cpus=40&time=1-00:00:00")
    assert float(page.tile("CPU hours it would cost")) == quoted["charged_hours"] == 960
    assert page.tile("CPU hours available afterwards") == "-60.00"
    assert "it would overdraw astro" in page.text
    assert "write it as 90m" in bob.open("/quote?project=astro&time=soon", status=400).text
    bob.open("/quote?project=bio&time=1h", status=403)
