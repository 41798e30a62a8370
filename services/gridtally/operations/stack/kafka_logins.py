"""Manages the logins to the stack's Kafka.

The broker's own file names one user, who logs in with PLAIN. All others use SCRAM, which never sends the
password, and whose users can be added and changed while the broker runs.

Each probe gets a login that may write only to the topic of its site. No name is used twice, so a connection
that logged in under a revoked name never regains its right to write.
"""

import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from gridtally.atomic_files import whole_file
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.acls import allow_probe, revoke_probe
from gridtally.streams.topics import TIMEOUT_SECONDS, admin_client
from gridtally_probe.errors import InputError
from gridtally_probe.private_files import read_secret

PROBE_USER = re.compile(r"probe-(?P<site>.+)-[0-9a-f]{8}")
BROKER_USER = "broker"
SERVICE_USER = "gridtally"
MECHANISM = "SCRAM-SHA-512"
SCRAM_ITERATIONS = 4096
"""This is Kafka's minimum. More would only protect passwords that can be guessed."""


def read_or_create_password(path: Path, mode: int = 0o600) -> str:
    if not path.exists():
        with whole_file(path, mode, replace=False) as stream:
            stream.write(f"{secrets.token_hex(32)}\n".encode())
    return read_secret(str(path), "password")


def scram_login(user: str, password_file: Path) -> dict[str, str]:
    return {"sasl_mechanism": MECHANISM, "sasl_user": user, "sasl_password_file": str(password_file)}


def sasl_listeners(
    clients: Mapping[str, tuple[str, str]], controller: str, broker_password: str
) -> dict[str, object]:
    """Returns broker properties. `clients` maps a listener's name to its real and advertised addresses."""
    plain = (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'username="{BROKER_USER}" password="{broker_password}" user_{BROKER_USER}="{broker_password}";'
    )
    addresses = {name: address for name, (address, _) in clients.items()} | {"CONTROLLER": controller}
    properties: dict[str, object] = {
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "advertised.listeners": ",".join(f"{name}://{address}" for name, (_, address) in clients.items()),
        "listener.security.protocol.map": ",".join(f"{name}:SASL_PLAINTEXT" for name in addresses),
        "inter.broker.listener.name": next(iter(clients)),
        "sasl.enabled.mechanisms": f"PLAIN,{MECHANISM}",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:{BROKER_USER};User:{SERVICE_USER}",
    }
    for name in addresses:
        properties[f"listener.name.{name.lower()}.plain.sasl.jaas.config"] = plain
    for name in clients:
        properties[f"listener.name.{name.lower()}.{MECHANISM.lower()}.sasl.jaas.config"] = (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        )
    return properties


def set_password(admin: KafkaSettings, user: str, password: str) -> None:
    """Sets the password, and adds the user if it is new."""
    strength = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, SCRAM_ITERATIONS)
    change = UserScramCredentialUpsertion(user, strength, password.encode())
    with admin_client(admin, f"change the login of {user}") as client:
        client.alter_user_scram_credentials([change], request_timeout=TIMEOUT_SECONDS)[user].result()


def add_probe_login(admin: KafkaSettings, site: str, password_file: Path) -> dict[str, Any]:
    """Writes the password to a new file, and returns the probe's settings."""
    if password_file.exists() or password_file.is_symlink():
        raise InputError(f"{password_file}: exists already, and a probe may be using it; name a new file")
    user = f"probe-{site}-{secrets.token_hex(4)}"
    password = read_or_create_password(password_file)
    try:
        allow_probe(admin, site, f"User:{user}")
        set_password(admin, user, password)
    except BaseException:
        password_file.unlink()
        raise
    place = admin.model_dump(include={"bootstrap", "prefix", "tls", "ca_file"}, exclude_defaults=True)
    return {"site": site, "kafka": place | scram_login(user, password_file.resolve())}


def probe_sites_by_user(admin: KafkaSettings) -> dict[str, str]:
    """Returns the probes' logins that may still write."""
    any_topic: Any = (ResourceType.TOPIC, None, ResourcePatternType.LITERAL, None, None)
    writing = AclBindingFilter(*any_topic, AclOperation.WRITE, AclPermissionType.ALLOW)  # type: ignore[call-arg]
    with admin_client(admin, "list the logins") as client:
        rights = client.describe_acls(writing, request_timeout=TIMEOUT_SECONDS).result()
    users = sorted(right.principal.removeprefix("User:") for right in rights)
    return {user: match["site"] for user in users if (match := PROBE_USER.fullmatch(user))}


def revoke_probe_login(admin: KafkaSettings, user: str) -> None:
    """Gives the login a password that nobody knows.

    It must not be deleted: when Kafka 4.1 restarts and replays a deletion, it may drop all other logins too.
    """
    site = probe_sites_by_user(admin).get(user)
    if not site:
        raise InputError(f"no probe logs in as {user!r}; see `gridtally stack probe list`")
    set_password(admin, user, secrets.token_hex(32))
    revoke_probe(admin, site, f"User:{user}")  # This is what stops a connection that is already open.
