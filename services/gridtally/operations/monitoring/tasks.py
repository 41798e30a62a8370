"""A server samples the installation for Prometheus, and publishes it for Dashboards."""

from datetime import UTC

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.bank.notifications.service.notifier import channels_of
from gridtally.ledger.context import Caller
from gridtally.ledger.pricing.repricing import finish_repricing
from gridtally.operations.monitoring.dashboards import documents
from gridtally.operations.monitoring.dashboards.group_days import GroupDays
from gridtally.operations.monitoring.gauges import gauges, take_sample
from gridtally.operations.monitoring.service import after_backfills, is_backfill
from gridtally.operations.monitoring.settings import MonitoringSettings
from gridtally.telemetry.readiness import readiness
from gridtally_probe.iso_time import iso_time


def tasks(service: Service) -> list[Task]:
    books, kafka = service.books, service.settings.kafka
    settings = service.settings.section(MonitoringSettings) or MonitoringSettings()
    views = None
    if settings.dashboards and (opensearch := service.settings.opensearch):
        from gridtally.operations.monitoring.dashboards.views import Views

        views = Views(opensearch.url, opensearch.prefix, opensearch.replicas, **opensearch.access())
    sends_alerts, group_days = bool(channels_of(service.settings)), GroupDays(books)

    def sample_lag() -> None:
        from gridtally.streams.group import lag

        assert kafka
        by_topic = None
        try:
            by_topic = {str(topic): waiting for topic, waiting in lag(kafka).items()}
        finally:
            gauges.lag = by_topic

    def sample_books() -> None:
        sample = None
        try:
            sample = take_sample(books, sends_alerts=sends_alerts)
        finally:
            gauges.sample = sample
        if views:
            views.add_sample(sample.time // settings.sample_seconds, documents.health(sample, gauges.lag))
            views.mirror("sources", documents.sources(sample))

    def publish_books() -> None:
        assert views
        finish_repricing(books)
        is_overdue = is_backfill(books)
        views.mirror(
            "allocations", documents.allocations(service.context_for(Caller("dashboards", "auditor")))
        )
        views.mirror("alerts", documents.alerts(books, settings.history_days))
        context = service.context_for(Caller("dashboards", "auditor"))
        for view, groups in (
            ("allocation-days", documents.allocation_days(context, settings.history_days)),
            ("group-days", group_days.of_last(settings.history_days)),
        ):
            views.mirror(view, groups, gives_way=lambda: not is_overdue and is_backfill(books))
        views.drop_samples(str(iso_time(books.now() - settings.sample_days * 86_400, UTC)))

    if not (views or readiness.wanted):
        return []
    # The tasks are separate, so that Kafka is still sampled when OpenSearch is down, and the reverse.
    scheduled = [Task("lag", settings.sample_seconds, sample_lag)] if kafka else []
    scheduled.append(Task("sample", settings.sample_seconds, sample_books))
    if views:
        scheduled.append(Task("dashboards", settings.balance_seconds, after_backfills(books, publish_books)))
    return scheduled
