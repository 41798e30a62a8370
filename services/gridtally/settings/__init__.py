"""The model of `settings.yaml`, which says how to reach servers. Prices and grants are in the journal."""

from typing import Self, TypeVar

from pydantic import Field, model_validator

from gridtally.settings.servers import KafkaSettings, OpenSearchSettings, ServerSettings
from gridtally.values.models import StrictModel

Section = TypeVar("Section", bound=StrictModel)


class Settings(StrictModel):
    """These are the settings that no feature owns. `app.startup` adds each feature's SECTIONS."""

    kafka: KafkaSettings | None = None
    opensearch: OpenSearchSettings | None = None
    server: ServerSettings = Field(default_factory=ServerSettings)
    sweep_seconds: int = Field(default=300, ge=1)
    """A server repeats its periodic checks of the books after this many seconds."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.kafka is None) != (self.opensearch is None):
            raise ValueError("streaming mode needs both `kafka` and `opensearch`")
        return self

    @classmethod
    def defaults(cls) -> "Settings":
        """Unlike `Settings()`, this builds no validator, which would slow down every command's start."""
        return cls.model_construct(server=ServerSettings.model_construct())

    def section(self, model: type[Section]) -> Section | None:
        """Returns a feature's section, or None if the file leaves it out."""
        return next((value for _, value in self if isinstance(value, model)), None)
