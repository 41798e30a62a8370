"""A server and workers from start to SIGTERM: their metrics, their readiness and their logs."""

import contextlib
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from opensearchpy import OpenSearch

from gridtally.exchange.sources.service import raise_source_alerts
from gridtally.stores.opening import BOOKS_FILE
from gridtally_probe.rpc import Connection
from gridtally_probe.wire.ingest_pb2 import SubmitRequest, SubmitResponse
from gridtally_probe.wire.usage_pb2 import Heartbeat, UsageBatch
from tests.centre import Centre, drop_indices, grant, job, site
from tests.ledger.records import record
from tests.operations.monitoring.processes import MONITORING, Process, unexported
from tests.servers import wait_for
from tests.settings import Settings

START = int(time.time()) - 86_400


def submission(*numbers, **more):
    records = [record(number, START, 3600) for number in numbers]
    return SubmitRequest(batch=UsageBatch(format_version=1, records=records, **more))


def silent_source():
    return Heartbeat(site="north", cluster="alpha", sent_time=START, interval_seconds=60, spool_bytes=77)


def configure(centre, **settings):
    (centre.home / "settings.yaml").write_text(yaml.safe_dump({"monitoring": MONITORING} | settings))


def connect(centre, server):
    """Also points the centre's commands at the server."""
    address, token = server.said(r"listening on ([\d.:]+)"), (centre.home / "admin.token").read_text().strip()
    centre.env |= {"GRIDTALLY_SERVER": address, "GRIDTALLY_TOKEN": token}
    return contextlib.closing(Connection(address, token))


def outcomes(scrape):
    return [scrape.value("records_total", outcome=name) for name in ("accepted", "repeated", "set_aside")]


def test_an_embedded_server_reports_and_finishes_the_call_in_hand(embedded, tmp_path):
    embedded.apply(site(projects={"astro": {}}, grants=[grant("g", 2, "2020-01-01", "2099-01-01")]))
    embedded.send(heartbeat=silent_source())
    raise_source_alerts(embedded.books)
    with socket.socket() as deaf, contextlib.ExitStack() as stack:
        deaf.bind(("127.0.0.1", 0))
        hook = {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}/hook-secret"}
        configure(embedded, notifications={"webhooks": [hook]})
        serve = ["serve", "--home", embedded.home, "--listen", "127.0.0.1:0"]
        server = stack.enter_context(Process(tmp_path / "log", *serve, env={"GRIDTALLY_LOG_LEVEL": "DEBUG"}))
        client = stack.enter_context(connect(embedded, server))
        wait_for(lambda: server.get("/ready") == (200, "ready"))
        assert (server.get("/live"), server.get("/")[0]) == ((200, "live"), 404)

        server.said("(webhook.*will be tried again)")
        client.call(submission(1, 2), SubmitResponse)
        client.call(submission(2, 3), SubmitResponse)
        client.call(submission(heartbeat=silent_source()), SubmitResponse)
        embedded.load(job(4, START, 1), "5|torn", status=1)
        embedded.run("balance")
        embedded.run("explain", "404", status=1)
        scrape = server.scrape_when(lambda s: s.value("set_aside_records") and s.value("outbox_age_seconds"))
        assert outcomes(scrape) == [4, 1, 1]
        assert scrape.value("booking_delay_seconds_count") == 3
        assert scrape.value("rpc_seconds_count", method="ExplainJob", status="NOT_FOUND") == 1
        assert [scrape.value("sources", state=state) for state in ("live", "silent")] == [0, 1]
        age = scrape.value("source_age_seconds", site="north", cluster="alpha")
        assert age == scrape.value("sample_timestamp_seconds") - START
        assert scrape.value("source_spool_bytes", site="north", cluster="alpha") == 77
        assert unexported(scrape) == {
            ("gridtally_consumer_lag_messages",),
            ("gridtally_info", ("role", "worker")),
        }

        # Another writer holds the books, so the call is still in hand when the signal comes.
        writer = stack.enter_context(
            contextlib.closing(sqlite3.connect(embedded.home / BOOKS_FILE, timeout=60))
        )
        writer.execute("BEGIN IMMEDIATE")
        call = stack.enter_context(ThreadPoolExecutor()).submit(client.call, submission(6), SubmitResponse)
        server.scrape_when(lambda s: s.value("rpcs_in_progress") == 1)
        server.process.terminate()
        wait_for(lambda: server.get("/ready") == (503, "stopping"))
        assert not call.done()
        writer.rollback()
        call.result()
        assert server.ended() == 0

    token, embedded.env["GRIDTALLY_SERVER"] = embedded.env["GRIDTALLY_TOKEN"], None
    assert embedded.rows("usage")[0]["runs"] == 5
    entries = server.entries()
    assert {entry["role"] for entry in entries} == {"server"}
    assert {entry["level"] for entry in entries} <= {"debug", "info", "warning"}
    assert entries[-1]["message"] == "stopped"
    assert not any(secret in server.log.read_text() for secret in (token, "hook-secret"))


