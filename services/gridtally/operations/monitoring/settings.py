"""The `monitoring` section: the log, the metrics endpoint, and what is published for Dashboards."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from gridtally.values.models import StrictModel

_ANY_CASE = BeforeValidator(lambda text: str(text).strip().lower())


def _host_and_port(text: str) -> str:
    found = re.fullmatch(r"(?:([^\s:/\[\]]*|\[[\da-fA-F:.]+\]):)?([0-9]{1,5})", text)
    if not found or int(found[2]) >= 2**16:
        raise ValueError(f"should be PORT or HOST:PORT (found {text[:60]!r})")
    return f"{found[1] or '127.0.0.1'}:{int(found[2])}"


class MonitoringSettings(StrictModel):
    listen: Annotated[str, BeforeValidator(str), AfterValidator(_host_and_port)] | None = None
    """For /metrics, /ready and /live; PORT alone is on loopback. Workers take the first free port above."""
    log_format: Annotated[Literal["text", "json"], _ANY_CASE] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _ANY_CASE] = "info"
    sample_seconds: int = Field(default=30, ge=1, le=3600)
    """How often a server looks at the lag, the sources and the backlogs."""
    dashboards: bool = True
    """In streaming mode, publish balances and samples for OpenSearch Dashboards."""
    balance_seconds: int = Field(default=120, ge=1, le=86_400)
    """How often the balances and alerts are published."""
    sample_days: int = Field(default=30, ge=1, le=400)
    """How long the published samples are kept."""
    history_days: int = Field(default=400, ge=1, le=4000)
    """How far back the published balances and alerts go."""


SECTIONS = {"monitoring": MonitoringSettings}
