"""Defines the `registry` section of the settings, which names the site's own database."""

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
    """This is the database's URL as SQLAlchemy takes it, such as mariadb://gridtally@db.example.org/people.
    """
    password_file: str | None = None
    """This file holds the database password."""
    queries: Annotated[dict[Kind, Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    """Every kind of table has one SELECT, which returns the same columns as the CSV file."""
    source: str = "database"
    """The registry lists the database's tables under this source name."""
    sync_seconds: int = Field(default=86_400, ge=1)
    """The database is read at this interval."""
    early_sync_seconds: int = Field(default=300, ge=1)
    """A sync for a missing name, or after a failure, waits at least this long after the last sync."""
    missing_again_seconds: int = Field(default=3600, ge=1)
    """The database is asked again after this long for names that it did not have."""
    max_loss_percent: int = Field(default=50, ge=0, le=100)
    """A sync changes nothing if a table would lose more than this share of its rows."""
    timeout_seconds: int = Field(default=60, ge=1, le=3600)


SECTIONS = {"registry": RegistrySettings}
