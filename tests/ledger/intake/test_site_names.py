"""A site's name in another letter case makes no second site."""

from gridtally.ledger.context import Caller
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import SiteApplied
from gridtally.ledger.site.site_file import Site
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.admin_pb2 import Decision
from gridtally_probe.wire.usage_pb2 import Heartbeat, UsageBatch
from tests.centre import HEADER, at, job, site
from tests.ledger.records import record

DOUBLE = [{"name": "all", "charge": {"CPU": {"cpus": 2}}}]


def report(job_id, name):
    reported = record(job_id, at("2026-01-05T00:00"), 3600)
    reported.site = name
    return reported


def hours_by_site(centre):
    return {
        row["site"]: row["charged_seconds"] / 3600 for row in centre.rows("usage", "--by", "site,category")
    }


def test_apply_and_import_refuse_it_and_a_probe_s_jobs_go_to_the_site_that_is_meant(centre):
    centre.apply(site(rules=DOUBLE))
    jobs = centre.write(f"{HEADER}\n{job(1, '2026-01-05T00:00', 1)}\n")
    for refusal in (
        centre.apply(site(site="North"), status=1),
        centre.run("import", jobs, "--site", "North", status=1),
        centre.run("import", jobs, "--site", "NORTH", "--dry-run", status=1),
    ):
        assert "the books have the site north" in refusal.stderr
    beat = Heartbeat(site="North", cluster="alpha", sent_time=at("2026-01-06T00:00"))
    centre.send(records=[report(1, "North"), report(2, "North")], heartbeat=beat)
    centre.send(records=[report(1, "north")])
    assert hours_by_site(centre) == {"north": 4}
    assert [row["site"] for row in centre.rows("sources")] == ["north"]


def test_such_a_probe_may_send_and_reconcile_with_the_site_s_token(embedded):
    embedded.apply(site())
    token = embedded.run("token", "create", "--role", "probe", "--site", "north").stdout.strip()
    records = [report(1, "North")]
    with Connection(embedded.serve(), token) as probe:
        batch = UsageBatch(format_version=1, records=records)
        probe.call(ingest.SubmitRequest(batch=batch), ingest.SubmitResponse)
        assert not probe.call(ingest.CompareRequest(records=records), ingest.CompareResponse).differences


def test_books_that_hold_both_spellings_keep_them_apart(embedded):
    embedded.send(records=[report(1, "North")])
    assert "the books have the site North" in embedded.apply(site(), status=1).stderr
    # As a release without the check would.
    call = embedded.service.context_for(Caller("olga", "operator"))
    append_entry(call, Decision(), lambda _: SiteApplied(site=Site.model_validate(site())))
    embedded.send(records=[report(1, "North"), report(2, "north")])
    assert hours_by_site(embedded) == {"North": 1, "north": 1}
    embedded.apply(site(site="North", rules=DOUBLE))
    embedded.apply(site(title="The other"))
    embedded.load(job(3, "2026-01-05T00:00", 1), options=["--site", "North"])
    assert hours_by_site(embedded) == {"North": 4, "north": 1}
