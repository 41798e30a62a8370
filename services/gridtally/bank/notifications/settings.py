"""The `notifications` section says who is told of alerts, and how."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally.values.parsing import AnyCase, CommaSeparated, Name
from gridtally_probe.rpc import is_loopback

ADDRESS = re.compile(r"[A-Za-z0-9_+'-][A-Za-z0-9._+'=-]{0,63}@[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63}){0,8}")
"""This is narrower than the standard, so that no address has a meaning in a header or SMTP command."""


def _address(text: str) -> str:
    if not ADDRESS.fullmatch(text):
        raise ValueError(f"{text[:100]!r} is not a plain address like name@example.org")
    return text


Address = Annotated[str, AfterValidator(_address)]


class EmailSettings(StrictModel):
    host: Name = "localhost"
    port: int | None = Field(default=None, ge=1, le=65535)
    """The default port is 25, or 587 with `starttls`, or 465 with `tls`."""
    security: Annotated[Literal["none", "starttls", "tls"], AnyCase] | None = None
    """The default is `none` for a mail server on this host, and `starttls` for any other."""
    ca_file: str | None = None
    user: Name | None = None
    password_file: str | None = None
    sender: Address = Field(alias="from")
    operators: Annotated[tuple[Address, ...], CommaSeparated] = ()
    """These addresses get every alert."""
    leaders: bool = True
    """If true, a project's leaders get its alerts."""

    @model_validator(mode="after")
    def _login_is_safe(self) -> Self:
        if bool(self.user) != bool(self.password_file):
            raise ValueError("`user` and `password_file` go together")
        if self.user and self.security == "none" and not is_loopback(f"{self.host}:0"):
            raise InvalidKeyError(
                ["security"], "the password would travel in clear text; use starttls or tls"
            )
        return self


class WebhookSettings(StrictModel):
    url: str
    name: Name | None = None
    """Lists and logs show this name, and never the URL. The default is the URL's host."""
    token_file: str | None = None
    """The token in this file is sent as `Authorization: Bearer`."""
    secret_file: str | None = None
    """The key in this file signs each body with HMAC-SHA256."""
    ca_file: str | None = None

    @model_validator(mode="after")
    def _url_is_safe(self) -> Self:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.port == 0:
            raise InvalidKeyError(
                ["url"], "should be http:// or https://, a host and a path, without a login"
            )
        if self.token_file and parts.scheme == "http" and not is_loopback(f"{parts.hostname}:0"):
            raise InvalidKeyError(["url"], "the token would travel in clear text; use https")
        return self

    @property
    def label(self) -> str:
        return self.name or urlsplit(self.url).hostname or ""


class NotificationSettings(StrictModel):
    email: EmailSettings | None = None
    webhooks: Annotated[tuple[WebhookSettings, ...], Field(max_length=20)] = ()
    hold_seconds: int = Field(default=60, ge=0, le=3600)
    """A threshold alert waits this long for a higher one, which is then sent in its place."""
    retry_seconds: int = Field(default=60, ge=1, le=3600)
    """The pause after a failure starts at this length, and doubles up to an hour."""
    max_age_hours: int = Field(default=72, ge=2, le=8760)
    """An alert that is older than this is neither sent nor tried again."""
    timeout_seconds: int = Field(default=20, ge=1, le=60)


SECTIONS = {"notifications": NotificationSettings}
