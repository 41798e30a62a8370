"""The `portal` section."""

import re
from ipaddress import ip_network
from typing import Annotated

from pydantic import Field, field_validator

from gridtally.core.forms import Form
from gridtally.core.spelling import Names


class SignOnSettings(Form):
    header: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,80}$")]
    """In which the proxy names the login, such as X-Remote-User."""
    proxies: Annotated[Names, Field(min_length=1)]
    """The addresses or networks from which that header is believed."""
    operators: Names = ()
    """Logins. Everyone else is a user, or a leader if the registry says so."""
    auditors: Names = ()

    @field_validator("proxies")
    @classmethod
    def _are_networks(cls, proxies: tuple[str, ...]) -> tuple[str, ...]:
        for each in proxies:
            if not ip_network(each).prefixlen:
                raise ValueError(f"{each} would let anyone sign in as anyone: name the proxy's own address")
        return proxies


class PortalSettings(Form):
    enabled: bool = True
    listen: str | None = None
    """HOST:PORT. Default: 127.0.0.1:7480, or a free port if that is taken."""
    url: str | None = None
    """Where browsers reach the portal, if not at that address: behind a proxy, say."""
    session_hours: float = Field(default=12, gt=0, le=720)
    sign_on: SignOnSettings | None = None

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w.~-]+)*/?", url, re.ASCII):
            raise ValueError("should be like https://accounting.example.org or https://example.org/hours")
        return url.rstrip("/")
