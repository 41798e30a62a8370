"""The server's side: feeds on a schedule, and the Gratia collector's endpoint."""

import json
import logging
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from unittest.mock import Mock
from urllib.parse import parse_qs, urlencode

import pytest
import trustme
import urllib3
from pydantic import ValidationError

from gridtally.api.http import HttpServer
from gridtally.api.local import LocalClient
from gridtally.api.server import Server
from gridtally.api.service import Service
from gridtally.app.startup import open_books
from gridtally.exchange.feeds.outgoing.feed import Feed
from gridtally.exchange.feeds.outgoing.job_sender import send_whole
from gridtally.exchange.feeds.rules import Style
from gridtally.exchange.feeds.settings import Destination, FeedSettings
from gridtally.exchange.feeds.tasks import listeners, tasks
from gridtally.ledger.context import Caller
from gridtally.values.days import days_of
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.wire.feeds_pb2 import GetFeedSettingsRequest, GetFeedSettingsResponse
from gridtally_probe.wire.query_pb2 import Selection
from tests import servers
from tests.centre import at, job, set_clock, site
from tests.exchange.feeds.scenes import FIXTURES, apel_records, january, other_centre, receiver
from tests.exchange.feeds.test_import import LAUGHS
from tests.settings import Settings

SECRET = "a-long-enough-secret"
PATH = "/gratia-servlets/rmi"


def configured(centre, **sections):
    return replace(centre.service, settings=Settings(**dict(centre.settings) | sections))


def round_at(centre, moment, **target):
    """As a server that has just been started."""
    service = configured(centre, feeds={"send": {"grid": target}})
    [task] = tasks(replace(service, books=set_clock(at(moment), open_books(centre.books.store))))
    task.work()


