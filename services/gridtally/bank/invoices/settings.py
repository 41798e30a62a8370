"""The `invoices` section names the billing system that closed months are pushed to."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from gridtally.values.days import parse_month
from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally_probe.rpc import is_loopback


class InvoiceSettings(StrictModel):
    url: str
    """Closed invoices are posted to this URL."""
    token_file: str | None = None
    """This file holds a bearer token. It is read again for each push."""
    ca_file: str | None = None
    """The authorities in this file are trusted instead of the host's."""
    first_month: Annotated[str, AfterValidator(parse_month)] | None = None
    """A server pushes no month before this one."""
    timeout_seconds: float = Field(default=30, gt=0, le=600)
    retry_seconds: float = Field(default=2, gt=0, le=3600)
    """The pause between attempts starts at this length, and doubles each time."""

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise InvalidKeyError(["url"], "should start with https:// and a host")
        if url.username or url.password:
            raise InvalidKeyError(["url"], "must hold no password; use `token_file`")
        if self.token_file and url.scheme == "http" and not is_loopback(f"{url.hostname}:0"):
            raise InvalidKeyError(["url"], "the token would travel in clear text; use https://")
        return self


SECTIONS = {"invoices": InvoiceSettings}
