"""`serve` and `worker`: the processes that run for good."""

import logging
import signal
import threading

import click

from gridtally.cli.context import Installation, pass_installation
from gridtally_probe.errors import InputError

DEFAULT_ADDRESS = "127.0.0.1:7443"

log = logging.getLogger(__name__)


def _start_logging() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("opensearch").setLevel(logging.ERROR)


@click.command()
@click.option("--listen", metavar="HOST:PORT", default=DEFAULT_ADDRESS, show_default=True)
@pass_installation
def serve(installation: Installation, listen: str) -> None:
    """Answer gRPC calls, and keep up the books, until stopped.

    The books are those of the home: SQLite, or the Kafka and OpenSearch of its settings.
    """
    from gridtally.api import duties
    from gridtally.api.server import Server

    _start_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    service = installation.open_service()
    server = Server(service, listen, installation.admin_token)
    chores = [duties.Duty("health", 2, server.check_health), *duties.all_duties(service)]
    server.start()
    for duty in chores:
        duties.start(duty, stop)
    log.info("listening on %s; the admin token is in %s", server.address, installation.home / "admin.token")
    stop.wait()
    server.stop()


@click.command()
@pass_installation
def worker(installation: Installation) -> None:
    """Rate and book usage from Kafka until stopped. Run as many as you like."""
    kafka = installation.settings.kafka
    if not kafka:
        raise InputError(
            "a worker needs `kafka` and `opensearch` in the settings; or try `gridtally stack up`"
        )
    from gridtally.streams.worker import run_worker

    _start_logging()
    run_worker(installation.open_service().books, kafka)
