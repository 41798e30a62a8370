"""What a running service tells its operators: its log, its metrics, and whether it is ready."""

import logging
import os
import time
from collections.abc import Callable
from typing import Literal

from pydantic import ValidationError

from gridtally.operations.monitoring.gauges import gauges
from gridtally.operations.monitoring.logs import start_logging
from gridtally.operations.monitoring.settings import MonitoringSettings
from gridtally.settings import Settings
from gridtally_probe.errors import InputError

WORKER_PORTS = 64
VARIABLES = {
    "listen": "GRIDTALLY_METRICS_LISTEN",
    "log_format": "GRIDTALLY_LOG_FORMAT",
    "log_level": "GRIDTALLY_LOG_LEVEL",
}

log = logging.getLogger(__name__)


def start_monitoring(settings: Settings, role: Literal["server", "worker"]) -> str | None:
    """Once for each process, before it opens the books. Returns the endpoint's address, if it has one."""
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
    given = {key: value for key, name in VARIABLES.items() if (value := os.environ.get(name))}
    try:
        return MonitoringSettings.model_validate(settings.model_dump() | given)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error") or fault["msg"].removeprefix("Input ")
        raise InputError(f"{VARIABLES[str(fault['loc'][0])]}: {cause}") from error


BACKFILL_BATCHES = 50
LATEST_SECONDS = 3600


def after_backfills(work: Callable[[], object]) -> Callable[[], None]:
    """For heavy work that a backfill would outdate at once. It is put off, but not for ever."""
    last_done = time.monotonic()

    def unless_put_off() -> None:
        nonlocal last_done
        waiting = sum((gauges.lag or {}).values())
        if waiting <= BACKFILL_BATCHES or time.monotonic() - last_done >= LATEST_SECONDS:
            last_done = time.monotonic()
            work()

    return unless_put_off
