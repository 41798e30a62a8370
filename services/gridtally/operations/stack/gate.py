"""OpenSearch checks nobody, so the gate stands before it, with a private socket and a port with a password.

Gridtally's own processes use the socket. They send no secret there, so whoever takes over a port while the
stack is down learns nothing from them, and cannot pose as the books.

The gate runs on aiohttp, which Faust installs, because any local user can connect to it. In a server with a
thread for each request, such as `api.http`, a few silent connections would hold up everyone else.
"""

import asyncio
import base64
import contextlib
import hmac
import logging
import resource
import signal
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from gridtally_probe.private_files import read_secret

HOST = "127.0.0.1"
USER = "gridtally"
CHUNK_BYTES = 2**20
IDLE_SECONDS = 75
NOT_FORWARDED = {"authorization", "connection", "expect", "keep-alive", "transfer-encoding", "upgrade"}


class Gate:
    """The gate opens its sockets in the host's network, and later reaches the server in the private one."""

    def __init__(self, server_port: int, socket_file: Path, port: int, password_file: str) -> None:
        self._server_port = server_port
        self._password = read_secret(password_file, "OpenSearch password")
        # Anyone may connect to the port, and each connection takes a descriptor that the books may need.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._guarded = socket.create_server((HOST, port))
        self._private = socket.socket(socket.AF_UNIX)
        socket_file.unlink(missing_ok=True)
        with contextlib.chdir(socket_file.parent):  # A socket's path has at most 107 bytes.
            self._private.bind(socket_file.name)
        socket_file.chmod(0o600)

    def run_with_server(
        self, command: Sequence[str], env: Mapping[str, str], prepare: Callable[[], None]
    ) -> int:
        """Starts the server, passes SIGTERM on to it, and returns its exit status as a shell would."""

        async def run() -> int:
            server = await asyncio.create_subprocess_exec(*command, env=env, preexec_fn=prepare)
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.terminate)
            private = await asyncio.start_unix_server(self._relay, sock=self._private, limit=CHUNK_BYTES)
            async with password_proxy(self._guarded, self._server_port, self._password):
                status = await server.wait()
            private.close()
            return status if status >= 0 else 128 - status

        return asyncio.run(run())

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_client), contextlib.suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(HOST, self._server_port, limit=CHUNK_BYTES)
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while chunk := await source.read(CHUNK_BYTES):
            target.write(chunk)
            await target.drain()


@contextlib.asynccontextmanager
async def password_proxy(listener: socket.socket, server_port: int, password: str) -> AsyncIterator[None]:
    """Forwards to a port on loopback those requests that carry the password, and answers 401 to the rest."""
    expected = b"Basic " + base64.b64encode(f"{USER}:{password}".encode())

    async def forward(request: web.Request) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, expected):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="Gridtally"'})
        try:
            answer = await session.request(
                request.method,
                URL(f"http://{HOST}:{server_port}{request.rel_url.raw_path_qs}", encoded=True),
                headers=_forwarded(request.headers),
                data=request.content if request.body_exists else None,
                allow_redirects=False,
            )
        except aiohttp.ClientError:
            raise web.HTTPBadGateway(text="The server behind this port does not answer.\n") from None
        async with answer:
            response = web.StreamResponse(status=answer.status, headers=_forwarded(answer.headers))
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
        return response

    logging.getLogger("aiohttp.server").disabled = True  # It quotes malformed requests, password and all.
    application = web.Application()
    application.router.add_route("*", "/{path:.*}", forward)
    runner = web.AppRunner(
        application, auto_decompress=False, keepalive_timeout=IDLE_SECONDS, shutdown_timeout=1
    )
    async with aiohttp.ClientSession(
        auto_decompress=False,
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        timeout=aiohttp.ClientTimeout(),  # A snapshot or a merge may take hours.
    ) as session:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            await runner.cleanup()


def _forwarded(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in NOT_FORWARDED]
