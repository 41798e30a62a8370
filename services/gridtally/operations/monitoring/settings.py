"""The `monitoring` section sets up the log, the metrics endpoint and the data for Dashboards."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from gridtally.values.models import StrictModel

_ANY_CASE = BeforeValidator(lambda text: str(text).strip().lower())


def _host_and_port(text: str) -> str:
    match = re.fullmatch(r"(?:([^\s:/\[\]]*|\[[\da-fA-F:.]+\]):)?([0-9]{1,5})", text)
    if not match or int(match[2]) >= 2**16:
        raise ValueError(f"should be PORT or HOST:PORT (found {text[:60]!r})")
    return f"{match[1] or '127.0.0.1'}:{int(match[2])}"


class MonitoringSettings(StrictModel):
    listen: Annotated[str, BeforeValidator(str), AfterValidator(_host_and_port)] | None = None
    """/metrics, /ready and /live are served here.

    A PORT alone is on loopback. Each worker takes the first free port above it.
    """
    log_format: Annotated[Literal["text", "json"], _ANY_CASE] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _ANY_CASE] = "info"
    sample_seconds: int = Field(default=30, ge=1, le=3600)
    """A server samples the lag, the sources and the backlogs this often."""
    dashboards: bool = True
    """If true, streaming mode publishes balances and samples for OpenSearch Dashboards."""
    balance_seconds: int = Field(default=120, ge=1, le=86_400)
    """The balances and alerts are published this often."""
    sample_days: int = Field(default=30, ge=1, le=400)
    """The published samples are kept this long."""
    history_days: int = Field(default=400, ge=1, le=4000)
    """The published balances, alerts and usage by group go back this far."""


SECTIONS = {"monitoring": MonitoringSettings}
