"""Sign-in links and the portal's sessions. The books keep only the hashes of their secrets."""

import os
import secrets
import socket

import psutil

from gridtally.ledger.books import Books
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.documents import message_kind
from gridtally.people.access.service import ADMIN, TOKENS
from gridtally.values.secrets import digest_of
from gridtally_probe.errors import NotFoundError, UnknownCallerError
from gridtally_probe.wire.access_pb2 import Token
from gridtally_probe.wire.portal_pb2 import Pass, PortalAddress

LINKS_AND_SESSIONS = message_kind("portal-pass", Pass)
PORTAL_ADDRESSES = message_kind("portal-address", PortalAddress)
"""Where a running portal is. Tagged with its host."""
FORMAT_VERSION = 1
LINK_SECONDS = 300
MAX_LINKS_AND_SESSIONS = 50
"""For one caller. One more ends the one that would expire first."""


def create_link(context: RequestContext) -> tuple[str, int]:
    """Its secret, and when it expires."""
    books, caller = context.books, context.caller
    link = Pass(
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


def open_session(books: Books, link_secret: str, seconds: int, admin_token: str) -> str:
    """Uses the link up, and returns the session's secret."""

    def used(link: Pass | None) -> Pass:
        link = _require_valid(books, link, "link")
        link.state = "used"
        return link

    held = LINKS_AND_SESSIONS.update(books.store, digest_of(link_secret), used)
    held.state, held.expires_time = "session", books.now() + seconds
    # A token may have the admin token's name, and then either may have made the link.
    held.admin_token = "" if held.tokens and held.name != ADMIN.name else digest_of(admin_token)
    return _store_with_new_secret(books, held)


def caller_of_session(books: Books, secret: str, admin_token: str) -> Caller:
    held = _require_valid(books, LINKS_AND_SESSIONS.get(books.store, digest_of(secret)), "session")
    if (held.admin_token or not held.tokens) and held.admin_token != digest_of(admin_token):
        raise UnknownCallerError("your session has ended with the admin token")
    return Caller(held.name, held.role, login=held.login)


def end_session(books: Books, secret: str) -> None:
    LINKS_AND_SESSIONS.delete(books.store, [digest_of(secret)])


def _tokens_of(books: Books, caller: Caller) -> list[str]:
    """Every valid one that stands for this caller, since a call does not say which it came with."""
    return [
        digest
        for digest, token in TOKENS.items(books.store)
        if (token.name, token.role, token.login) == (caller.name, caller.role, caller.login)
        and _is_valid(token, books.now())
    ]


def _is_valid(token: Token, now: int) -> bool:
    return not (token.revoked or 0 < token.expires_time <= now)


def _store_with_new_secret(books: Books, held: Pass) -> str:
    secret = secrets.token_urlsafe(32)
    LINKS_AND_SESSIONS.create(books.store, {digest_of(secret): held})
    return secret


def _require_valid(books: Books, held: Pass | None, state: str) -> Pass:
    what = "this sign-in link" if state == "link" else "your session"
    held, now = held or Pass(), books.now()
    if (state, held.state) == ("link", "used"):
        raise UnknownCallerError(f"{what} has been used")
    if held.state != state or held.expires_time <= now:
        raise UnknownCallerError(f"{what} has expired, or is not known here")
    tokens = TOKENS.get_many(books.store, held.tokens).values()
    if len(tokens) < len(held.tokens) or not all(_is_valid(each, now) for each in tokens):
        raise UnknownCallerError(f"{what} has ended with its token")
    return held


def _delete_old_passes(books: Books, caller: Caller) -> None:
    now, passes = books.now(), dict(LINKS_AND_SESSIONS.items(books.store))
    own = sorted(
        (held.expires_time, name)
        for name, held in passes.items()
        if (held.name, held.role, held.login) == (caller.name, caller.role, caller.login)
    )
    expired = {name for name, held in passes.items() if held.expires_time <= now}
    if over := expired | {name for _, name in own[: 1 - MAX_LINKS_AND_SESSIONS]}:
        LINKS_AND_SESSIONS.delete(books.store, over)


def register_portal(books: Books, url: str) -> None:
    """Until this process ends."""
    host, process = socket.gethostname(), psutil.Process()
    address = PortalAddress(
        format_version=FORMAT_VERSION,
        url=url,
        process_id=process.pid,
        process_start_time=_start_time(process),
    )
    name = f"{host}/{process.pid}"
    ended = [other for other, known in PORTAL_ADDRESSES.items(books.store, [host]) if not _is_up(known)]
    PORTAL_ADDRESSES.delete(books.store, ended)
    PORTAL_ADDRESSES.update(books.store, name, lambda _: address, host)


def portal_url(books: Books) -> str:
    """Of this process, else of another on this host."""
    addresses = PORTAL_ADDRESSES.values(books.store, [socket.gethostname()])
    if not (up := [each for each in addresses if _is_up(each)]):
        raise NotFoundError(
            "no portal is running for these books. Start one with `gridtally serve &` or "
            "`gridtally stack up`, and leave `portal.enabled` on"
        )
    return max(up, key=lambda each: each.process_id == os.getpid()).url


def _start_time(process: psutil.Process) -> float:
    """From the host's start, so that setting the clock does not change it."""
    return process.create_time() - psutil.boot_time()


def _is_up(address: PortalAddress) -> bool:
    try:
        process = psutil.Process(address.process_id)
        return (
            process.status() != psutil.STATUS_ZOMBIE
            and abs(_start_time(process) - address.process_start_time) < 2
        )
    except psutil.Error:
        return False
