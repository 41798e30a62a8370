"""Secrets come from files, so that they show in no settings file, log or process list."""

import re
from pathlib import Path

from gridtally_probe.errors import InputError
from gridtally_probe.private_files import anyone_can_read

MIN_PROOF_LENGTH = 16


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


def read_proof(path: str, purpose: str) -> bytes:
    """A secret that a caller must show, in a URL or a header."""
    secret = read_secret(path, purpose).strip()
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{{MIN_PROOF_LENGTH},}}", secret):
        raise InputError(
            f"{path}: a {purpose} is {MIN_PROOF_LENGTH} or more letters, digits, dashes or underscores, "
            "as from `openssl rand -hex 32`"
        )
    if anyone_can_read(Path(path)):
        raise InputError(f"{path}: every user of this host can read the {purpose}. Run: chmod o= {path}")
    return secret.encode()
