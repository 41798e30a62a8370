"""Starts a process's log and metrics endpoint, and postpones heavy tasks during a backfill."""

import logging
import os
import time
from collections.abc import Callable
from typing import Literal

from pydantic import ValidationError

from gridtally.ledger.backfills import backfill_warnings
from gridtally.ledger.books import Books
from gridtally.operations.monitoring.gauges import gauges
from gridtally.operations.monitoring.logs import start_logging
from gridtally.operations.monitoring.settings import MonitoringSettings
from gridtally.settings import Settings
from gridtally.values.models import key_errors
from gridtally_probe.errors import InputError

WORKER_PORTS = 64
BACKFILL_BATCHES = 50
LATEST_SECONDS = 3600
VARIABLES = {
    "listen": "GRIDTALLY_METRICS_LISTEN",
    "log_format": "GRIDTALLY_LOG_FORMAT",
    "log_level": "GRIDTALLY_LOG_LEVEL",
}

log = logging.getLogger(__name__)


def start_monitoring(settings: Settings, role: Literal["server", "worker"]) -> str | None:
    """Starts logging and metrics, before the books are opened. Returns the endpoint's address, if any."""
    chosen = _with_environment(settings.section(MonitoringSettings) or MonitoringSettings())
    start_logging(chosen, role)
    if not chosen.listen:
        return None
    from gridtally.operations.monitoring.endpoint import open_endpoint

    host, _, number = chosen.listen.rpartition(":")
    port = int(number)
    ports = range(port, port + 1)
    # Workers share their settings with the server and with each other; the environment is a process's own.
    if role == "worker" and port and not os.environ.get(VARIABLES["listen"]):
        ports = range(port + 1, min(port + 1 + WORKER_PORTS, 2**16))
    address = open_endpoint(host, ports, role)
    log.info("metrics: http://%s/metrics", address)
    return address


def _with_environment(settings: MonitoringSettings) -> MonitoringSettings:
    overrides = {key: value for key, name in VARIABLES.items() if (value := os.environ.get(name))}
    try:
        return MonitoringSettings.model_validate(settings.model_dump() | overrides)
    except ValidationError as error:
        path, cause = key_errors(error)[0]
        raise InputError(f"{VARIABLES[str(path[0])]}: {cause}") from error


def is_backfill(books: Books) -> bool:
    return sum((gauges.lag or {}).values()) > BACKFILL_BATCHES or bool(backfill_warnings(books))


def after_backfills(books: Books, work: Callable[[], object]) -> Callable[[], None]:
    """Wraps heavy work so that it is skipped during a backfill, but runs at least once an hour."""
    last_done = time.monotonic()

    def unless_put_off() -> None:
        nonlocal last_done
        if not is_backfill(books) or time.monotonic() - last_done >= LATEST_SECONDS:
            last_done = time.monotonic()
            work()

    return unless_put_off
