"""Manages sign-in links and portal sessions. Only the hashes of their secrets are stored."""

import os
import secrets
import socket

import psutil

from gridtally.ledger.books import Books
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.documents import message_kind
from gridtally.ledger.site.administration import Administration
from gridtally.ledger.visibility import STAFF, projects_of, projects_used
from gridtally.people.access.service import ADMIN, TOKENS, caller_of_login, is_valid_token
from gridtally.people.sign_in.rules import Identity
from gridtally.people.sign_in.settings import OidcSettings, PortalSettings
from gridtally.settings import Settings
from gridtally.values.secrets import digest_of
from gridtally_probe.errors import AccessError, NotFoundError, UnknownCallerError
from gridtally_probe.wire import portal_pb2 as portal

LINKS_AND_SESSIONS = message_kind("portal-pass", portal.Pass)
PORTAL_ADDRESSES = message_kind("portal-address", portal.PortalAddress)
"""Every running portal stores its address here, tagged with the name of its host."""
FORMAT_VERSION = 1
LINK_SECONDS = 300
MAX_LINKS_AND_SESSIONS = 50
"""When one caller has more than this many, the one that would expire first is deleted."""


def create_link(context: RequestContext) -> tuple[str, int]:
    """Creates a sign-in link for the caller, and returns its secret and its expiry time."""
    books, caller = context.books, context.caller
    link = portal.Pass(
        format_version=FORMAT_VERSION,
        state="link",
        expires_time=books.now() + LINK_SECONDS,
        name=caller.name,
        role=caller.role,
        login=caller.login,
        tokens=_tokens_of(books, caller),
    )
    _delete_old_passes(books, caller)
    return _store_with_new_secret(books, link), link.expires_time


def create_sign_in_link(
    context: RequestContext, request: portal.CreateSignInLinkRequest
) -> portal.CreateSignInLinkResponse:
    url = portal_url(context.books)
    secret, expires_time = create_link(context)
    return portal.CreateSignInLinkResponse(url=f"{url}/sign-in?code={secret}", expires_time=expires_time)


def open_session(books: Books, link_secret: str, seconds: int, admin_token: str) -> str:
    """Uses up a sign-in link, and returns the secret of the new session."""

    def used(link: portal.Pass | None) -> portal.Pass:
        link = _require_valid(books, link, "link")
        link.state = "used"
        return link

    session = LINKS_AND_SESSIONS.update(books.store, digest_of(link_secret), used)
    session.state, session.expires_time = "session", books.now() + seconds
    # A token may have the admin token's name, and then either may have made the link.
    session.admin_token = "" if session.tokens and session.name != ADMIN.name else digest_of(admin_token)
    return _store_with_new_secret(books, session)


def open_provider_session(books: Books, identity: Identity, oidc: OidcSettings, seconds: int) -> str:
    """Returns the secret of a new session. Of somebody whom the centre does not know, nothing is stored."""
    policy, login = books.policy(), identity.login
    if policy.erased.stand_in(login) or policy.erased.is_pseudonym(login):
        raise AccessError(
            f"the personal data of {login} has been erased here. If you use the centre again, "
            "ask its operators to admit your login"
        )
    caller = _caller_of_identity(books, identity, oidc)
    if not (
        caller.role in STAFF
        or login in policy.registry.users
        or projects_of(books, policy, login)
        or Administration.of(policy.affiliations, login)
        or projects_used(books, login)
    ):
        raise AccessError(
            f"the provider knows you as {login}, but this centre does not yet. "
            "Ask the leader of your project to add that login, and then sign in again"
        )
    session = portal.Pass(
        format_version=FORMAT_VERSION,
        state="session",
        expires_time=books.now() + seconds,
        name=login,
        role=caller.role,
        login=login,
        issuer=oidc.issuer,
        groups=identity.groups,
    )
    _delete_old_passes(books, caller)
    return _store_with_new_secret(books, session)


def _caller_of_identity(books: Books, identity: Identity, oidc: OidcSettings) -> Caller:
    login, groups = identity.login, set(identity.groups)
    operators = [login] if groups.intersection(oidc.operator_groups) else oidc.operators
    auditors = [login] if groups.intersection(oidc.auditor_groups) else oidc.auditors
    return caller_of_login(books, login, operators, auditors)


