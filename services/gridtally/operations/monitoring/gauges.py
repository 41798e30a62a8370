"""Samples the sources, records set aside, repricing and unsent alerts, and shows them to Prometheus."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gridtally.bank.notifications.service.outbox import pending_alerts
from gridtally.ledger.books import Books
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.ledger.pricing.repricing import is_repricing
from gridtally.telemetry.metrics import REGISTRY
from gridtally_probe.wire.query_pb2 import SourceInfo

MAX_SET_ASIDE = 10_000
"""Counting stops at this number, so that a flood of bad records does not keep the server busy."""
MAX_SOURCES = 500
"""Only this many sources, the stalest first, get their own series, because probes choose the labels."""
STATES = ("live", "behind", "silent")


class Sample(NamedTuple):
    time: int
    sources: list[SourceInfo]
    """Retired sources are left out."""
    set_aside: int
    repricing: bool
    outbox_alerts: int
    outbox_age_seconds: int

    def age_seconds(self, source: SourceInfo) -> int:
        return max(self.time - source.heartbeat.sent_time, 0)

    def count(self, state: str) -> int:
        return sum(source.state == state for source in self.sources)


def take_sample(books: Books, *, sends_alerts: bool) -> Sample:
    """Samples the books. Without a channel, alerts stay in the outbox for good, so they are not counted."""
    waiting = pending_alerts(books) if sends_alerts else []
    now = books.now()
    return Sample(
        time=now,
        sources=[source for source in source_states(books) if source.state in STATES],
        set_aside=sum(1 for _ in islice(open_rejects(books), MAX_SET_ASIDE)),
        repricing=is_repricing(books),
        outbox_alerts=len(waiting),
        outbox_age_seconds=max(now - waiting[0].raised_time, 0) if waiting else 0,
    )


def _gauge(name: str, text: str, labels: str, values: Mapping[tuple[str, ...], float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"gridtally_{name}", text, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class _Gauges(Collector):
    """Shows the latest sample. What could not be read is None, and is left out rather than shown stale."""

    lag: Mapping[str, int] | None = None
    sample: Sample | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if lag := self.lag:
            by_topic: dict[tuple[str, ...], float] = {(topic,): lag[topic] for topic in lag}
            yield _gauge("consumer_lag_messages", "Batches that wait for a worker.", "topic", by_topic)
        if sample := self.sample:
            yield from _backlog_gauges(sample)
            yield from _source_gauges(sample)


def _backlog_gauges(sample: Sample) -> Iterator[GaugeMetricFamily]:
    for name, text, value in (
        ("sample_timestamp_seconds", "When the books were last looked at.", sample.time),
        ("set_aside_records", "Records that wait for an operator.", sample.set_aside),
        ("rerating", "1 while a change is being applied to stored jobs.", sample.repricing),
        ("outbox_alerts", "Alerts not yet sent to everyone.", sample.outbox_alerts),
        ("outbox_age_seconds", "Since the oldest of them was raised.", sample.outbox_age_seconds),
    ):
        yield _gauge(name, text, "", {(): value})


def _source_gauges(sample: Sample) -> Iterator[GaugeMetricFamily]:
    yield _gauge("sources", "Probes, by state.", "state", {(state,): sample.count(state) for state in STATES})
    stalest = sorted(sample.sources, key=lambda source: (source.state == "live", source.heartbeat.sent_time))
    shown = {(source.heartbeat.site, source.heartbeat.cluster): source for source in stalest[:MAX_SOURCES]}
    for name, text, measure in (
        ("age_seconds", "Since the probe's last heartbeat.", sample.age_seconds),
        ("silent", "1 after three missed heartbeats.", lambda source: source.state == "silent"),
        (
            "behind",
            "1 if heard, but its usage is over an hour late.",
            lambda source: source.state == "behind",
        ),
        ("spool_bytes", "Waiting in the probe's spool.", lambda source: source.heartbeat.spool_bytes),
    ):
        yield _gauge(f"source_{name}", text, "site cluster", {key: measure(shown[key]) for key in shown})


gauges = _Gauges()
REGISTRY.register(gauges)
