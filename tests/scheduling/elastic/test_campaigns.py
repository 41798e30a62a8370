"""Campaigns: each job's events count once, and the rest says how many jobs to submit."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest

from gridtally.ledger.context import Caller
from gridtally.ledger.journal.entries import Campaign
from gridtally.scheduling.elastic.rules.campaigns import CampaignTotals, JobShare, JobStart
from gridtally.scheduling.elastic.service import campaigns, sizing
from gridtally_probe.errors import AccessError, UnavailableError
from gridtally_probe.wire import elastic_pb2 as wire
from tests.centre import grant, job, site
from tests.scheduling.elastic.test_elastic import OUTSIDE, YEAR, in_condor
from tests.web.portal import Portal

CREATE = ("campaign", "create", "mc", "--project", "astro", "--events", 2000, "--work-per-event", 500)
NOW = int(time.time())


def set_up(centre):
    projects = {"astro": {"members": ["ann", "al"], "leaders": ["lea"]}, "bio": {"leaders": ["bob"]}}
    hosts = [{"names": "n1", "scores": [{"score": 6}]}]
    centre.apply(site(projects=projects, hosts=hosts, grants=[grant("g", 10**6, **YEAR)]))


def as_person(centre, role, login):
    centre.serve()
    token = centre.run("token", "create", "--role", role, "--login", login).stdout.strip()
    return OUTSIDE | {"GRIDTALLY_TOKEN": token}


def status(centre, *options, **how):
    return centre.rows("campaign", "status", "mc", *options, **how)[0]


def report(centre, number, events, submitted=NOW, restarts=0, **flags):
    record = sizing.slot_record(submitted)
    record.local_id = record.job_id = str(number)
    request = wire.ReportEventsRequest(
        campaign="mc", job=wire.ElasticJob(record=record, restarts=restarts), events=events, **flags
    )
    return campaigns.report_events(centre.service.context_for(Caller("ann", "user", login="ann")), request)


@pytest.fixture
def running(embedded):
    set_up(embedded)
    embedded.run(*CREATE)
    return embedded


def test_a_leader_sets_a_target_and_a_members_jobs_reach_it(centre):
    set_up(centre)
    lea, ann = as_person(centre, "leader", "lea"), as_person(centre, "user", "ann")
    assert "Dry run" in centre.run(*CREATE, "--dry-run", env=lea).stdout
    assert centre.rows("campaign", "status") == []
    assert "Journal entry" in centre.run(*CREATE, env=lea).stdout
    assert "No change" in centre.run(*CREATE, env=lea).stdout
    assert status(centre, env=ann)["jobs_to_submit"] == 1

    size = ("elastic", "--campaign", "mc", "--seconds", 36_000)
    jobs = [ann | in_condor(centre, f"7.{task}") for task in range(5)]
    centre.run(*size, "--dry-run", env=jobs[4])
    for _ in range(2):
        [row] = centre.rows(*size, env=jobs[0])
        assert (row["events"], row["power"], row["work_basis"]) == (648, 12, "first guess")
    now = status(centre, env=ann)
    assert (now["jobs_under_way"], now["events_under_way"], now["jobs_to_submit"]) == (1, 648, 3)
    assert centre.run("campaign", "status", "mc", "--queued", 2, "--bare", env=ann).stdout == "1\n"
    assert [centre.rows(*size, env=job)[0]["events"] for job in jobs[1:]] == [648, 648, 56, 0]
    assert status(centre)["jobs_to_submit"] == 0

    def tell(task, events):
        return centre.rows("campaign", "report", "mc", "--events", events, env=jobs[task])[0]["added_events"]

    assert [tell(0, 648), tell(0, 648), tell(1, 648), tell(2, 0), tell(3, 56)] == [648, 0, 648, 0, 56]
    assert status(centre)["jobs_to_submit"] == 2
    [row] = centre.rows(*size, env=jobs[4])
    assert tell(4, row["events"]) == 648
    now = status(centre)
    assert (now["state"], now["produced_events"], now["jobs_under_way"]) == ("complete", 2000, 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: report(centre, number // 2, 10), range(24)))
    assert status(centre)["produced_events"] == 2120
    kept = [doc for kind in ("campaign-job", "campaign-tally") for doc in centre.books.store.scan(kind)]
    assert kept
    assert not any("ann" in f"{doc.id} {doc.body} {doc.tag}" for doc in kept)


def test_only_its_own_project_sees_sets_or_feeds_a_campaign(running):
    ann, bob = as_person(running, "user", "ann"), as_person(running, "leader", "bob")
    assert running.rows("campaign", "status", env=bob) == []
    for command in (
        ("campaign", "report", "mc", "--events", 1),
        ("campaign", "change", "mc", "--close"),
        ("elastic", "--campaign", "mc"),
    ):
        assert "no campaign mc" in running.run(*command, env=bob | in_condor(running), status=1).stderr
    assert "leader of astro" in running.run(*CREATE, env=bob, status=1).stderr
    assert "you have the role user, but" in running.run(*CREATE, env=ann, status=1).stderr
    ask = ("elastic", "--seconds", 1, "--power", 1, "--work-per-event", 1, "--project", "astro")
    assert "not one of the projects" in running.run(*ask, env=bob, status=1).stderr
    running.load(job(9, NOW - 7200, 1, user="al", cluster="any", submit=NOW - 9000))
    assert (
        "no job 9"
        in running.run("campaign", "report", "mc", "--events", 1, "--job", 9, env=ann, status=1).stderr
    )
    assert report(running, 9, 1, NOW - 9000).added_events == 1, "from inside, with a fellow member's token"
    running.load(job(10, NOW - 7200, 1, user="bob", account="bio", cluster="any", submit=NOW - 9000))
    with pytest.raises(AccessError, match="not one of ann's"):
        report(running, 10, 1, NOW - 9000)


def test_a_campaign_is_changed_on_purpose_only(running):
    assert "campaign change" in running.run(*CREATE, "--events", 5, status=1).stderr
    assert "no project astor" in running.run(*CREATE, "--project", "astor", status=1).stderr
    assert "letters, digits" in running.run(*CREATE[:2], "a/b", *CREATE[3:], status=2).stderr
    running.run("campaign", "change", "mc", "--cap", 300)
    assert status(running)["jobs_to_submit"] == 7
    assert running.rows("elastic", "--campaign", "mc", env=in_condor(running))[0]["bound"] == "cap"
    running.run("campaign", "change", "mc", "--close")
    assert running.run("elastic", "--campaign", "mc", "--bare", env=in_condor(running, "8.0")).stdout == "0\n"
    assert (status(running)["state"], status(running)["jobs_to_submit"]) == ("closed", 0)


def test_a_requeued_job_counts_once_and_a_reused_id_again(running):
    def total(*arguments, **how):
        return report(running, *arguments, **how).produced_events

    first = NOW - 5000
    assert [total(1, 100, first), total(1, 90, first), total(1, 0, first)] == [100, 100, 100]
    assert total(1, 80, first + 600, restarts=1) == 80
    assert total(1, 100, first) == 80, "a late report of the earlier run"
    assert total(1, 7, first + 4000) == 87, "another job, with the same id"
    assert total(1, 5, first + 4100, restarts=1) == 85
    assert total(1, 60, first + 600, restarts=1, correct=True) == 65
    assert total(1, 6, first + 4200, restarts=2) == 66, "it goes on from the nearer of the two"
    assert total(2, 10, NOW - 90 * 86_400) + 10 == total(2, 10, restarts=1), "too long after for a requeue"
    assert total(3, 10, restarts=0) + 2 == total(3, 12, restarts=1), "HTCondor keeps the submit time"


def test_the_work_per_event_is_learnt_from_the_jobs_that_went_well(running):
    def run(number, hours, events, **columns):
        running.load(job(number, NOW - 40 * 3600, hours, cpus=2, **columns))
        running.run("campaign", "report", "mc", "--job", number, "--events", events)
        now = status(running)
        return now["work_per_event"], now["work_basis"]

    run(1, 1, 108)
    run(2, 30, 1, state="TIMEOUT")
    run(3, 30, 1, state="FAILED")
    assert run(4, 2, 216) == (500, "first guess")
    assert run(5, 30, 2) == (400, "median of 3 accounted jobs")
    [row] = running.rows("elastic", "--campaign", "mc", "--seconds", 36_000, env=in_condor(running))
    assert row["events"] == 810


def test_sums_and_shares_stay_in_step_whichever_write_fails(running, monkeypatch):
    chance, store = random.Random(3), running.books.store
    put = store.put

    def failing(kind, docs):
        luck = chance.random()
        refused = put(kind, docs) if luck > 0.15 else None
        if luck < 0.3:
            raise UnavailableError("lost, before or after the write")
        return refused

    monkeypatch.setattr(store, "put", failing)
    waiting = [*range(1, 41)] * 3
    while waiting:
        chance.shuffle(waiting)
        with suppress(UnavailableError):
            report(running, waiting[-1], waiting[-1])
            waiting.pop()
    assert (status(running)["produced_events"], status(running)["jobs_reported"]) == (820, 40)


def test_a_dead_jobs_events_are_offered_again_and_the_tally_stays_small():
    campaign = Campaign(name="mc", project="astro", target_events=100, work_per_event=Decimal(1))
    fresh = JobShare((JobStart(NOW, 0),))
    claim = fresh.claiming(100, "1", NOW, 7200, 5400)
    tally = CampaignTotals().after(fresh, claim, "key", NOW, 0)
    assert [tally.jobs_to_submit(campaign, NOW + later) for later in (7200, 7501)] == [0, 1]
    for number in range(2000):
        tally = tally.after(fresh, fresh.reporting(1, JobStart(NOW, 0)), str(number), NOW + 8000, 0)
    assert (tally.produced_events, tally.claims) == (2000, {})
    assert len(tally.samples) < 80
    assert sum(sample.number < 1000 for sample in tally.samples) >= 3, "for when the probe is far behind"


def test_the_portal_shows_members_their_campaigns(running):
    report(running, 1, 500)
    portal = Portal(running)
    ann, bob = portal.visitor("user", "ann"), portal.visitor("leader", "bob")
    page = ann.open("/campaigns")
    [row] = page.table("Campaigns")
    assert (row["Done"], row["Produced"], row["Jobs to submit"]) == ("25.0%", "500", "3")
    one = ann.open(page.link("mc"))
    assert one.tile("Still to produce") == "1,500"
    assert one.table("Produced so far")[-1]["Produced"] == "500"
    assert "No campaign" in bob.open("/campaigns").text
    bob.open("/campaigns?name=mc", status=404)
