"""Where the endpoint listens, how the log reads, and what bounds the metrics."""

import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from gridtally.operations.monitoring import endpoint, gauges
from gridtally.operations.monitoring import service as monitoring
from gridtally.operations.monitoring.gauges import Sample, take_sample
from gridtally.telemetry import readiness
from gridtally.values.models import parse_yaml
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.wire.query_pb2 import SourceInfo
from gridtally_probe.wire.usage_pb2 import Heartbeat
from tests.centre import grant, job, site
from tests.servers import wait_for
from tests.settings import Settings

SCRIPT = r"""
import logging
from gridtally.operations.monitoring.service import start_monitoring
from tests.settings import Settings
assert start_monitoring(Settings(), "worker") is None
log = logging.getLogger("gridtally.test")
log.info("job %s", "a\n2026-01-01 ERROR forged \x1b[2J \udcff")
log.warning("sqlalchemy said: mysql://ann:hunter2@db/x, with Bearer hunter2hunter2hunter2")
logging.getLogger("opensearch").warning("POST /_bulk")
logging.getLogger("urllib3.connectionpool").warning("Retrying /hunter2")
raise KeyError("a bug")
"""


def logged(**env):
    return subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | env, capture_output=True
    ).stderr.decode()


def test_the_log_keeps_entries_apart_and_secrets_out():
    text, lines = logged(), logged(GRIDTALLY_LOG_FORMAT="JSON", GRIDTALLY_LOG_LEVEL="debug")
    for log in (text, lines):
        assert not any(word in log for word in ("hunter2", "_bulk", "\x1b"))
        assert "mysql://***@db/x" in log
    levels = [line.split()[2] for line in text.splitlines() if not line.startswith(" ")]
    assert levels == ["INFO", "WARNING", "CRITICAL"]
    entries = [json.loads(line) for line in lines.splitlines()]
    assert [entry["level"] for entry in entries] == ["info", "warning", "critical"]
    assert entries[0].keys() == {"time", "level", "role", "pid", "logger", "message"}
    assert entries[2]["exception"].endswith("KeyError: 'a bug'")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("9464", "127.0.0.1:9464"), (":9464", "127.0.0.1:9464"), ("'[::1]:80'", "[::1]:80"), ("a.b:1", "a.b:1")],
)
def test_an_address_without_a_host_is_loopback(typed, meant):
    assert parse_yaml(Settings, f"monitoring:\n  listen: {typed}".encode(), "s").monitoring.listen == meant


@pytest.mark.parametrize("typed", ["localhost", "70000", "http://a:1", "a:b"])
def test_a_bad_address_is_named(typed, monkeypatch):
    with pytest.raises(InputError, match=r"s:2: monitoring\.listen: should be PORT or HOST:PORT"):
        parse_yaml(Settings, f"monitoring:\n  listen: {typed}".encode(), "s")
    monkeypatch.setenv("GRIDTALLY_METRICS_LISTEN", typed)
    with pytest.raises(InputError, match="GRIDTALLY_METRICS_LISTEN: should be PORT or HOST:PORT"):
        monitoring.start_monitoring(Settings(), "server")


def test_workers_share_the_servers_settings_and_take_ports_of_their_own(monkeypatch):
    monkeypatch.setattr(monitoring, "start_logging", lambda *_: None)
    monkeypatch.setattr(endpoint, "readiness", readiness.Readiness())
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        settings = Settings(monitoring={"listen": port})
        taken = [
            int(monitoring.start_monitoring(settings, "worker").removeprefix("127.0.0.1:")) for _ in range(2)
        ]
        assert port < taken[0] < taken[1] <= port + monitoring.WORKER_PORTS
        with pytest.raises(InputError, match=f"metrics on 127.0.0.1:{port}: Address already in use"):
            monitoring.start_monitoring(settings, "server")
        monkeypatch.setenv("GRIDTALLY_METRICS_LISTEN", str(port))
        with pytest.raises(InputError, match="already in use"):
            monitoring.start_monitoring(Settings(), "worker")


def test_readiness_follows_a_server_that_fails_hangs_and_returns(monkeypatch):
    monkeypatch.setattr(readiness, "EVERY_SECONDS", 0.01)
    monkeypatch.setattr(readiness, "STALE_SECONDS", 0.2)
    state, faults, answering = readiness.Readiness(), [], threading.Event()

    def check():
        answering.wait()
        if faults:
            raise faults[0]

    state.wanted = True
    assert state.obstacles() == ["starting"]
    state.watch({"store": check})
    for trouble in (lambda: faults.append(UnavailableError("gone")), answering.clear):
        faults.clear()
        answering.set()
        wait_for(lambda: not state.obstacles())
        trouble()
        wait_for(lambda: state.obstacles() == ["store does not answer"])
    state.stopping()
    answering.set()
    assert state.obstacles() == ["stopping"]


def test_of_too_many_sources_the_stale_ones_keep_their_series(monkeypatch):
    sources = [
        SourceInfo(heartbeat=Heartbeat(site="s", cluster=f"c{n}", sent_time=n), state="live")
        for n in range(2000)
    ]
    sources[-1].state = "silent"
    monkeypatch.setattr(gauges.gauges, "sample", Sample(5000, sources, 0, False, 0, 0))
    samples = {family.name: family.samples for family in gauges.gauges.collect()}
    assert len(samples["gridtally_source_age_seconds"]) == gauges.MAX_SOURCES
    assert [sample.labels["cluster"] for sample in samples["gridtally_source_silent"] if sample.value] == [
        "c1999"
    ]
    assert [sample.value for sample in samples["gridtally_sources"]] == [1999, 0, 1]


def test_alerts_that_no_channel_sends_are_no_backlog(embedded):
    embedded.apply(site(projects={"astro": {}}, grants=[grant("g", 1)]))
    embedded.load(job(1, "2026-03-01T00:00", 2))
    raised = len(embedded.rows("alerts"))
    assert take_sample(embedded.books, sends_alerts=True).outbox_alerts == raised > 0
    assert take_sample(embedded.books, sends_alerts=False).outbox_alerts == 0
