"""docker-compose.yml runs these commands to create its secrets and to guard OpenSearch with a password."""

import asyncio
import contextlib
import os
import socket
from pathlib import Path

import click

from gridtally.atomic_files import whole_file
from gridtally.operations.stack.gate import password_proxy
from gridtally.operations.stack.kafka_logins import read_or_create_password, sasl_listeners
from gridtally.operations.stack.servers import HOST, kafka_properties
from gridtally_probe.private_files import read_secret

CONTROLLER_PORT = 9093
KAFKA_LISTENERS = {"INSIDE": (":19092", "kafka:19092"), "OUTSIDE": (":9092", f"{HOST}:9092")}
GROUP_READABLE = 0o640
"""The containers' users differ, and share one group."""


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def prepare(folder: Path) -> None:
    """Write the passwords that FOLDER lacks, and Kafka's settings."""
    os.chown(folder, -1, os.getgid())
    folder.chmod(0o750)
    read_or_create_password(folder / "opensearch.password", GROUP_READABLE)
    password = read_or_create_password(folder / "kafka.password", GROUP_READABLE)
    properties = sasl_listeners(KAFKA_LISTENERS, f"{HOST}:{CONTROLLER_PORT}", password)
    with whole_file(folder / "kafka.properties", GROUP_READABLE) as stream:
        stream.write(
            kafka_properties(CONTROLLER_PORT, properties | {"log.dirs": "/var/lib/kafka/data"}).encode()
        )


@main.command()
@click.argument("password_file")
@click.option("--host", default=HOST, help="The address to listen on.")
@click.option("--forward", "ports", type=(int, int), multiple=True, metavar="PORT SERVER_PORT")
def gate(password_file: str, host: str, ports: tuple[tuple[int, int], ...]) -> None:
    """Forward requests that carry the password to servers on loopback."""
    password = read_secret(password_file, "OpenSearch password")

    async def run() -> None:
        async with contextlib.AsyncExitStack() as proxies:
            for port, server_port in ports:
                listener = socket.create_server((host, port))
                await proxies.enter_async_context(password_proxy(listener, server_port, password))
            await asyncio.Event().wait()

    asyncio.run(run())


if __name__ == "__main__":
    main()
