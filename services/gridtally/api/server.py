"""The gRPC server. Its handlers identify the caller, route the request and turn errors into statuses."""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2_grpc import add_ServerReflectionServicer_to_server

from gridtally.api import routing
from gridtally.api.addresses import bind_error, check_bind, check_local, tls_context
from gridtally.api.service import Service
from gridtally.api.throttle import ThrottledError, caller_address
from gridtally.ledger.context import Caller
from gridtally.settings.servers import ServerTls
from gridtally.telemetry.metrics import RPCS_IN_PROGRESS, observe_rpc
from gridtally_probe import errors
from gridtally_probe.rpc import MAX_MESSAGE_BYTES

THREADS = 32
MAX_STREAMS = 16
"""Each stream takes up a thread for as long as it lasts."""
MAX_CALLS = 256
"""The server refuses calls beyond this many at once, counting those that wait."""

_STATUSES = (
    (errors.InputError, grpc.StatusCode.INVALID_ARGUMENT),
    (errors.NotFoundError, grpc.StatusCode.NOT_FOUND),
    (ThrottledError, grpc.StatusCode.RESOURCE_EXHAUSTED),
    (errors.UnknownCallerError, grpc.StatusCode.UNAUTHENTICATED),
    (errors.AccessError, grpc.StatusCode.PERMISSION_DENIED),
    (errors.UnavailableError, grpc.StatusCode.UNAVAILABLE),
    (errors.GridtallyError, grpc.StatusCode.FAILED_PRECONDITION),
)

log = logging.getLogger(__name__)


class Server:
    def __init__(
        self, service: Service, address: str | None, admin_token: str, local: str | None = None
    ) -> None:
        """`local` is a second address to listen on. It is on loopback, and never uses TLS."""
        self._service, self._admin_token = service, admin_token
        self._streams = threading.Semaphore(MAX_STREAMS)
        settings = service.settings.server
        if local:
            check_local(local)
        places = [(place, tls) for place, tls in ((address, settings.tls), (local, None)) if place]
        for place, _ in places:
            check_bind(place, settings)
        options = [
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
            # Otherwise a second server would silently share the port, and half of the calls.
            ("grpc.so_reuseport", 0),
        ]
        self._server = grpc.server(
            ThreadPoolExecutor(THREADS), options=options, maximum_concurrent_rpcs=MAX_CALLS
        )
        services = routing.services()
        for descriptor in services:
            handlers = {method.name: self._handler(method) for method in descriptor.methods}
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(descriptor.full_name, handlers)]
            )
        self._names = [descriptor.full_name for descriptor in services]
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        listed = [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        guarded = _Reflection(listed, self._identify)
        add_ServerReflectionServicer_to_server(guarded, self._server)  # type: ignore[no-untyped-call]
        self.addresses = [self._bind(*place) for place in places]
        self.address = self.addresses[0]

    def _bind(self, address: str, tls: ServerTls | None) -> str:
        try:
            if tls:
                port = self._server.add_secure_port(address, _credentials(tls))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise bind_error(address) from error
        return f"{address.rpartition(':')[0]}:{port}"

    def start(self) -> None:
        self._report_health(True)
        self._server.start()

    def stop(self, grace_seconds: float = 10) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(grace_seconds).wait()

    def check_health(self) -> None:
        try:
            self._service.books.policy()
        except errors.UnavailableError:
            self._report_health(False)
            raise
        self._report_health(True)

    def _report_health(self, ready: bool) -> None:
        status = HealthCheckResponse.SERVING if ready else HealthCheckResponse.NOT_SERVING
        for name in ("", *self._names):
            self._health.set(name, status)

    def _handler(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """Takes even a single request as a stream, so that nothing is read before the caller is known."""
        request_type = GetMessageClass(method.input_type)

        def answer(requests: Iterator[bytes], context: grpc.ServicerContext) -> Any:
            caller = self._identify(context)
            try:
                request = request_type.FromString(next(requests))
            except (DecodeError, StopIteration):
                raise errors.InputError(f"not a protobuf {request_type.__name__}") from None
            if not context.is_active():
                raise errors.UnavailableError("the deadline passed while the call waited")
            return routing.answer(self._service.features, self._service.context_for(caller), request)

        def answer_once(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
            with _statuses(method.name, context), self._service.books.store.reading_ahead():
                return bytes(answer(requests, context).SerializeToString())

        def answer_stream(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            with _statuses(method.name, context):
                messages = answer(requests, context)
                with self._stream_slot():
                    for message in messages:
                        self._check_token_again(context)
                        yield message.SerializeToString()

        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(answer_stream)
        return grpc.stream_unary_rpc_method_handler(answer_once)

    def _identify(self, context: grpc.ServicerContext) -> Caller:
        # gRPC gives the peer as "ipv4:192.0.2.1:5000" or "ipv6:%5B::1%5D:5000"
        caller_address.set(unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]"))
        return self._service.identify_caller(self._service, self._admin_token, _authorization(context))

    def _check_token_again(self, context: grpc.ServicerContext) -> None:
        """Ends a stream whose token is no longer valid. A MUNGE credential cannot be checked twice."""
        if _authorization(context).lower().startswith("bearer"):
            self._identify(context)

    @contextmanager
    def _stream_slot(self) -> Iterator[None]:
        if not self._streams.acquire(blocking=False):
            raise errors.UnavailableError(f"the server already sends {MAX_STREAMS} streams")
        try:
            yield
        finally:
            self._streams.release()


class _Reflection(reflection.ReflectionServicer):
    def __init__(self, names: list[str], identify: Callable[[grpc.ServicerContext], Caller]) -> None:
        super().__init__(names)
        self._identify = identify

    def ServerReflectionInfo(self, request_iterator: Any, context: Any) -> Iterator[Any]:
        with _statuses("ServerReflectionInfo", context):
            self._identify(context)
        yield from super().ServerReflectionInfo(request_iterator, context)


def _authorization(context: grpc.ServicerContext) -> str:
    return str(dict(context.invocation_metadata()).get("authorization", ""))


@contextmanager
def _statuses(method: str, context: grpc.ServicerContext) -> Iterator[None]:
    """Turns Gridtally's errors into gRPC statuses, and times the call."""
    status, started = grpc.StatusCode.CANCELLED, time.monotonic()
    try:
        with RPCS_IN_PROGRESS.track_inprogress():
            yield
        status = grpc.StatusCode.OK
    except errors.GridtallyError as error:
        status = next(code for kind, code in _STATUSES if isinstance(error, kind))
        # Details travel in a header, which clients limit to 8 kB, at up to 12 bytes a character.
        context.abort(status, str(error).encode()[:2400].decode(errors="ignore"))
    except grpc.RpcError:  # The client left before its request had arrived.
        raise
    except Exception:
        log.exception("%s failed", method)
        status = grpc.StatusCode.INTERNAL
        context.abort(status, "a bug; the server's log has the details")
    finally:
        observe_rpc(method, status.name, time.monotonic() - started)


def _credentials(tls: ServerTls) -> grpc.ServerCredentials:
    mutual = tls_context(tls, "grpc").verify_mode == ssl.CERT_REQUIRED
    pair = Path(tls.key_file).read_bytes(), Path(tls.cert_file).read_bytes()
    authority = Path(tls.client_ca_file).read_bytes() if mutual and tls.client_ca_file else None
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=mutual)