def test_a_worker_without_its_servers_is_live_but_not_ready(embedded, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        configure(embedded, kafka={"bootstrap": address}, opensearch={"url": f"http://{address}"})
        with Process(tmp_path / "log", "worker", "--home", embedded.home) as worker:
            wait_for(lambda: worker.get("/ready") == (503, "store does not answer\nkafka does not answer"))
            assert worker.get("/live")[0] == 200
            assert worker.scrape().value("ready") == 0
            assert {entry["logger"] for entry in worker.entries()} <= {
                "gridtally.operations.monitoring.service",
                "gridtally.streams.worker",
            }


def test_a_server_that_starts_before_opensearch_waits_for_it(embedded, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        configure(embedded, kafka={"bootstrap": address}, opensearch={"url": f"http://{address}"})
        with Process(tmp_path / "log", "serve", "--home", embedded.home, "--listen", "127.0.0.1:0") as server:
            wait_for(lambda: server.log.read_text().count("trying again") > 1)
            assert server.get("/ready") == (503, "starting")


@pytest.mark.servers
def test_a_worker_stopped_at_work_loses_nothing(tmp_path, kafka, opensearch, prefix):
    servers = {
        "kafka": {"bootstrap": kafka, "prefix": prefix, "partitions": 1},
        "opensearch": {"url": opensearch, "prefix": prefix},
    }
    with contextlib.ExitStack() as stack:
        stack.callback(drop_indices, opensearch, prefix)
        centre = stack.enter_context(contextlib.closing(Centre(tmp_path, Settings(**servers))))
        configure(centre, **servers)

        def start(name, *arguments):
            return stack.enter_context(Process(tmp_path / name, *arguments, "--home", centre.home))

        server = start("server", "serve", "--listen", "127.0.0.1:0")
        client = stack.enter_context(connect(centre, server))
        client.call(submission(0, heartbeat=silent_source()), SubmitResponse)
        submitted = time.time()
        server.scrape_when(lambda s: s.value("consumer_lag_messages", topic="usage") == 1)
        waited = time.time() - submitted
        first = start("first", "worker")
        worked = first.scrape_when(lambda s: s.value("booking_delay_seconds_count") and s.value("ready"))
        # The delay runs from Kafka, so it holds the time without a worker.
        assert waited < worked.value("booking_delay_seconds_sum") < time.time() - START - 86_400
        centre.run("balance")
        served = server.scrape_when(lambda s: s.value("sources", state="silent") and s.value("ready"))
        assert (outcomes(served), outcomes(worked)) == ([0, 0, 0], [1, 0, 0])
        assert unexported(served, worked) == set()

        # With its totals read-only, the worker is held between writing the runs and adding them up.
        search = stack.enter_context(OpenSearch(opensearch, timeout=120))
        search.indices.put_settings(index=f"{prefix}-totals", body={"blocks.write": True})
        client.call(submission(*range(1, 200)), SubmitResponse)
        first.said("(trying again)")
        first.process.terminate()
        second = start("second", "worker")
        assert first.ended() == 0
        assert first.entries()[-1]["message"] == "stopped"
        assert centre.service.backlog() == 1
        search.indices.put_settings(index=f"{prefix}-totals", body={"blocks.write": False})
        wait_for(lambda: not centre.service.backlog())
        [usage] = centre.rows("usage")
        assert (usage["runs"], usage["cpu_seconds"]) == (200, 200 * 3600)
        for process in (server, second):
            process.process.terminate()
        assert (server.ended(), second.ended()) == (0, 0)
