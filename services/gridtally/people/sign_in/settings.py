"""Defines the `portal` section of the settings."""

import re
from ipaddress import ip_network
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from gridtally.values.models import StrictModel
from gridtally.values.parsing import Names

SECRET_HEADER = "X-Gridtally-Proxy-Secret"


class SignOnSettings(StrictModel):
    header: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,80}$")]
    """The proxy names the login in this HTTP header, such as X-Remote-User."""
    secret_file: str = ""
    """This required file holds the secret that the proxy sends in the header X-Gridtally-Proxy-Secret."""
    proxies: Names = ()
    """If given, the proxy must also connect from one of these addresses or networks."""
    operators: Names = ()
    """These logins are operators. Other logins are users, or leaders if the registry says so."""
    auditors: Names = ()
    """These logins are auditors."""

    @field_validator("proxies")
    @classmethod
    def _are_networks(cls, proxies: tuple[str, ...]) -> tuple[str, ...]:
        for network in proxies:
            if not ip_network(network).prefixlen:
                raise ValueError(f"{network} is anyone's address: name the proxy's own")
        return proxies

    @model_validator(mode="after")
    def _has_proof(self) -> Self:
        if not self.secret_file:
            raise ValueError(
                "needs a `secret_file`, or any user of the proxy's host could sign in as anyone. Run "
                "`(umask 077; openssl rand -hex 32 > FILE)`, name FILE in `secret_file`, and have the proxy "
                f"send its content in the header {SECRET_HEADER}"
            )
        return self


class PortalSettings(StrictModel):
    enabled: bool = True
    listen: str | None = None
    """The portal listens on this HOST:PORT. The default is 127.0.0.1:7480, or a free port if that is taken.
    """
    url: str | None = None
    """Browsers reach the portal at this URL. Set it if it differs from `listen`, as behind a proxy."""
    session_hours: float = Field(default=12, gt=0, le=720)
    sign_on: SignOnSettings | None = None

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w.~-]+)*/?", url, re.ASCII):
            raise ValueError("should be like https://accounting.example.org or https://example.org/hours")
        return url.rstrip("/")


SECTIONS = {"portal": PortalSettings}
