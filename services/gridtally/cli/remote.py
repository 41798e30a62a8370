"""Connects to a remote server as the host's client file says, unless the environment overrides it.

`idracct` starts through this module, so it imports little.
"""

from __future__ import annotations

import os
import pwd
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gridtally_probe.errors import InputError
from gridtally_probe.private_files import read_secret

if TYPE_CHECKING:
    from gridtally_probe.rpc import Connection


CLIENT_FILE = "/etc/gridtally/client.yaml"
MAX_BYTES = 64 * 2**10
_TCP_LISTEN = "0A"
TLS_KEYS = ("ca_file", "cert_file", "key_file", "server_name")
KEYS = (
    *("server", "tls", *TLS_KEYS, "token_file", "allow_cleartext_token"),
    *("munge_user", "munge_socket", "munge_audience"),
)
"""Each key can also be set by an environment variable, such as GRIDTALLY_CA_FILE."""


def read_client_file() -> dict[str, str]:
    named = os.environ.get("GRIDTALLY_CLIENT_FILE")
    path = Path(named or CLIENT_FILE)
    if not (named or path.exists()):
        return {}
    from gridtally_probe.yaml_files import YamlFile

    with path.open("rb") as stream:
        file = YamlFile(stream.read(MAX_BYTES + 1), str(path), MAX_BYTES)
    if not isinstance(file.data, dict | None):
        raise InputError(f"{path}: should hold keys and values, such as `server: HOST:PORT`")
    keys: dict[str, str] = {}
    for key, value in (file.data or {}).items():
        if key not in ("format_version", *KEYS):
            raise InputError(f"{file.place((key,))}: unknown key; the keys are {', '.join(KEYS)}")
        if isinstance(value, list | dict):
            raise InputError(file.message((key,), "takes one value"))
        keys[key] = (value or "").strip()
    if keys.pop("format_version", "1") != "1":
        raise InputError(f"{path}: this Gridtally reads format_version 1")
    return keys


def connect(address: str, client_file: Mapping[str, str]) -> Connection:
    from gridtally_probe.rpc import Connection, Tls

    # The file's credentials go only to the file's server, because another server could reuse them.
    keys = dict(client_file) if client_file.get("server", address) == address else {}
    keys |= {key: value for key in KEYS if (value := os.environ.get(f"GRIDTALLY_{key.upper()}"))}
    files = {key: os.path.expanduser(keys[key]) for key in TLS_KEYS if keys.get(key)}  # noqa: PTH111
    tls = Tls(**files) if _is_on(keys, "tls") or files else None
    return Connection(
        address, _credential(keys), tls, allow_cleartext_token=_is_on(keys, "allow_cleartext_token")
    )


def _credential(keys: Mapping[str, str]) -> str | Callable[[], str] | None:
    if token := os.environ.get("GRIDTALLY_TOKEN"):
        return token
    if path := keys.get("token_file"):
        return read_secret(os.path.expanduser(path), "token")  # noqa: PTH111
    if not (account := keys.get("munge_user")):
        return None
    from gridtally.api import munge

    try:
        uid = int(account) if account.isdecimal() else pwd.getpwnam(account).pw_uid
    except KeyError:
        raise InputError(f"munge_user: this host has no account {account}; give the server's uid") from None
    audience = keys.get("munge_audience") or munge.DEFAULT_AUDIENCE
    return lambda: f"Munge {munge.encode(uid, audience, keys.get('munge_socket'))}"


def _is_on(keys: Mapping[str, str], key: str) -> bool:
    word = (keys.get(key) or "false").lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InputError(f"{key}: should be true or false, not {keys[key]!r}")
    return word in ("true", "yes", "on", "1")


def listens(uid: int, port: int) -> bool:
    """Says whether this user has a TCP socket that listens on the port."""
    for table in Path("/proc/net").glob("tcp*"):
        with table.open() as rows:
            for _, address, _, state, _, _, _, owner, *_ in map(str.split, rows):
                if (state, owner) == (_TCP_LISTEN, str(uid)) and address.endswith(f":{port:04X}"):
                    return True
    return False
