"""Settings for Kafka, OpenSearch and Gridtally's own listeners. Secrets are kept in separate files."""

import base64
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally.values.parsing import Name, Names
from gridtally_probe.private_files import read_secret
from gridtally_probe.rpc import is_loopback

if TYPE_CHECKING:
    from ssl import SSLContext

    from gridtally_probe.kafka import KafkaAccess


Prefix = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,40}$")]
Mechanism = Annotated[
    Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(lambda name: str(name).upper())
]


class _Client(StrictModel):
    ca_file: str | None = None
    """The server's certificate is checked against this file, or else against the host's authorities."""
    cert_file: str | None = None
    """The client presents this certificate, with `key_file`, for mutual TLS."""
    key_file: str | None = None
    allow_cleartext: bool = False
    """This allows sending the password to another host without TLS."""

    def tls_context(self) -> "SSLContext":
        from gridtally.settings.tls import client_context

        return client_context(self.ca_file, self.cert_file, self.key_file)

    def _together(self, *keys: str) -> None:
        missing = [key for key in keys if not getattr(self, key)]
        if 0 < len(missing) < len(keys):
            raise ValueError(f"{', '.join(keys)} go together, and {missing[0]} is missing")

    def _guard_password(self, key: str, addresses: list[str]) -> None:
        if not (self.allow_cleartext or all(map(is_loopback, addresses))):
            raise InvalidKeyError(
                [key], "the password would travel in clear text: use TLS, or set allow_cleartext"
            )


class KafkaSettings(_Client):
    bootstrap: Annotated[str, Field(min_length=1)]
    """These are the brokers, as HOST:PORT separated by commas."""
    prefix: Prefix = "gridtally"
    """Topics are PREFIX.usage, PREFIX.charges, PREFIX.rejects and PREFIX.alerts."""
    partitions: int = Field(default=4, ge=1, le=1024)
    replicas: int = Field(default=1, ge=1, le=9)
    replay_days: int = Field(default=7, ge=0, le=400)
    tls: bool = False
    """Giving `ca_file` or `cert_file` also turns TLS on."""
    sasl_mechanism: Mechanism | None = None
    sasl_user: str | None = None
    sasl_password_file: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._together("cert_file", "key_file")
        self._together("sasl_mechanism", "sasl_user", "sasl_password_file")
        if self.sasl_mechanism == "PLAIN" and not self.uses_tls:
            self._guard_password("sasl_mechanism", [broker.strip() for broker in self.bootstrap.split(",")])
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    def access(self) -> "KafkaAccess":
        from gridtally_probe.kafka import KafkaAccess

        if self.ca_file or self.cert_file:
            self.tls_context()  # This checks the files, since Kafka's client does not name a bad one.
        ours = {"prefix", "partitions", "replicas", "replay_days", "allow_cleartext"}
        return KafkaAccess(**self.model_dump(exclude=ours))


class OpenSearchSettings(_Client):
    url: str
    """This is one node, or several separated by commas. When one fails, the next is used."""
    prefix: Prefix = "gridtally"
    shards: int = Field(default=1, ge=1, le=256)
    """Each year's index of runs has this many shards."""
    replicas: int = Field(default=0, ge=0, le=9)
    user: str | None = None
    password_file: str | None = None
    socket_file: str | None = None
    """Gridtally connects to this Unix socket in place of the URL's host and port."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._together("cert_file", "key_file")
        self._together("user", "password_file")
        if "@" in self.url:
            raise InvalidKeyError(["url"], "takes no password: give `user` and `password_file`")
        nodes = [urlsplit(node.strip()) for node in self.url.split(",")]
        if len(nodes) > 1 and not all(node.hostname and node.scheme == nodes[0].scheme for node in nodes):
            raise InvalidKeyError(
                ["url"], "should list URLs that all start with http:// or all with https://"
            )
        if self.uses_tls and self.socket_file:
            raise InvalidKeyError(["url"], "should start with http://, since `socket_file` is given")
        if not self.uses_tls and (self.ca_file or self.cert_file):
            raise InvalidKeyError(["url"], "should start with https://, since certificates are given")
        if not self.uses_tls and self.user:
            self._guard_password("url", [f"{node.hostname}:0" for node in nodes])
        return self

    @property
    def uses_tls(self) -> bool:
        return self.url.lower().startswith("https://")

    def access(self) -> dict[str, Any]:
        """Returns the options for the store's connection. They contain the password, so never log them."""
        access: dict[str, Any] = {"ssl_context": self.tls_context()} if self.uses_tls else {}
        if self.socket_file:
            access["socket_file"] = self.socket_file
        if self.password_file:
            # The client's own `http_auth` cannot send a password outside Latin-1.
            pair = f"{self.user}:{read_secret(self.password_file, 'OpenSearch password')}"
            access["headers"] = {"authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
        return access


class ServerTls(StrictModel):
    cert_file: str
    key_file: str
    client_ca_file: str | None = None
    """Clients then need a certificate from this authority, besides their token (mutual TLS)."""
    without_client_certificate: Names = ()
    """These listeners, such as `portal`, ask for no client certificate."""


class MungeSettings(StrictModel):
    socket: str | None = None
    """This is the socket of munged, if it is not libmunge's default."""
    audience: Name = "gridtally"
    """This name tells apart installations that share a MUNGE key."""
    operators: Names = ()
    """Only these logins are operators. Even root is not one unless it is listed."""
    auditors: Names = ()


class ServerSettings(StrictModel):
    listen: str | None = None
    """The gRPC server listens on this HOST:PORT, unless `serve --listen` gives another."""
    tls: ServerTls | None = None
    allow_cleartext: bool = False
    """This allows listening beyond loopback without TLS."""
    munge: MungeSettings | None = None
    """This lets callers identify themselves with MUNGE. `munge: {}` takes the defaults."""
