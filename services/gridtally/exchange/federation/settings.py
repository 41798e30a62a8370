"""Defines the `federation` section of the settings: the installations that this one asks or follows."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally.values.parsing import AnyCase, Names
from gridtally_probe.rpc import is_loopback

PeerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
MAX_PEERS = 100


class Peer(StrictModel):
    address: Annotated[str, Field(max_length=300)]
    """The peer's gRPC service listens on this HOST:PORT."""
    token_file: str
    """This file holds a token of the role `peer`, which was created at the peer."""
    tls: bool = False
    """The connection uses TLS. A CA file or a certificate file also turns it on."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    server_name: str | None = None
    allow_cleartext_token: bool = False
    query: bool = True
    """Every report asks the peer. If this is off, reports use the copy."""
    follow: Annotated[Literal["summaries", "jobs"], AnyCase] | None = None
    """This installation keeps a copy of the peer's daily totals (`summaries`), or of its `jobs` too."""
    projects: Annotated[Names, Field(max_length=5000)] = ()
    """Only these projects are requested. The default is all that the token may see."""
    pseudonyms: bool = False
    """The peer is asked to send pseudonyms instead of logins."""
    relay: bool = True
    """The peer's figures are passed on to the peers that ask this installation."""
    owns: Names = ()
    """These sites are counted from this peer, even if another installation claims them."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        host, _, port = self.address.rpartition(":")
        if not (host and "/" not in host and port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16):
            raise InvalidKeyError(["address"], "should be HOST:PORT")
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together")
        if not (self.uses_tls or self.allow_cleartext_token or is_loopback(self.address)):
            raise InvalidKeyError(
                ["address"], "the token would travel in clear text: set `tls`, or allow_cleartext_token"
            )
        if not (self.query or self.follow):
            raise InvalidKeyError(["query"], "a peer that is not queried needs `follow`")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)


class FederationSettings(StrictModel):
    peers: Annotated[dict[PeerName, Peer], Field(max_length=MAX_PEERS)] = Field(default_factory=dict)
    deadline_seconds: float = Field(default=6, gt=0, le=240)
    """A report waits at most this long for peers."""
    sync_seconds: int = Field(default=300, ge=1)
    """A server updates the copy of every followed peer at this interval."""
    alert_seconds: int = Field(default=30, ge=1)
    """A server asks the peers for their use of grants at this interval, to raise alerts."""
    stream_seconds: int = Field(default=900, ge=1, le=86_400)
    """A feed's stream is cut after this long, and opened again if it brought anything."""
    pseudonyms_for: Names = ()
    """Callers whose token names match these patterns get pseudonyms instead of logins."""

    @model_validator(mode="after")
    def _one_owner(self) -> Self:
        owners: dict[str, str] = {}
        for name, peer in self.peers.items():
            for site in peer.owns:
                if owners.setdefault(site, name) != name:
                    raise InvalidKeyError(["peers", name, "owns"], f"{owners[site]} already owns {site}")
        return self


SECTIONS = {"federation": FederationSettings}