def caller_of_session(books: Books, secret: str, admin_token: str, settings: Settings) -> Caller:
    session = _require_valid(books, LINKS_AND_SESSIONS.get(books.store, digest_of(secret)), "session")
    if session.issuer:
        oidc = (settings.section(PortalSettings) or PortalSettings()).oidc
        if not oidc or oidc.issuer != session.issuer:
            raise UnknownCallerError("your session has ended with its provider")
        # The role follows the registry and the settings as they are now.
        return _caller_of_identity(books, Identity(session.login, list(session.groups)), oidc)
    # Other staff with a login came by MUNGE, and are staff only while the settings say so.
    if session.login and session.role in STAFF:
        munge = settings.server.munge
        if not (
            munge and session.login in (munge.operators if session.role == "operator" else munge.auditors)
        ):
            raise UnknownCallerError("your session has ended with your role")
    if (session.admin_token or not session.tokens) and session.admin_token != digest_of(admin_token):
        raise UnknownCallerError("your session has ended with the admin token")
    return Caller(session.name, session.role, login=session.login)


def end_session(books: Books, secret: str) -> None:
    LINKS_AND_SESSIONS.delete(books.store, [digest_of(secret)])


def _tokens_of(books: Books, caller: Caller) -> list[str]:
    """Returns the hashes of all the caller's valid tokens, as a request does not say which one it used."""
    return [
        digest
        for digest, token in TOKENS.items(books.store)
        if (token.name, token.role, token.login) == (caller.name, caller.role, caller.login)
        and is_valid_token(token, books.now())
    ]


def _store_with_new_secret(books: Books, stored: portal.Pass) -> str:
    secret = secrets.token_urlsafe(32)
    LINKS_AND_SESSIONS.create(books.store, {digest_of(secret): stored})
    return secret


def _require_valid(books: Books, stored: portal.Pass | None, state: str) -> portal.Pass:
    subject = "this sign-in link" if state == "link" else "your session"
    stored, now = stored or portal.Pass(), books.now()
    if (state, stored.state) == ("link", "used"):
        raise UnknownCallerError(f"{subject} has been used")
    if stored.state != state or stored.expires_time <= now:
        raise UnknownCallerError(f"{subject} has expired, or is not known here")
    tokens = TOKENS.get_many(books.store, stored.tokens).values()
    if len(tokens) < len(stored.tokens) or not all(is_valid_token(token, now) for token in tokens):
        raise UnknownCallerError(f"{subject} has ended with its token")
    return stored


def _delete_old_passes(books: Books, caller: Caller) -> None:
    now, passes = books.now(), dict(LINKS_AND_SESSIONS.items(books.store))
    callers_passes = sorted(
        (stored.expires_time, name)
        for name, stored in passes.items()
        if (stored.name, stored.role, stored.login) == (caller.name, caller.role, caller.login)
    )
    expired = {name for name, stored in passes.items() if stored.expires_time <= now}
    if unwanted := expired | {name for _, name in callers_passes[: 1 - MAX_LINKS_AND_SESSIONS]}:
        LINKS_AND_SESSIONS.delete(books.store, unwanted)


def register_portal(books: Books, url: str) -> None:
    """Records that this process serves the portal at the URL, and forgets portals that have stopped."""
    host, process = socket.gethostname(), psutil.Process()
    address = portal.PortalAddress(
        format_version=FORMAT_VERSION,
        url=url,
        process_id=process.pid,
        process_start_time=_start_time(process),
    )
    name = f"{host}/{process.pid}"
    ended = [other for other, known in PORTAL_ADDRESSES.items(books.store, [host]) if not _is_running(known)]
    PORTAL_ADDRESSES.delete(books.store, ended)
    PORTAL_ADDRESSES.update(books.store, name, lambda _: address, host)


def portal_url(books: Books) -> str:
    """Returns the URL of this process's portal, or else of another portal on this host."""
    addresses = PORTAL_ADDRESSES.values(books.store, [socket.gethostname()])
    if not (running := [address for address in addresses if _is_running(address)]):
        raise NotFoundError(
            "no portal is running for these books. Start one with `gridtally serve &` or "
            "`gridtally stack up`, and leave `portal.enabled` on"
        )
    return max(running, key=lambda address: address.process_id == os.getpid()).url


def _start_time(process: psutil.Process) -> float:
    """Returns the seconds from boot to the start of the process, which setting the clock cannot change."""
    return process.create_time() - psutil.boot_time()


def _is_running(address: portal.PortalAddress) -> bool:
    try:
        process = psutil.Process(address.process_id)
        return (
            process.status() != psutil.STATUS_ZOMBIE
            and abs(_start_time(process) - address.process_start_time) < 2
        )
    except psutil.Error:
        return False
