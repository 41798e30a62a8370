"""Serves /metrics, /ready and /live. They ask for no token, and name no person, project or job."""

import errno
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app

from gridtally.api.http import Listener, WsgiServer
from gridtally.telemetry import metrics
from gridtally.telemetry.readiness import readiness
from gridtally_probe.errors import InputError

IDLE_SECONDS = 5
MAX_CONNECTIONS = 32


def open_endpoint(host: str, ports: range, role: str) -> str:
    """Serves on the first free port until the process ends, and returns HOST:PORT."""
    listener = Listener("metrics", host, _answer, idle_seconds=IDLE_SECONDS, threads=MAX_CONNECTIONS)
    cause = "no port is left"
    for port in ports:
        try:
            server = WsgiServer(listener, host.strip("[]"), port)
        except OSError as error:
            cause = error.strerror or str(error)
            if error.errno == errno.EADDRINUSE:
                continue
            break
        metrics.announce(role)
        readiness.wanted = True
        server.serve_in_background()
        return f"{host}:{server.port}"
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
