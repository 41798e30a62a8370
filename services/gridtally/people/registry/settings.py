"""The `registry` section: the site's own database."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from gridtally.values.models import StrictModel

Kind = Annotated[
    Literal[
        "users",
        "groups",
        "experiments",
        "projects",
        "memberships",
        "aliases",
        "hosts",
        "hardware",
        "virtual-machines",
    ],
    BeforeValidator(lambda name: str(name).lower().replace("_", "-")),
]


def _without_password(url: str) -> str:
    if re.search(r"://[^/:]*:.*@|[?&](password|passwd|pwd)=", url, re.I):
        raise ValueError("leave the password out, and give `password_file`")
    return url


class RegistrySettings(StrictModel):
    url: Annotated[str, AfterValidator(_without_password)]
    """As SQLAlchemy takes it: mariadb://gridtally@db.example.org/people"""
    password_file: str | None = None
    queries: Annotated[dict[Kind, Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    """A SELECT for each kind of table, with the columns of the CSV file."""
    source: str = "database"
    """Its name among the registry's sources."""
    sync_seconds: int = Field(default=86_400, ge=1)
    early_sync_seconds: int = Field(default=300, ge=1)
    """The least time after a sync before one for a missing name, or after a failure."""
    missing_again_seconds: int = Field(default=3600, ge=1)
    """How long before the database is asked again for names that it did not have."""
    max_loss_percent: int = Field(default=50, ge=0, le=100)
    """A sync in which a table loses more of its rows changes nothing."""
    timeout_seconds: int = Field(default=60, ge=1, le=3600)


SECTIONS = {"registry": RegistrySettings}
