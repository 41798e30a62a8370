"""/metrics, /ready and /live. They ask for no token, and name no person, project or job."""

import errno
import socket
import threading
from collections.abc import Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from gridtally.telemetry import metrics
from gridtally.telemetry.readiness import readiness
from gridtally_probe.errors import InputError

IDLE_SECONDS = 5
MAX_CONNECTIONS = 32


def open_endpoint(host: str, ports: range, role: str) -> str:
    """On the first of the ports that is free, until the process ends. Returns HOST:PORT."""
    cause = "no port is left"
    for port in ports:
        try:
            server = _Server(host.strip("[]"), port)
        except OSError as error:
            cause = error.strerror or str(error)
            if error.errno == errno.EADDRINUSE:
                continue
            break
        metrics.announce(role)
        readiness.wanted = True
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        return f"{host}:{server.server_address[1]}"
    span = f"-{ports[-1]}" if len(ports) > 1 else ""
    raise InputError(f"cannot serve metrics on {host}:{ports.start}{span}: {cause}")


def _answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    match environ["PATH_INFO"].rstrip("/"):
        case "/metrics":
            return list(make_wsgi_app(metrics.REGISTRY)(environ, start_response))
        case "/live":
            status, text = "200 OK", "live"
        case "/ready":
            obstacles = readiness.obstacles()
            status, text = ("503 Not Ready", "\n".join(obstacles)) if obstacles else ("200 OK", "ready")
        case _:
            status, text = "404 Not Found", "try /metrics, /ready or /live"
    start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{text}\n".encode()]


class _Handler(WSGIRequestHandler):
    timeout = IDLE_SECONDS

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not news."""


class _Server(ThreadingWSGIServer):
    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.set_app(_answer)
        self._places = threading.Semaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # The client left, or said nothing.
        finally:
            self._places.release()
