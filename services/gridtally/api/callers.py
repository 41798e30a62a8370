"""Who is calling: the bearer of a token, or a login that MUNGE vouches for."""

import hmac
import pwd
from contextvars import ContextVar

from gridtally.api import munge
from gridtally.books import tokens
from gridtally.books.access import projects_led
from gridtally.books.books import Caller
from gridtally.service import Service
from gridtally_probe.errors import UnknownCallerError

source: ContextVar[str] = ContextVar("source", default="")
"""The address that this thread is answering. The gRPC and HTTP servers set it."""


def admit(service: Service, admin_token: str, authorization: str) -> Caller:
    """By an Authorization header: `Bearer TOKEN` or `Munge CREDENTIAL`."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() == "munge":
        return _by_munge(service, secret)
    return authenticate(service, admin_token, secret if scheme.lower() == "bearer" else "")


def authenticate(service: Service, admin_token: str, secret: str) -> Caller:
    """Raises UnknownCallerError, or its kind ThrottledError."""
    if not (secret := secret.strip()):
        raise UnknownCallerError("this call needs a token: set GRIDTALLY_TOKEN")
    digest, address, now = tokens.digest_of(secret), source.get(), service.books.now()
    service.throttle.check(address, digest, now)
    if hmac.compare_digest(digest, tokens.digest_of(admin_token)):
        caller: Caller | None = tokens.ADMIN
    else:
        caller = tokens.identify(service.books, secret)
    if caller is None:
        service.throttle.failed(address, now)
        raise UnknownCallerError("the token is not known here")
    service.throttle.passed(address, digest)
    return caller


def _by_munge(service: Service, credential: str) -> Caller:
    settings = service.settings.server.munge
    if not settings:
        raise UnknownCallerError("this server takes tokens only: its settings have no `server.munge`")
    uid = munge.decode(credential, settings.audience, settings.socket)
    try:
        login = pwd.getpwuid(uid).pw_name
    except KeyError:
        raise UnknownCallerError(f"the server's host knows no login with the uid {uid}") from None
    if login in settings.operators:
        role = "operator"
    elif login in settings.auditors:
        role = "auditor"
    else:
        role = "leader" if projects_led(service.books.policy(), login) else "user"
    return Caller(login, role, login=login)
