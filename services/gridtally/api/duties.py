"""What a server does by itself, besides answering. Several servers may do the same at once."""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

from gridtally.api.server import Server
from gridtally.books.rerating import rerate
from gridtally.books.sources import review_sources
from gridtally.books.upkeep import sweep
from gridtally.service import Service
from gridtally_probe.errors import GridtallyError, UnavailableError

log = logging.getLogger(__name__)


class Duty(NamedTuple):
    name: str
    every_seconds: float
    work: Callable[[], object]


def duties(service: Service, server: Server) -> list[Duty]:
    books = service.books

    def check_health() -> None:
        try:
            books.policy()
        except UnavailableError:
            server.report_health(False)
            raise
        server.report_health(True)

    def sweep_and_tell() -> None:
        for each in sweep(books):
            log.info("mended %s on %s: %s", each.project, each.date, each.detail)

    return [
        Duty("health", 2, check_health),
        Duty("re-rating", 5, lambda: rerate(books, seconds=30)),
        Duty("sources", min(15, service.settings.sweep_seconds), lambda: review_sources(books)),
        Duty("sweep", service.settings.sweep_seconds, sweep_and_tell),
    ]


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
