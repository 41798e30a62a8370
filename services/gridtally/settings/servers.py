"""Kafka, OpenSearch and the service's own address."""

from typing import Annotated

from pydantic import Field

from gridtally.core.forms import Form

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


class ServerSettings(Form):
    pass
