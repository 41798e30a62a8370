"""Tries a stack's ports and files as another user of the host, and prints what that user got.

It starts as root, since that user may be unable to read this Python, and gives up root first.
"""

import contextlib
import encodings.idna  # noqa: F401  Loaded on first use otherwise.
import json
import os
import socket
import struct
import sys
from pathlib import Path

import grpc
import grpc._channel  # The same.

CORRELATION_ID = b"ours"
# DescribeConfigs, version 1, of no resource. Brokers and controllers both take it.
KAFKA_REQUEST = struct.pack(">hh4shi?", 32, 1, CORRELATION_ID, -1, 0, False)
HTTP_REQUEST = "GET /_cat/indices HTTP/1.1\r\nHost: localhost\r\n{}\r\n"


def ask(address, request):
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as connection:
        connection.settimeout(2)
        with contextlib.suppress(OSError):
            connection.connect(address)
            connection.sendall(request)
            return connection.recv(1000)
    return b""


def try_port(port):
    address = ("127.0.0.1", port)
    if ask(address, struct.pack(">i", len(KAFKA_REQUEST)) + KAFKA_REQUEST)[4:8] == CORRELATION_ID:
        yield "Kafka answers"
    # The second is `gridtally` with an empty password.
    for header in ("", "Authorization: Basic Z3JpZHRhbGx5Og==\r\n"):
        answer = ask(address, HTTP_REQUEST.format(header).encode())
        if answer.startswith(b"HTTP/1.1 200"):
            yield "OpenSearch answers"
        if b"not an HTTP port" in answer:
            yield "OpenSearch's transport answers"
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        code = channel.unary_unary("/gridtally.v1.AdminService/ListJournal").future(b"", timeout=2).code()
        if code.name not in ("UNAUTHENTICATED", "UNAVAILABLE", "DEADLINE_EXCEEDED"):
            yield "gRPC answers"


def try_file(path):
    with contextlib.suppress(OSError):
        if Path(path).is_socket() and ask(path, HTTP_REQUEST.format("").encode()):
            yield "answers"
        os.close(os.open(path, os.O_RDONLY))
        yield "opens"


if __name__ == "__main__":
    given = json.load(sys.stdin)
    os.setgroups([])
    os.setgid(given["uid"])
    os.setuid(given["uid"])
    got = {f"{port}: {what}" for port in given["ports"] for what in try_port(port)}
    got |= {f"{path}: {what}" for path in given["files"] for what in try_file(path)}
    print(json.dumps(sorted(got)))
