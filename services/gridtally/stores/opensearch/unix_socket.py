"""Lets opensearch-py connect to a Unix socket in place of its URL's host and port."""

import os
import socket
from pathlib import Path
from typing import Any

from opensearchpy import Urllib3HttpConnection
from urllib3.connection import HTTPConnection


class _Connection(HTTPConnection):
    def __init__(self, *arguments: Any, socket_file: Path, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._socket_file = socket_file

    def connect(self) -> None:
        # A socket's path has at most 107 bytes, so its folder is named by a descriptor.
        folder = os.open(self._socket_file.parent, os.O_PATH)
        try:
            self.sock = socket.socket(socket.AF_UNIX)
            self.sock.settimeout(self.timeout)
            self.sock.connect(f"/proc/self/fd/{folder}/{self._socket_file.name}")
        finally:
            os.close(folder)


class UnixSocketConnection(Urllib3HttpConnection):
    def __init__(self, *, socket_file: str, **options: Any) -> None:
        self._socket_file = Path(socket_file)
        super().__init__(**options)

    def _create_urllib3_pool(self) -> None:
        super()._create_urllib3_pool()
        pool: Any = self.pool
        pool.ConnectionCls, pool.conn_kw = _Connection, {"socket_file": self._socket_file}
