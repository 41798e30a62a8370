"""The gRPC server. Handlers only identify the caller, call a use case and turn faults into statuses."""

import hmac
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2_grpc import add_ServerReflectionServicer_to_server

from gridtally.api import routes
from gridtally.books.books import Caller
from gridtally.books.tokens import identify
from gridtally.service import Service
from gridtally_probe import errors
from gridtally_probe.rpc import MAX_MESSAGE_BYTES

THREADS = 16
MAX_CALLS = 256
"""At once, waiting ones included; more are refused."""

_STATUSES = (
    (errors.InputError, grpc.StatusCode.INVALID_ARGUMENT),
    (errors.NotFoundError, grpc.StatusCode.NOT_FOUND),
    (errors.UnknownCallerError, grpc.StatusCode.UNAUTHENTICATED),
    (errors.AccessError, grpc.StatusCode.PERMISSION_DENIED),
    (errors.UnavailableError, grpc.StatusCode.UNAVAILABLE),
    (errors.GridtallyError, grpc.StatusCode.FAILED_PRECONDITION),
)

log = logging.getLogger(__name__)


class Server:
    def __init__(self, service: Service, address: str, admin_token: str) -> None:
        self._service, self._admin_token = service, admin_token
        options = [
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
            # Otherwise a second server would silently share the port, and half of the calls.
            ("grpc.so_reuseport", 0),
        ]
        self._server = grpc.server(
            ThreadPoolExecutor(THREADS), options=options, maximum_concurrent_rpcs=MAX_CALLS
        )
        services = routes.services()
        for each in services:
            handlers = {
                method.name: self._handler(GetMessageClass(method.input_type)) for method in each.methods
            }
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(each.full_name, handlers)]
            )
        self._names = [each.full_name for each in services]
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        listed = [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        guarded = _Reflection(listed, self._admit)
        add_ServerReflectionServicer_to_server(guarded, self._server)  # type: ignore[no-untyped-call]
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise errors.InputError(
                f"cannot listen on {address}: it is in use, or not HOST:PORT of this host"
            ) from error
        self.address = f"{address.rpartition(':')[0]}:{port}"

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
        status = (
            health_pb2.HealthCheckResponse.SERVING if ready else health_pb2.HealthCheckResponse.NOT_SERVING
        )
        for name in ("", *self._names):
            self._health.set(name, status)

    def _handler(self, request_type: type[Message]) -> "grpc.RpcMethodHandler[bytes, bytes]":
        def handle(raw: bytes, context: grpc.ServicerContext) -> bytes:
            caller = self._admit(context)
            try:
                if not context.is_active():
                    raise errors.UnavailableError("the deadline passed while the call waited")
                return routes.answer(
                    self._service.call(caller), request_type.FromString(raw)
                ).SerializeToString()
            except DecodeError:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"not a protobuf {request_type.__name__}")
            except errors.GridtallyError as error:
                _abort(context, error)
            except Exception:
                log.exception("%s failed", request_type.__name__)
                context.abort(grpc.StatusCode.INTERNAL, "a bug; the server's log has the details")

        return grpc.unary_unary_rpc_method_handler(handle)

    def _admit(self, context: grpc.ServicerContext) -> Caller:
        header = str(dict(context.invocation_metadata()).get("authorization", ""))
        scheme, _, secret = header.partition(" ")
        try:
            if scheme.lower() != "bearer" or not secret:
                raise errors.UnknownCallerError("this call needs a token: set GRIDTALLY_TOKEN")
            if hmac.compare_digest(secret.encode(), self._admin_token.encode()):
                return Caller("admin", "operator")
            return identify(self._service.books, secret)
        except errors.GridtallyError as error:
            _abort(context, error)


class _Reflection(reflection.ReflectionServicer):
    def __init__(self, names: list[str], admit: Callable[[grpc.ServicerContext], Caller]) -> None:
        super().__init__(names)
        self._admit = admit

    def ServerReflectionInfo(self, request_iterator: Any, context: Any) -> Iterator[Any]:
        self._admit(context)
        yield from super().ServerReflectionInfo(request_iterator, context)


def _abort(context: grpc.ServicerContext, error: errors.GridtallyError) -> NoReturn:
    # Details travel in a header, which clients limit to 8 kB, at up to 12 bytes a character.
    details = str(error).encode()[:2400].decode(errors="ignore")
    context.abort(next(status for kind, status in _STATUSES if isinstance(error, kind)), details)
