"""Calls Gridtally's gRPC services. `idracct` starts through this module, so it imports little."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from gridtally_probe import errors
from gridtally_probe.private_files import read_credential

if TYPE_CHECKING:  # grpc is loaded on first use, so a probe that sends to Kafka does not load it
    import grpc
    from google.protobuf.descriptor import MethodDescriptor
    from google.protobuf.message import Message

R = TypeVar("R", bound="Message")

MAX_MESSAGE_BYTES = 64 * 2**20
DEFAULT_TIMEOUT = 60.0

_ERRORS_BY_STATUS: dict[str, type[errors.GridtallyError]] = {
    "INVALID_ARGUMENT": errors.InputError,
    "NOT_FOUND": errors.NotFoundError,
    "PERMISSION_DENIED": errors.AccessError,
    "UNAUTHENTICATED": errors.UnknownCallerError,
}


@dataclass(frozen=True)
class Tls:
    ca_file: str | None = None
    """Without a CA file, gRPC's own list of public authorities is trusted."""
    cert_file: str | None = None
    """A certificate and its `key_file` turn on mutual TLS."""
    key_file: str | None = None
    server_name: str | None = None
    """This is the name in the server's certificate, if that differs from the host in the address."""

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise errors.InputError("TLS: cert_file and key_file go together")


def method_for(request_descriptor: Any) -> MethodDescriptor:
    """Finds the one RPC that takes this type of request, in the request's own .proto file."""
    services = request_descriptor.file.services_by_name.values()
    methods: list[MethodDescriptor] = [method for service in services for method in service.methods]
    [method] = (method for method in methods if method.input_type is request_descriptor)
    return method


def is_loopback(address: str) -> bool:
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def address_error(address: str) -> str | None:
    """Says what is wrong with a server's address, or returns None if it is valid."""
    host, _, port = address.rpartition(":")
    if is_loopback(address) or (host and port.isdecimal() and "/" not in host):
        return None
    return f"the server's address should be HOST:PORT, not {address!r}"


class Connection:
    """A connection to Gridtally's server opens on the first call. Several threads may share it."""

    def __init__(
        self,
        address: str,
        token: str | Callable[[], str] | None = None,
        tls: Tls | None = None,
        *,
        allow_cleartext_token: bool = False,
    ) -> None:
        """`token` is a bearer token, or a function that returns the whole `authorization` header."""
        if error := address_error(address):
            raise errors.InputError(error)
        if isinstance(token, str):
            token = token.strip()
            if not (token.isascii() and token.isprintable()):
                raise errors.InputError("the token is not valid: it may hold only printable ASCII characters")
        if token and not (tls or allow_cleartext_token or is_loopback(address)):
            raise errors.InputError(
                f"{address} is not on this host, and the token would travel in clear text. "
                "Use TLS, or ask for this with allow_cleartext_token"
            )
        self.address = address
        self._token = token
        self._channel = _open_channel(address, tls)

    def call(self, request: Message, response_type: type[R], timeout: float = DEFAULT_TIMEOUT) -> R:
        import grpc

        rpc = self._channel.unary_unary(
            _method_path(request), type(request).SerializeToString, response_type.FromString
        )
        try:
            return rpc(request, timeout=timeout, metadata=self._metadata())
        except grpc.RpcError as error:
            raise self._failure(error.code().name, error.details() or "", timeout) from None

    def stream(
        self, request: Message, response_type: type[R], timeout: float = DEFAULT_TIMEOUT
    ) -> Generator[R, None, None]:
        """Calls a streaming RPC. The timeout covers the whole stream; closing the generator cancels it."""
        import grpc

        rpc = self._channel.unary_stream(
            _method_path(request), type(request).SerializeToString, response_type.FromString
        )
        responses = rpc(request, timeout=timeout, metadata=self._metadata())
        try:
            yield from responses
        except grpc.RpcError as error:
            raise self._failure(error.code().name, error.details() or "", timeout) from None
        finally:
            responses.cancel()

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _metadata(self) -> tuple[tuple[str, str], ...]:
        if not (token := self._token):
            return ()
        return (("authorization", f"Bearer {token}" if isinstance(token, str) else token()),)

    def _failure(self, status: str, details: str, timeout: float) -> errors.GridtallyError:
        if status in _ERRORS_BY_STATUS:
            return _ERRORS_BY_STATUS[status](details or status)
        if "Failed to create security handshaker" in details:  # gRPC says no more about a bad file
            details = "ca_file, cert_file or key_file here is not PEM, or the key is not the certificate's"
        if status == "UNAVAILABLE":
            return errors.UnavailableError(f"the server at {self.address} is unavailable: {details}")
        if status == "DEADLINE_EXCEEDED":
            return errors.UnavailableError(
                f"the server at {self.address} did not answer within {timeout:g} s"
            )
        return errors.GridtallyError(f"the server at {self.address} failed ({status}): {details}")


def _method_path(request: Message) -> str:
    method = method_for(request.DESCRIPTOR)
    return f"/{method.containing_service.full_name}/{method.name}"


def _open_channel(address: str, tls: Tls | None) -> grpc.Channel:
    import grpc

    options: list[tuple[str, int | str]] = [
        ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.max_reconnect_backoff_ms", 5000),
        # Otherwise a new connection inherits the back-off of an earlier one to the same address.
        ("grpc.use_local_subchannel_pool", 1),
    ]
    if is_loopback(address):
        options.append(("grpc.enable_http_proxy", 0))
    if tls is None:
        return grpc.insecure_channel(address, options)
    if tls.server_name:
        options.append(("grpc.ssl_target_name_override", tls.server_name))
    credentials = grpc.ssl_channel_credentials(
        read_credential(tls.ca_file, "CA certificate") if tls.ca_file else None,
        read_credential(tls.key_file, "TLS key") if tls.key_file else None,
        read_credential(tls.cert_file, "TLS certificate") if tls.cert_file else None,
    )
    return grpc.secure_channel(address, credentials, options)
