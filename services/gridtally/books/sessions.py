"""Sign-in links and the portal's sessions. The books keep only the hashes of their secrets."""

import secrets

from gridtally.books.books import Books, Call, Caller
from gridtally.books.doc_kinds import message_kind
from gridtally.books.tokens import ADMIN, TOKENS, digest_of
from gridtally_probe.errors import UnknownCallerError
from gridtally_probe.wire.access_pb2 import Token
from gridtally_probe.wire.portal_pb2 import Pass, PortalAddress

PASSES = message_kind("portal-pass", Pass)
ADDRESSES = message_kind("portal-address", PortalAddress)
"""Where a running portal is. Tagged with its host."""
FORMAT_VERSION = 1
LINK_SECONDS = 300
MAX_PASSES = 50
"""For one caller. One more ends the one that would expire first."""


def create_link(call: Call) -> tuple[str, int]:
    """Its secret, and when it expires."""
    books, caller = call.books, call.caller
    link = Pass(
        format_version=FORMAT_VERSION,
        state="link",
        expires_time=books.now() + LINK_SECONDS,
        name=caller.name,
        role=caller.role,
        login=caller.login,
        tokens=_tokens_of(books, caller),
    )
    _make_room(books, caller)
    return _keep(books, link), link.expires_time


def open_session(books: Books, link_secret: str, seconds: int, admin_token: str) -> str:
    """Uses the link up, and returns the session's secret."""

    def used(link: Pass | None) -> Pass:
        link = _checked(books, link, "link")
        link.state = "used"
        return link

    held = PASSES.update(books.store, digest_of(link_secret), used)
    held.state, held.expires_time = "session", books.now() + seconds
    # A token may have the admin token's name, and then either may have made the link.
    held.admin_token = "" if held.tokens and held.name != ADMIN.name else digest_of(admin_token)
    return _keep(books, held)


def identify(books: Books, secret: str, admin_token: str) -> Caller:
    held = _checked(books, PASSES.get(books.store, digest_of(secret)), "session")
    if (held.admin_token or not held.tokens) and held.admin_token != digest_of(admin_token):
        raise UnknownCallerError("your session has ended with the admin token")
    return Caller(held.name, held.role, login=held.login)


def end_session(books: Books, secret: str) -> None:
    PASSES.delete(books.store, [digest_of(secret)])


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


def _keep(books: Books, held: Pass) -> str:
    secret = secrets.token_urlsafe(32)
    PASSES.create(books.store, {digest_of(secret): held})
    return secret


def _checked(books: Books, held: Pass | None, state: str) -> Pass:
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


def _make_room(books: Books, caller: Caller) -> None:
    now, passes = books.now(), dict(PASSES.items(books.store))
    own = sorted(
        (held.expires_time, name)
        for name, held in passes.items()
        if (held.name, held.role, held.login) == (caller.name, caller.role, caller.login)
    )
    expired = {name for name, held in passes.items() if held.expires_time <= now}
    if over := expired | {name for _, name in own[: 1 - MAX_PASSES]}:
        PASSES.delete(books.store, over)
