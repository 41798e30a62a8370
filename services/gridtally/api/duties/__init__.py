"""What a server does by itself, besides answering. Several servers may do the same at once.

Each module here has a function `duties(service)`, which gives those that the settings ask for.
"""

import importlib
import logging
import pkgutil
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from gridtally.monitoring.gauges import gauges
from gridtally.service import Service
from gridtally_probe.errors import GridtallyError

BACKFILL_BATCHES = 50
LATEST_SECONDS = 3600

log = logging.getLogger(__name__)


class Duty(NamedTuple):
    name: str
    every_seconds: float
    work: Callable[[], object]


def all_duties(service: Service) -> list[Duty]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return [duty for module in modules for duty in module.duties(service)]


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


def start(duty: Duty, stop: threading.Event) -> None:
    """Every duty survives being cut short, so none holds up the end of the process."""

    def repeat() -> None:
        last_fault = ""
        while not stop.is_set():
            try:
                duty.work()
                last_fault = ""
            except GridtallyError as error:
                if str(error) != last_fault:
                    log.warning("%s: %s", duty.name, error)
                last_fault = str(error)
            except Exception:
                if not stop.is_set():
                    log.exception("%s failed", duty.name)
            stop.wait(duty.every_seconds)

    threading.Thread(target=repeat, name=duty.name, daemon=True).start()
