"""How an installation reaches its servers: `settings.yaml` in its home. Policy lives in the journal."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from gridtally.core.forms import Form, parse_yaml
from gridtally.settings.federation import FederationSettings
from gridtally.settings.feeds import FeedSettings
from gridtally.settings.htcondor import HTCondorControlSettings
from gridtally.settings.invoices import InvoiceSettings
from gridtally.settings.monitoring import MonitoringSettings
from gridtally.settings.notifications import NotificationSettings
from gridtally.settings.portal import PortalSettings
from gridtally.settings.registry import RegistrySettings
from gridtally.settings.servers import KafkaSettings, OpenSearchSettings, ServerSettings
from gridtally.settings.slurm import SlurmControlSettings
from gridtally_probe.errors import InputError

__all__ = ["KafkaSettings", "OpenSearchSettings", "Settings", "load_settings"]


class Settings(Form):
    kafka: KafkaSettings | None = None
    opensearch: OpenSearchSettings | None = None
    server: ServerSettings = Field(default_factory=ServerSettings)
    invoices: InvoiceSettings | None = None
    notifications: NotificationSettings | None = None
    registry: RegistrySettings | None = None
    feeds: FeedSettings | None = None
    federation: FederationSettings | None = None
    portal: PortalSettings | None = None
    monitoring: MonitoringSettings | None = None
    slurm: SlurmControlSettings | None = None
    htcondor: HTCondorControlSettings | None = None
    sweep_seconds: int = Field(default=300, ge=1)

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
