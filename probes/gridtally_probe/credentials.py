"""Secrets come from files, so that they show in no settings file, log or process list."""

from pathlib import Path

from gridtally_probe.errors import InputError


def read_credential(path: str, purpose: str) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read the {purpose}: {error.strerror}") from error
    if not content.strip():
        raise InputError(f"{path}: is empty, and should hold the {purpose}")
    return content


def read_secret(path: str, purpose: str) -> str:
    """A token or a password, without the line end that editors add."""
    return read_credential(path, purpose).decode("utf-8-sig", errors="replace").strip("\r\n")
