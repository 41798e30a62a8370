"""The site file's `sharing` section."""

from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field

from gridtally.core.forms import Form
from gridtally.core.spelling import Number, Percent


def _without_sign(given: object) -> object:
    return given.removesuffix("%") if isinstance(given, str) else given


Share = Annotated[Number, Field(le=100), BeforeValidator(_without_sign)]
"""A percentage that may be 0."""


class BadNodeRules(Form):
    detect: bool = True
    window_minutes: int = Field(default=60, ge=1, le=10_080)
    """Runs that ended within it are judged."""
    quick_seconds: int = Field(default=120, ge=1, le=86_400)
    """A run that fails within this time fails quickly."""
    failures: int = Field(default=10, ge=2, le=10_000)
    """The fewest quick failures that make a node bad."""
    users: int = Field(default=3, ge=2, le=1000)
    """The fewest users that they must come from."""
    failing_share: Annotated[Percent, Field(le=100)] = Decimal(80)
    """Percent of the node's latest runs."""
    quarantine_hours: int = Field(default=24, ge=1, le=8784)
    """From its last failure to its return."""
    most_excluded: Share = Decimal(10)
    """Percent of the pool's nodes. 0: alert only."""


class SharingRules(Form):
    minimum_share: Share = Decimal(20)
    """Percent of its CPUs that each group should share."""
    lending_reward: Share = Decimal(50)
    """Percent of the CPUs borrowed on average that moves from the borrower's quota to the lenders'."""
    recent_days: int = Field(default=14, ge=1, le=366)
    """Quotas and proposals rest on so many days, up to yesterday."""
    group_prefix: str = Field(default="group_", pattern=r"^[A-Za-z0-9_]{0,30}$")
    """The account group_juno is the group juno."""
    bad_nodes: BadNodeRules = Field(default_factory=BadNodeRules)
