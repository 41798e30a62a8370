"""How an installation reaches its servers: `settings.yaml` in its home. Policy lives in the journal."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from gridtally.core.forms import Form, parse_yaml
from gridtally_probe.errors import InputError

Prefix = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,40}$")]


class KafkaSettings(Form):
    bootstrap: str
    """HOST:PORT, comma-separated."""
    prefix: Prefix = "gridtally"
    """Topics are PREFIX.usage, PREFIX.charges, PREFIX.rejects and PREFIX.alerts."""
    partitions: int = Field(4, ge=1, le=1024)
    replicas: int = Field(1, ge=1, le=9)


class OpenSearchSettings(Form):
    url: str
    prefix: Prefix = "gridtally"
    shards: int = Field(1, ge=1, le=256)
    """For each year's index of runs."""
    replicas: int = Field(0, ge=0, le=9)


class Settings(Form):
    kafka: KafkaSettings | None = None
    opensearch: OpenSearchSettings | None = None
    sweep_seconds: int = Field(300, ge=1)

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.kafka is None) != (self.opensearch is None):
            raise ValueError("streaming mode needs both `kafka` and `opensearch`")
        return self


def load_settings(path: Path) -> Settings:
    try:
        return parse_yaml(Settings, path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
