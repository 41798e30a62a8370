"""What a running service tells its operators: its log, its metrics, and whether it is ready."""

import logging
import os
from typing import Literal

from pydantic import ValidationError

from gridtally.monitoring.logs import start_logging
from gridtally.settings import Settings
from gridtally.settings.monitoring import MonitoringSettings
from gridtally_probe.errors import InputError

WORKER_PORTS = 64
VARIABLES = {
    "listen": "GRIDTALLY_METRICS_LISTEN",
    "log_format": "GRIDTALLY_LOG_FORMAT",
    "log_level": "GRIDTALLY_LOG_LEVEL",
}

log = logging.getLogger(__name__)


def start(settings: Settings, role: Literal["server", "worker"]) -> str | None:
    """Once for each process, before it opens the books. Returns the endpoint's address, if it has one."""
    chosen = _with_environment(settings.monitoring or MonitoringSettings())
    start_logging(chosen, role)
    if not chosen.listen:
        return None
    from gridtally.monitoring.endpoint import open_endpoint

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
