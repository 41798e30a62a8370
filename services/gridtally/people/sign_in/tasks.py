"""Starts the portal's listener."""

import socket

from gridtally.api.addresses import bind_error, check_bind
from gridtally.api.http import Listener
from gridtally.api.service import Service
from gridtally.people.sign_in.service import register_portal
from gridtally.people.sign_in.settings import PortalSettings

HOST, DEFAULT_PORT = "127.0.0.1", 7480
MAX_BODY_BYTES = 64 * 2**10
"""In a form, one letter of Chinese takes nine bytes."""
MAX_SECONDS = 1800
"""A request may take this long, which leaves time for the largest download."""


def listeners(service: Service, admin_token: str) -> list[Listener]:
    settings = service.settings.section(PortalSettings) or PortalSettings()
    if not settings.enabled:
        return []
    from gridtally.people.sign_in.gate import create_portal

    with _reserve(settings, service) as reserved:
        host = settings.listen.rpartition(":")[0] if settings.listen else HOST
        address = f"{host}:{reserved.getsockname()[1]}"
        url = settings.url or _url(address, secure=bool(service.settings.server.tls))
        app = create_portal(service, admin_token, address, url)
        register_portal(service.books, url)
    return [Listener("portal", address, app, MAX_BODY_BYTES, MAX_SECONDS)]


def _reserve(settings: PortalSettings, service: Service) -> socket.socket:
    """Reserves the portal's port, because links need its number before the server binds it."""
    if not settings.listen:
        try:
            return socket.create_server((HOST, DEFAULT_PORT))
        except OSError:
            return socket.create_server((HOST, 0))
    host, port = check_bind(settings.listen, service.settings.server)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise bind_error(settings.listen) from error


def _url(address: str, secure: bool) -> str:
    host, _, port = address.rpartition(":")
    name = socket.getfqdn() if host in ("0.0.0.0", "[::]") else host
    return f"{'https' if secure else 'http'}://{name}:{port}"
