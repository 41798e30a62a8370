"""The HTTP listeners, with a small app of the test's own."""

import contextlib
import http.client
import socket
import time

import pytest

from gridtally.api.http import MAX_HEADER_BYTES, HttpServer, Listener
from gridtally.people.access.service import authenticate
from gridtally.settings.servers import ServerSettings
from gridtally.settings.tls import client_context
from gridtally_probe.errors import InputError, UnknownCallerError


def echo(environ, start):
    body = environ["wsgi.input"].read()
    start("200 OK", [])
    return [f"{environ['wsgi.url_scheme']} {len(body)} {environ.get('SSL_CLIENT_S_DN_CN', '-')}".encode()]


@contextlib.contextmanager
def listening(app=echo, tls=None, **limits):
    server = HttpServer(Listener("portal", "127.0.0.1:0", app, **limits), ServerSettings(tls=tls))
    server.start()
    try:
        yield server
    finally:
        server.stop()


def post(server, body=b"", headers=None, context=None):
    kind, extra = (
        (http.client.HTTPSConnection, {"context": context}) if context else (http.client.HTTPConnection, {})
    )
    with contextlib.closing(kind(server.address, timeout=8, **extra)) as connection:
        connection.request("POST", "/", body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def dial(server):
    return socket.create_connection(("127.0.0.1", int(server.address.rpartition(":")[2])), 30)


def test_large_headers_and_bodies_are_refused():
    with listening(max_body_bytes=1000) as server:
        assert post(server, b"x" * 1000) == (200, "http 1000 -")
        assert post(server, headers={"Content-Length": str(10**12)})[0] == 413
        assert post(server, headers={"Transfer-Encoding": "chunked"})[0] == 411
        assert post(server, headers={"Content-Length": "-1"})[0] == 400
        assert post(server, headers={"Cookie": "x" * MAX_HEADER_BYTES})[0] == 413
        with pytest.raises(InputError, match="in use"):
            HttpServer(Listener("twin", server.address, echo), ServerSettings())


def test_a_request_that_trickles_in_is_cut_off():
    def trickle(client):
        client.sendall(b"GET / HTTP/1.1\r\nSlow: ")
        for _ in range(3000):
            client.sendall(b"x")
            time.sleep(0.01)

    with listening(max_seconds=0.1) as server, dial(server) as client, pytest.raises(ConnectionError):
        trickle(client)


def test_mutual_tls_and_a_silent_client_holds_nobody_up(authority, stranger):
    tls = authority.issue("server") | {"client_ca_file": authority.ca_file}
    anonymous = client_context(authority.ca_file, None, None)
    with listening(tls=tls) as server, dial(server):
        known = client_context(authority.ca_file, **authority.issue("collector"))
        assert post(server, context=known) == (200, "https 0 collector")
        for context in (None, anonymous, client_context(authority.ca_file, **stranger.issue("collector"))):
            with pytest.raises((OSError, http.client.HTTPException)):
                post(server, context=context)
    with listening(tls=tls | {"without_client_certificate": ["portal"]}) as server:
        assert post(server, context=anonymous) == (200, "https 0 -")


def test_a_wrong_token_counts_against_the_clients_address(embedded, monkeypatch):
    failures = []
    monkeypatch.setattr(embedded.service.throttle, "failed", lambda source, now: failures.append(source))

    def app(environ, start):
        with pytest.raises(UnknownCallerError, match="not known here"):
            authenticate(embedded.service, "admin-secret", "wrong")
        start("200 OK", [])
        return [authenticate(embedded.service, "admin-secret", "admin-secret").role.encode()]

    with listening(app) as server:
        assert post(server) == (200, "operator")
    embedded.serve()
    embedded.run("usage", env={"GRIDTALLY_TOKEN": "wrong"}, status=1)
    assert failures == ["127.0.0.1", "127.0.0.1"]
