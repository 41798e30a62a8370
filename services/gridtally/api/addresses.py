"""Checks where a server may listen, and with which certificate. gRPC and HTTP follow the same rules."""

import ssl

from gridtally.settings.servers import ServerSettings, ServerTls
from gridtally.settings.tls import load_authority, load_identity
from gridtally_probe.errors import InputError
from gridtally_probe.rpc import is_loopback


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        raise InputError(f"cannot listen on {address!r}: an address is HOST:PORT")
    return host.strip("[]"), int(port)


def check_local(address: str) -> None:
    host_and_port(address)
    if not is_loopback(address):
        raise InputError(f"{address} is not a loopback address")


def check_bind(address: str, settings: ServerSettings) -> tuple[str, int]:
    """Returns the host and the port. It refuses an address that would expose tokens in clear text."""
    place = host_and_port(address)
    if not (settings.tls or settings.allow_cleartext or is_loopback(address)):
        raise InputError(
            f"{address} can be reached from other hosts, and tokens would travel in clear text. "
            "Set `server.tls` in the settings, or ask for this with --allow-cleartext"
        )
    return place


def bind_error(address: str) -> InputError:
    return InputError(f"cannot listen on {address}: it is in use, or not HOST:PORT of this host")


def tls_context(tls: ServerTls, listener: str) -> ssl.SSLContext:
    """Loads a listener's TLS files. The gRPC server calls it too, as gRPC does not name a bad file."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_identity(context, tls.cert_file, tls.key_file)
    if tls.client_ca_file and listener not in tls.without_client_certificate:
        load_authority(context, tls.client_ca_file)
        context.verify_mode = ssl.CERT_REQUIRED
    return context
