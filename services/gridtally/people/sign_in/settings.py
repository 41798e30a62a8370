"""Defines the `portal` section of the settings."""

import re
from ipaddress import ip_network
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from gridtally.values.models import StrictModel
from gridtally.values.parsing import Name, Names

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


class OidcSettings(StrictModel):
    issuer: Annotated[str, Field(max_length=500)]
    """This is the provider's HTTPS address, exactly as its tokens give it."""
    client_id: Name
    """Register the client with the redirect address URL/sign-in, where URL is `portal.url`."""
    client_secret_file: str
    """This file holds the client's secret, and must not be readable by everyone."""
    ca_file: str | None = None
    """The provider's certificate comes from this authority. By default the public ones are trusted."""
    title: Name = "single sign-on"
    """The button says "Sign in with" and then this."""
    scopes: Names = ("profile", "email")
    """These are asked for besides `openid`. Some providers need `groups` too."""
    login_claim: Name = "preferred_username"
    """This claim is the person's login. Choose one that people cannot change themselves."""
    login_suffix: str = ""
    """If given, the claim must end with this, such as @example.org, and the login is what comes before."""
    groups_claim: Name = "groups"
    operator_groups: Names = ()
    """Whoever is in one of these groups when signing in is an operator."""
    auditor_groups: Names = ()
    operators: Names = ()
    """These logins are operators. Other logins are users, or leaders if the registry says so."""
    auditors: Names = ()

    @field_validator("issuer")
    @classmethod
    def _is_https(cls, issuer: str) -> str:
        if not re.fullmatch(r"https://[^\s/?#@]+[^\s?#]*", issuer) or "/.well-known/" in issuer:
            raise ValueError("should be like https://login.example.org/realms/hpc, without /.well-known/")
        return issuer


class PortalSettings(StrictModel):
    enabled: bool = True
    listen: str | None = None
    """The portal listens on this HOST:PORT. The default is 127.0.0.1:7480, or a free port if that is taken.
    """
    url: str | None = None
    """Browsers reach the portal at this URL. Set it if it differs from `listen`, as behind a proxy."""
    session_hours: float = Field(default=12, gt=0, le=720)
    sign_on: SignOnSettings | None = None
    """A proxy signs people in."""
    oidc: OidcSettings | None = None
    """An OpenID Connect provider signs people in. It needs a `url` with https."""

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w.~-]+)*/?", url, re.ASCII):
            raise ValueError("should be like https://accounting.example.org or https://example.org/hours")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _is_secure(self) -> Self:
        if self.oidc and not (self.url or "").startswith("https:"):
            raise ValueError("`oidc` needs a `url` with https, or others could read the sessions' cookies")
        return self


SECTIONS = {"portal": PortalSettings}
