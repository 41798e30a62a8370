"""The HTTP server of the portal, the collector and the metrics, with limits on size and time."""

import contextlib
import logging
import socket
import ssl
import threading
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.server import HTTPConnection, HTTPRequest
from cheroot.ssl.builtin import BuiltinSSLAdapter

from gridtally.api.addresses import bind_error, check_bind, tls_context
from gridtally.api.service import Service
from gridtally.api.throttle import caller_address
from gridtally.features import load_all
from gridtally.settings.servers import ServerSettings

MAX_WAITING = 256
MAX_HEADER_BYTES = 32 * 2**10

log = logging.getLogger(__name__)


class Listener(NamedTuple):
    name: str
    address: str
    app: WSGIApplication
    max_body_bytes: int = 32 * 2**20
    max_seconds: float = 120
    """The time allowed for one request and its answer, however the client spaces its bytes."""
    idle_seconds: int = 10
    threads: int = 16


def all_listeners(service: Service, admin_token: str) -> list[Listener]:
    """Asks each feature whose `tasks.py` has a function `listeners(service, admin_token)`."""
    modules = [module for module in load_all(service.features, "tasks") if hasattr(module, "listeners")]
    return [listener for module in modules for listener in module.listeners(service, admin_token)]


class HttpServer:
    """A listener under the gRPC server's rules on TLS and addresses. `address` has the real port."""

    def __init__(self, listener: Listener, settings: ServerSettings) -> None:
        self.name = listener.name
        host, port = check_bind(listener.address, settings)
        tls = settings.tls
        context = tls_context(tls, listener.name) if tls else None
        try:
            self._server = WsgiServer(listener, host, port)
        except OSError as error:
            raise bind_error(listener.address) from error
        if tls and context:
            self._server.use_tls(tls.cert_file, tls.key_file, context)
        self.address = f"{listener.address.rpartition(':')[0]}:{self._server.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"

    def start(self) -> None:
        self._server.serve_in_background()

    def stop(self) -> None:
        self._server.stop()


class WsgiServer(wsgi.Server):
    """It binds its port when it is made, or raises OSError. Its threads do not keep the process alive."""

    max_request_header_size = MAX_HEADER_BYTES
    expiration_interval = 0.1  # Also how long stopping takes.

    def __init__(self, listener: Listener, host: str, port: int) -> None:
        super().__init__(
            (host, port),
            listener.app,
            numthreads=listener.threads,
            server_name="gridtally",
            request_queue_size=MAX_WAITING,
            timeout=listener.idle_seconds,
            accepted_queue_size=MAX_WAITING,
            accepted_queue_timeout=0,
        )
        self.ConnectionClass = _Connection
        self.max_request_body_size = listener.max_body_bytes
        self.max_seconds = listener.max_seconds
        self._name = listener.name
        self._bind_error: OSError | None = None
        # Cheroot starts its threads here, and only the threads of a daemon are daemons.
        with ThreadPool(1) as daemon:
            try:
                daemon.apply(self.prepare)
            except OSError as error:
                raise self._bind_error or error from None
        self.port = int(self.bind_addr[1])

    def use_tls(self, cert_file: str, key_file: str, context: ssl.SSLContext) -> None:
        self.ssl_adapter = adapter = _LateHandshake(cert_file, key_file)
        adapter.context = context

    def serve_in_background(self) -> None:
        threading.Thread(target=self.serve, name=self._name, daemon=True).start()

    def bind(self, *arguments: Any) -> Any:
        """Keeps the error, of which Cheroot passes on only the text."""
        try:
            return super().bind(*arguments)
        except OSError as error:
            self._bind_error = error
            raise

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: Any = False) -> None:
        log.log(level, "%s", msg, exc_info=traceback)


class _LateHandshake(BuiltinSSLAdapter):
    """Cheroot shakes hands in its one accepting thread, where a silent client would hold up all others."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), {}


class _Request(HTTPRequest):
    def respond(self) -> None:
        # WSGI would take a browser's X_Remote_User for the X-Remote-User that a proxy has set.
        self.inheaders = {name: value for name, value in self.inheaders.items() if b"_" not in name}
        # Cheroot would read either of these bodies past the limit.
        if self.chunked_read or b"Transfer-Encoding" in self.inheaders:
            self._refuse("411 Length Required", "Send a Content-Length instead of chunks.")
        elif not self.inheaders.get(b"Content-Length", b"0").isdigit():
            self._refuse("400 Bad Request", "The Content-Length is not a size.")
        else:
            super().respond()

    def _refuse(self, status: str, cause: str) -> None:
        self.close_connection = True
        self.simple_response(status, cause)


class _Connection(HTTPConnection):
    RequestHandlerClass = _Request

    def communicate(self) -> bool:
        caller_address.set(self.remote_addr or "")
        timer = threading.Timer(self.server.max_seconds, self._cut)
        timer.daemon = True
        timer.start()
        try:
            return self._shake_hands() and bool(super().communicate())  # type: ignore[no-untyped-call]
        finally:
            timer.cancel()

    def _shake_hands(self) -> bool:
        if self.server.ssl_adapter and not self.ssl_env:
            try:
                self.socket.do_handshake()
            except OSError as error:
                log.debug("no TLS with %s: %s", self.remote_addr, error)
                return False
            self.ssl_env = self.server.ssl_adapter.get_environ(self.socket)
        return True

    def _cut(self) -> None:
        with contextlib.suppress(OSError):
            # Below TLS, whose state belongs to the thread that is answering.
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)