def taken(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    rows = [row for path in paths for row in apel_records(path.read_text())]
    for path in paths:
        path.unlink()
    return rows


@contextmanager
def collector(centre, probes, **server):
    section = {"collector": {"listen": "127.0.0.1:0", "probes": probes}}
    ticking = set_clock(count(at("2026-06-01T00:00")).__next__, open_books(centre.books.store))
    service = replace(configured(centre, feeds=section, server=server), books=ticking)
    [listener] = listeners(service, "")
    http = HttpServer(listener, service.settings.server)
    http.start()
    try:
        yield http.url
    finally:
        http.stop()


def post(url, content, probe="ce", command="multiupdate", headers=None):
    body = urlencode({"command": command, "from": probe, "arg1": content})
    answer = urllib3.request("POST", url, body=body, headers=headers, retries=False, timeout=60)
    return answer.status, answer.data.decode()


def test_a_site_moves_over_and_goes_on_publishing(centre):
    """Its old probe posts to the collector, the new one starts, and APEL hears of each job once."""
    centre.apply(site(cutovers=[{"on": "2026-01-15", "old": "gratia:*", "new": "alpha"}]))
    rows = [job(day, f"2026-01-{day}T10:00", 1, day) for day in (13, 14, 15)]
    probes = {"slurm:ce": {"site": "north", "cluster": "ce", "secret_file": str(centre.write(SECRET))}}
    with other_centre(centre, "old") as old, collector(centre, probes) as url:
        old.load(*rows)
        for _ in range(2):
            old.run("export", "gratia", "--url", f"{url}/{SECRET}{PATH}", "--probe-name", "slurm:ce")
    servers.wait_for(lambda: not centre.service.backlog())
    centre.load(*rows)

    assert {row["cluster"]: row["cpu_seconds"] for row in centre.rows("usage", "--by", "cluster")} == {
        "gratia:ce": (13 + 14) * 3600,
        "alpha": 15 * 3600,
    }
    outgoing = centre.folder / "outgoing"
    outgoing.mkdir()

    def published(moment):
        round_at(centre, moment, format="apel-sync", folder=str(outgoing))
        return {row["SubmitHost"]: int(row["NumberOfJobs"]) for row in taken(outgoing)}

    assert published("2026-01-20T00:00") == {"gratia:ce": 2, "alpha": 1}
    assert published("2026-01-21T00:00") == {}
    centre.apply(site(cutovers=[{"on": "2026-01-01", "old": "gratia:*", "new": "alpha"}]))
    assert published("2026-03-01T00:00") == {"gratia:ce": 0, "alpha": 3}
    assert len(apel_records(centre.run("export", "apel-jobs", "--to", "2026-01-14").stdout)) == 2


def test_a_schedule_sends_new_late_and_corrected_jobs_and_nothing_twice(embedded, tmp_path):
    outgoing = tmp_path / "outgoing"
    outgoing.mkdir()

    def sent(moment):
        round_at(embedded, moment, format="apel-jobs", folder=str(outgoing))
        return sorted(
            (row["LocalJobId"].split(":")[2], row["VO"]) for row in taken(outgoing) if "LocalJobId" in row
        )

    days = [job(day, f"2026-01-{day:02}T00:00", 1) for day in range(1, 10)]
    embedded.load(job(90, "2025-12-20T00:00", 1), *days)
    assert len(sent("2026-01-10T00:00")) == 9  # Not December's: a new feed starts with its month.
    embedded.load(job(10, "2026-01-09T05:00", 1))
    assert sent("2026-01-10T00:30") == []  # A restart does not bring the next round forward.
    assert sent("2026-01-10T01:00") == [("10", "astro")]
    assert sent("2026-01-10T02:00") == []

    embedded.load(job(11, "2026-01-07T05:00", 1), job(12, "2026-02-10T00:00", 1))
    for project, moment, late in (
        ("bio", "2026-03-01T00:00", ["11", "12"]),
        ("astro", "2026-03-02T00:00", []),
    ):
        embedded.run("move", "--job", "8", "--to-project", project, "--reason", "wrong account")
        assert sent(moment) == [*((name, "astro") for name in late), ("8", project)]
    assert {b"ann" in doc.body for doc in embedded.books.store.scan("feed_run")} == {False}


def test_a_round_adds_up_only_the_months_that_have_changed(centre, monkeypatch):
    (outgoing := centre.folder / "outgoing").mkdir()
    centre.load(*(job(month, f"2026-0{month}-10T00:00", 1) for month in (1, 2, 3)))
    target = {"format": "apel-jobs", "folder": str(outgoing), "since": "2026-01-01"}
    [task] = tasks(configured(centre, feeds={"send": {"grid": target}}))
    set_clock(at("2026-04-05T00:00"))
    task.work()
    assert len(taken(outgoing)) == 3

    centre.load(job(4, "2026-02-20T00:00", 1))
    set_clock(at("2026-04-05T01:00"))
    monkeypatch.setattr(centre.books.store, "totals", totals := Mock(wraps=centre.books.store.totals))
    task.work()
    assert [row["LocalJobId"].split(":")[2] for row in taken(outgoing)] == ["4"]
    scopes = [call.args[0] for call in totals.call_args_list]
    assert [range(scope.first_day, scope.last_day + 1) for scope in scopes] == [days_of("2026-02")]


def test_a_round_that_fails_goes_on_where_it_stopped(embedded):
    embedded.load(*(job(number, "2026-01-05T00:00", 1) for number in range(1, 451)))
    answers, received = iter(["OK", "Error", "OK", "OK"]), []

    def gratia(path, body):
        if (answer := next(answers)) == "OK":
            received.extend(parse_qs(body.decode())["arg1"][0].splitlines()[1:-1])
            # A second server finds the round taken.
            round_at(embedded, moment, format="gratia", url=url)
        return 200, answer

    with receiver(gratia) as url:
        moment = "2026-01-10T00:00"
        with pytest.raises(UnavailableError, match="did not take"):
            round_at(embedded, moment, format="gratia", url=url)
        moment = "2026-01-10T00:05"
        round_at(embedded, moment, format="gratia", url=url)
    assert len(received) == len(set(received)) == 450


def test_scheduled_tables_are_one_file_a_month(embedded, tmp_path):
    january(embedded)
    folder = tmp_path / "tables"
    folder.mkdir()

    round_at(embedded, "2026-02-20T00:00", format="csv", folder=str(folder), since="2026-01-01")
    assert {path.name: len(path.read_text().splitlines()) - 1 for path in folder.iterdir()} == {
        "grid-2026-01.csv": 8,
        "grid-2026-02.csv": 1,
    }


def test_commands_on_another_host_follow_the_servers_settings(centre):
    feeds = {"site_names": {"north": "FR-NORTH"}, "vos": {"astro": "virgo"}, "default_score": "12.5"}
    feeds |= {
        "auditor": {"project": ["team"]},
        "send": {"osg": {"format": "gratia", "url": f"http://a/{SECRET}"}},
    }
    centre.apply(site())
    centre.load(job(1, "2026-01-05T00:00", 1))
    service = configured(centre, feeds=feeds)
    server = Server(service, "127.0.0.1:0", "admin-secret")
    server.start()
    try:
        env = {"GRIDTALLY_SERVER": server.address, "GRIDTALLY_TOKEN": "admin-secret"}
        for home in (None, str(centre.home)):
            [row] = apel_records(centre.run("export", "apel-jobs", env=env | {"GRIDTALLY_HOME": home}).stdout)
            assert (row["Site"], row["VO"], row["ServiceLevel"]) == ("FR-NORTH", "virgo", "12.500")
        [record] = json.loads(centre.run("export", "auditor", env=env).stdout)
        record |= {"record_id": "other", "meta": {"site_id": ["S"], "team": ["geo"]}}
        centre.run("import", centre.write(json.dumps([record]), ".json"), "--force", env=env)
        assert {row["project"] for row in centre.rows("jobs")} == {"astro", "geo"}

        own = centre.write("feeds: {vos: {astro: ligo}}", ".yaml")
        assert "VO: ligo" in centre.run("export", "apel-jobs", "--settings", own, env=env).stdout
    finally:
        server.stop(0)
    answer = LocalClient(service, Caller("ce", "probe")).call(
        GetFeedSettingsRequest(), GetFeedSettingsResponse
    )
    assert "virgo" in answer.settings
    assert SECRET not in answer.settings


def test_an_auditor_can_send_a_summary_without_zeroes(embedded):
    embedded.load(job(1, "2026-01-05T00:00", 1))
    (outgoing := embedded.folder / "outgoing").mkdir()
    client = LocalClient(embedded.service, Caller("ada", "auditor"))
    feed = Feed(client, "apel-summary", Selection(), Style(FeedSettings()), is_sent=True, zeroes=False)
    send_whole(feed, Destination(folder=str(outgoing)), print)
    assert [row["NumberOfJobs"] for row in taken(outgoing)] == ["1"]


def test_the_collector_knows_each_probe_and_refuses_the_rest(embedded, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    probes = {"ce": {"site": "north", "secret_file": str(embedded.write(SECRET))}}
    probes["here"] = {"site": "south", "loopback": True, "secret_file": str(embedded.write(SECRET[::-1]))}
    records = (FIXTURES / "foreign.xml").read_text()

    with collector(embedded, probes) as base:
        url = f"{base}/{SECRET}{PATH}"
        assert post(base + PATH, records)[0] == post(f"{base}/wrong{PATH}", records)[0] == 403
        assert "SSLCollectorService" in post(base + PATH, records)[1]
        assert post(url, records, "stranger")[0] == 403
        assert post(base + PATH, records, "here")[0] == post(url, records, "here")[0] == 403
        local_url = f"{base}/{SECRET[::-1]}{PATH}"
        for header in ("X-Forwarded-For", "Origin"):
            assert post(local_url, records, "here", headers={header: "x"})[0] == 403
        assert post(url, "xxx", command="update") == (200, "OK")
        assert post(url, "<ProbeDetails></ProbeDetails>", command="URLEncodedUpdate") == (200, "OK")
        for content, status, cause in (
            (LAUGHS, 400, "entities"),
            (records + "<UsageRecord>" + "<a>" * 50, 400, "nested"),
            ("replication|<UsageRecord/>", 400, "not usage-record XML"),
            ("<ProbeDetails/>" * 10_001, 413, "Post too large"),
        ):
            answered, text = post(url, content)
            assert (answered, cause in text) == (status, True)
        assert "compressed" in post(url, records, headers={"Content-Encoding": "gzip"})[1]
        assert "Post too large" in post(url, "a" * (8 * 2**20))[1]
        for fault, status in ((UnavailableError("the disk is full"), 503), (KeyError("a bug"), 500)):
            with monkeypatch.context() as patch:
                patch.setattr(Service, "submit", Mock(side_effect=fault))
                assert post(url, records)[0] == status
        assert embedded.rows("jobs") == []

        assert post(local_url, records, "here") == (200, "OK")
        assert post(local_url, records.replace("PT2M32.0S", "PT2M2S"), "here") == (200, "OK")
    assert embedded.rows("usage", "--by", "site,cluster") == [
        {"site": "south", "cluster": "gratia:here", "runs": 3, "cpu_seconds": 90_484, "gpu_seconds": 122}
    ]
    assert len(embedded.rows("rejects", "list")) == 2
    assert SECRET not in "".join(
        entry.getMessage() for entry in caplog.records if "urllib3" not in entry.name
    )


def test_the_collector_knows_a_probe_by_its_certificate(embedded):
    authority = trustme.CA()
    ca_file = str(embedded.write(authority.cert_pem.bytes()))

    def issued(name):
        return str(
            embedded.write(
                authority.issue_cert(name, common_name=name).private_key_and_cert_chain_pem.bytes()
            )
        )

    probes = {"gridtally": {"site": "north", "certificate_name": "ce.example.org"}}
    own = issued("127.0.0.1")
    tls = {"cert_file": own, "key_file": own, "client_ca_file": ca_file}
    with other_centre(embedded) as old, collector(embedded, probes, tls=tls) as url:
        old.load(job(1, "2026-01-05T00:00", 1))
        for name, status in (("other.example.org", 1), ("ce.example.org", 0)):
            assert embedded.rows("jobs") == []
            old.run(
                "export",
                "gratia",
                "--url",
                url,
                "--ca-file",
                ca_file,
                "--cert-file",
                issued(name),
                status=status,
            )
    assert len(embedded.rows("jobs")) == 1
    with pytest.raises(InputError, match="client_ca_file"):
        listeners(configured(embedded, feeds={"collector": {"probes": probes}}), "")


def test_nothing_is_open_by_default(embedded):
    assert listeners(embedded.service, "") == tasks(embedded.service) == []
    for probe in ({"site": "north"}, {"site": "north", "loopback": True}):
        with pytest.raises(ValidationError, match="say how the probe is known"):
            Settings(feeds={"collector": {"probes": {"ce": probe}}})
