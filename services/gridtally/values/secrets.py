"""Makes the secrets of tokens, and the digests that are stored in their place."""

import hashlib
import secrets


def new_secret() -> str:
    return "gt_" + secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
