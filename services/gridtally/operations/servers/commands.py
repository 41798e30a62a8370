"""The `serve` and `worker` commands run the two long-lived processes."""

import contextlib
import logging
import signal
import sys
import threading

import click

from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed
from gridtally.cli.output import Reporter
from gridtally.waiting import retrying
from gridtally_probe.errors import InputError, UnavailableError

DEFAULT_ADDRESS = "127.0.0.1:7443"
SWITCH_SECONDS = 0.0002
"""Threads take turns this often. Python's 5 ms would delay each read and write of a call."""

log = logging.getLogger(__name__)


def _address(text: str) -> str:
    from gridtally.api.addresses import host_and_port

    host_and_port(text)
    return text


def _local_address(text: str) -> str:
    from gridtally.api.addresses import check_local

    check_local(text)
    return text


@click.command()
@click.option(
    "--listen",
    type=Parsed("host:port", _address),
    help=f"Listen here.  [default: `server.listen`, else {DEFAULT_ADDRESS}]",
)
@click.option(
    "--local",
    type=Parsed("host:port", _local_address),
    help="Listen on this loopback address without TLS, besides any other address that is named.",
)
@click.option("--allow-cleartext", is_flag=True, help="Listen beyond loopback without TLS.")
def serve(installation: Installation, listen: str | None, local: str | None, allow_cleartext: bool) -> None:
    """Answer gRPC calls and run the periodic tasks until stopped.

    The books are those of the home: SQLite, or the Kafka and OpenSearch of its settings.
    """
    from gridtally.api.http import HttpServer, Listener, all_listeners
    from gridtally.api.server import Server
    from gridtally.api.service import Service
    from gridtally.api.tasks import Task, all_tasks, start_task
    from gridtally.operations.monitoring.service import start_monitoring
    from gridtally.telemetry.readiness import readiness

    settings = installation.settings
    if allow_cleartext:
        cleartext = settings.server.model_copy(update={"allow_cleartext": True})
        installation.settings = settings = settings.model_copy(update={"server": cleartext})
    start_monitoring(settings, "server")
    sys.setswitchinterval(SWITCH_SECONDS)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    def open_books() -> tuple[Service, list[Listener]]:
        service = installation.open_service(Reporter(log.warning))
        return service, all_listeners(service, installation.admin_token)

    def may_pass(error: BaseException) -> bool:
        """After a power cut, OpenSearch is the last to come back. An upgrade's error has it as its cause."""
        is_away = isinstance(error, UnavailableError) or isinstance(error.__cause__, UnavailableError)
        return is_away and bool(settings.opensearch) and not stop.is_set()

    service, listeners = retrying(pause=0.5, max_pause=4, on=may_pass, warn=log.warning)(open_books)
    listen = listen or settings.server.listen or (None if local else DEFAULT_ADDRESS)
    server = Server(service, listen, installation.admin_token, local)
    tasks = [Task("health", 2, server.check_health), *all_tasks(service)]
    with contextlib.ExitStack() as running:
        for listener in listeners:
            http = HttpServer(listener, settings.server)
            running.callback(http.stop)
            http.start()
            log.info("%s: %s", http.name, http.url)
        server.start()
        running.callback(server.stop)
        for task in tasks:
            start_task(task, stop)
        readiness.watch(service.checks())
        token_file = installation.home / "admin.token"
        log.info("listening on %s; the admin token is in %s", " and ".join(server.addresses), token_file)
        stop.wait()
        readiness.stopping()
    log.info("stopped")


@click.command()
def worker(installation: Installation) -> None:
    """Price and book usage from Kafka until stopped. Run as many workers as you like."""
    kafka = installation.settings.kafka
    if not kafka:
        raise InputError(
            "a worker needs `kafka` and `opensearch` in the settings; or try `gridtally stack up`"
        )
    from gridtally.operations.monitoring.service import start_monitoring
    from gridtally.streams.worker import run_worker
    from gridtally.telemetry.readiness import readiness

    start_monitoring(installation.settings, "worker")
    service = installation.open_service(upgrade=False)  # The server upgrades, so the backup is in its home.
    readiness.watch(service.checks())
    run_worker(service.books, kafka)
    log.info("stopped")
