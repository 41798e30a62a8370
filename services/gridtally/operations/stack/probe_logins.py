"""Kafka logins for probes. Each may write only to the topic of its site.

No name is used twice, so a connection that logged in under a revoked one never regains its right to write.
"""

import re
import secrets
from pathlib import Path
from typing import Any

from gridtally.operations.stack.kafka_logins import MECHANISM, kept_password, remove_user, set_password, users
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.access import allow_probe, revoke_probe
from gridtally_probe.errors import InputError

USER_NAME = re.compile(r"probe-(?P<site>.+)-[0-9a-f]{8}")


def add(admin: KafkaSettings, site: str, password_file: Path) -> dict[str, Any]:
    """Writes the password to a new file, and returns the probe's settings."""
    if password_file.exists() or password_file.is_symlink():
        raise InputError(f"{password_file}: exists already, and a probe may be using it; name a new file")
    user = f"probe-{site}-{secrets.token_hex(4)}"
    password = kept_password(password_file)
    try:
        allow_probe(admin, site, f"User:{user}")
        set_password(admin, user, password)
    except BaseException:
        password_file.unlink()
        raise
    place = admin.model_dump(include={"bootstrap", "prefix", "tls", "ca_file"}, exclude_defaults=True)
    login = {
        "sasl_mechanism": MECHANISM,
        "sasl_user": user,
        "sasl_password_file": str(password_file.resolve()),
    }
    return {"site": site, "kafka": place | login}


def sites_by_user(admin: KafkaSettings) -> dict[str, str]:
    return {user: match["site"] for user in sorted(users(admin)) if (match := USER_NAME.fullmatch(user))}


def revoke(admin: KafkaSettings, user: str) -> None:
    site = sites_by_user(admin).get(user)
    if not site:
        raise InputError(f"no probe logs in as {user!r}; see `gridtally stack probe list`")
    revoke_probe(admin, site, f"User:{user}")  # This is what stops a connection that is already open.
    remove_user(admin, user)
