"""Checks the home, and the secrets and certificates that the settings name."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from cryptography import x509

from gridtally.operations.doctor.rules import guarded, judged
from gridtally.settings import Settings
from gridtally_probe.errors import InputError
from gridtally_probe.private_files import anyone_can_read, read_credential
from gridtally_probe.wire.doctor_pb2 import Finding

LOW_DISK_BYTES = 2**30
RENEWAL_DAYS = 14


def check_home(home: Path) -> Iterator[Finding]:
    can_write = os.access(home, os.W_OK | os.X_OK)
    detail = f"{home} {'can' if can_write else 'cannot'} be written"
    yield judged("home", can_write, detail, "Give the right --home, and run this as the user who owns it.")
    free = shutil.disk_usage(home).free
    yield judged(
        "disk", free >= LOW_DISK_BYTES, f"{free >> 20:,} MiB are free there", "Free some space.", "warning"
    )
    for path in (home / "admin.token", home / "books.sqlite"):
        if path.exists() and anyone_can_read(path):
            yield judged("secrets", False, f"every user can read {path}", f"Run `chmod go= {path}`.")


def check_named_files(settings: Settings) -> Iterator[Finding]:
    for key, path in _named_files(settings.model_dump(warnings=False), ""):
        is_certificate = key.endswith(("ca_file", "cert_file"))
        checks = _check_certificate(key, path) if is_certificate else _check_secret(key, path)
        remedy = f"Correct `{key}` in the settings, or let Gridtally's user read the file."
        yield from guarded("certificates" if is_certificate else "secrets", checks, remedy)


def _named_files(section: object, prefix: str) -> Iterator[tuple[str, str]]:
    """Every feature's settings name a secret or a certificate under a key that ends in `_file`."""
    if isinstance(section, list | tuple):
        section = dict(enumerate(section))
    for key, value in section.items() if isinstance(section, Mapping) else ():
        if isinstance(value, str) and value and str(key).endswith("_file") and key != "socket_file":
            yield f"{prefix}{key}", value
        yield from _named_files(value, f"{prefix}{key}.")


def _check_secret(key: str, path: str) -> Iterator[Finding]:
    read_credential(path, "secret")
    is_open = anyone_can_read(Path(path))
    detail = f"{key}: {'every user can read' if is_open else 'others cannot read'} {path}"
    yield judged("secrets", not is_open, detail, f"Run `chmod o= {path}`, and change the secret.")


def _check_certificate(key: str, path: str) -> Iterator[Finding]:
    try:
        certificates = x509.load_pem_x509_certificates(read_credential(path, "certificate"))
    except ValueError:
        raise InputError(f"{path}: not a PEM certificate") from None
    # A chain ends with its first part to expire. A bundle of authorities may well hold expired ones.
    end = (min if key.endswith("cert_file") else max)(one.not_valid_after_utc for one in certificates)
    days = (end.timestamp() - time.time()) / 86_400
    detail = f"{key}: {path} {'is valid until' if days > 0 else 'expired on'} {end:%Y-%m-%d}"
    remedy = "Renew it, and restart the services."
    yield judged("certificates", days > RENEWAL_DAYS, detail, remedy, "warning" if days > 0 else "fault")
