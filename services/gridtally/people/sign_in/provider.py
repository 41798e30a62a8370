"""Talks to an OpenID Connect provider through Authlib: the code flow, with PKCE, a state and a nonce."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App

from gridtally.people.sign_in.settings import OidcSettings
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import anyone_can_read, read_secret

TIMEOUT_SECONDS = 10
MAX_AT_ONCE = 6
"""A provider that hangs takes no more of the portal's threads than this, so people who are in can work."""
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")

log = logging.getLogger(__name__)


class Attempt(NamedTuple):
    """The browser keeps this while it is at the provider, and so proves that it began the sign-in."""

    state: str
    nonce: str
    code_verifier: str


class Provider:
    def __init__(self, settings: OidcSettings, redirect_url: str) -> None:
        self.settings, self._redirect_url = settings, redirect_url
        path = settings.client_secret_file
        self.secret = read_secret(path, "client's secret").strip()
        if not self.secret:
            raise InputError(f"{path}: the client's secret is empty")
        if anyone_can_read(Path(path)):
            raise InputError(
                f"{path}: every user of this host can read the client's secret. Run: chmod o= {path}"
            )
        self._turns = threading.BoundedSemaphore(MAX_AT_ONCE)

    def begin(self, *, ask_again: bool) -> tuple[str, Attempt]:
        """Returns the provider's page. With `ask_again`, it does not go by a session of its own."""
        with self._client() as client:
            prompt = {"prompt": "login"} if ask_again else {}
            begun = client.create_authorization_url(self._redirect_url, **prompt)
        return begun["url"], Attempt(*(begun[name] for name in Attempt._fields))

    def claims(self, code: str, attempt: Attempt) -> Mapping[str, Any]:
        """Redeems the code, and returns what the provider says of the person. Its tokens are not kept."""
        settings = self.settings
        with self._client() as client:
            token = client.fetch_access_token(
                self._redirect_url, code=code, code_verifier=attempt.code_verifier
            )
            for_us: Any = {"aud": {"essential": True, "values": [settings.client_id]}}
            if not (claims := client.parse_id_token(token, attempt.nonce, for_us)):
                raise ValueError("it gave no ID token")
            needs_groups = settings.operator_groups or settings.auditor_groups
            needed = {settings.login_claim, *([settings.groups_claim] if needs_groups else [])}
            if needed - claims.keys() and "userinfo_endpoint" in client.server_metadata:
                return {**client.userinfo(token={**token, "userinfo": claims}), **claims}
            return claims

    @contextmanager
    def _client(self) -> Iterator[FlaskOAuth2App]:
        """Each use reads the provider's description anew, which shows that it is up and finds new keys."""
        settings = self.settings
        options = {
            "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
            "code_challenge_method": "S256",
        }
        # REQUESTS_CA_BUNDLE in the environment would outrank our own authority.
        tls = {"verify": settings.ca_file, "trust_env": False} if settings.ca_file else {}
        client = FlaskOAuth2App(
            FlaskIntegration("provider"),
            client_id=settings.client_id,
            client_secret=self.secret,
            issuer=settings.issuer,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={**options, **tls, "default_timeout": TIMEOUT_SECONDS},
        )
        if not self._turns.acquire(timeout=1):
            raise UnavailableError(
                "too many people are waiting for the sign-in provider; try again in a moment"
            )
        try:
            metadata = client.load_server_metadata()
            if plain := [
                name for name in _ENDPOINTS if not metadata.get(name, "https:").startswith("https:")
            ]:
                raise ValueError(f"its {plain[0]} is not HTTPS")
            yield client
        except Exception as error:  # An answer of any shape can come, and the libraries then fail in any way.
            cause = f"{type(error).__name__}: {error}".replace(self.secret, "***")
            log.warning("signing in at %s failed: %r", settings.issuer, cause[:500])
            problem = (
                "could not confirm who you are"
                if isinstance(error, AuthlibBaseError)
                else "cannot be reached"
            )
            raise UnavailableError(
                f"the sign-in provider {problem}. Try again in a moment; if it goes on, tell the centre, "
                "whose log has the cause"
            ) from None
        finally:
            self._turns.release()
