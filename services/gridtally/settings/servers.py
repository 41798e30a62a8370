"""Kafka, OpenSearch and the service's own address."""

from typing import Annotated

from pydantic import Field

from gridtally.core.forms import Form
from gridtally.core.spelling import Name, Names

Prefix = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,40}$")]


class KafkaSettings(Form):
    bootstrap: str
    """HOST:PORT, comma-separated."""
    prefix: Prefix = "gridtally"
    """Topics are PREFIX.usage, PREFIX.charges, PREFIX.rejects and PREFIX.alerts."""
    partitions: int = Field(default=4, ge=1, le=1024)
    replicas: int = Field(default=1, ge=1, le=9)


class OpenSearchSettings(Form):
    url: str
    prefix: Prefix = "gridtally"
    shards: int = Field(default=1, ge=1, le=256)
    """For each year's index of runs."""
    replicas: int = Field(default=0, ge=0, le=9)


class ServerTls(Form):
    cert_file: str
    key_file: str
    client_ca_file: str | None = None
    """Mutual TLS: clients need a certificate from this authority, besides their token."""
    without_client_certificate: Names = ()
    """Listeners that ask for none, such as `portal`."""


class MungeSettings(Form):
    socket: str | None = None
    """Default: libmunge's."""
    audience: Name = "gridtally"
    """Tells installations apart that share a MUNGE key."""
    operators: Names = ()
    """Logins. Nobody else is one, not even root."""
    auditors: Names = ()


class ServerSettings(Form):
    tls: ServerTls | None = None
    allow_cleartext: bool = False
    """Listen beyond loopback without TLS."""
    munge: MungeSettings | None = None
    """Identify callers by MUNGE. `munge: {}` takes the defaults."""
