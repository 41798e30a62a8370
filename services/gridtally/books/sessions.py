"""Sign-in links and the portal's sessions. The books keep only the hashes of their secrets."""

import secrets

from gridtally.books.books import Books, Call, Caller
from gridtally.books.store import Doc
from gridtally.books.tokens import ADMIN, TOKEN, digest_of
from gridtally_probe.errors import UnknownCallerError
from gridtally_probe.wire.access_pb2 import Token
from gridtally_probe.wire.portal_pb2 import Pass

PASS = "portal-pass"
ADDRESS = "portal-address"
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
    doc, held = _find(books, link_secret, "link")
    held.state = "used"
    if books.store.put(PASS, [doc._replace(body=held.SerializeToString())]):
        raise UnknownCallerError("this sign-in link has been used")
    held.state, held.expires_time = "session", books.now() + seconds
    # A token may have the admin token's name, and then either may have made the link.
    held.admin_token = "" if held.tokens and held.name != ADMIN.name else digest_of(admin_token)
    return _keep(books, held)


def identify(books: Books, secret: str, admin_token: str) -> Caller:
    _, held = _find(books, secret, "session")
    if (held.admin_token or not held.tokens) and held.admin_token != digest_of(admin_token):
        raise UnknownCallerError("your session has ended with the admin token")
    return Caller(held.name, held.role, login=held.login)


def end_session(books: Books, secret: str) -> None:
    books.store.delete(PASS, [digest_of(secret)])


def _tokens_of(books: Books, caller: Caller) -> list[str]:
    """Every valid one that stands for this caller, since a call does not say which it came with."""
    tokens = {doc.id: Token.FromString(doc.body) for doc in books.store.scan(TOKEN)}
    return [
        digest
        for digest, token in tokens.items()
        if (token.name, token.role, token.login) == (caller.name, caller.role, caller.login)
        and _is_valid(token, books.now())
    ]


def _is_valid(token: Token, now: int) -> bool:
    return not (token.revoked or 0 < token.expires_time <= now)


def _keep(books: Books, held: Pass) -> str:
    secret = secrets.token_urlsafe(32)
    books.store.put(PASS, [Doc(digest_of(secret), held.SerializeToString())])
    return secret


def _find(books: Books, secret: str, state: str) -> tuple[Doc, Pass]:
    what, digest, now = (
        "this sign-in link" if state == "link" else "your session",
        digest_of(secret),
        books.now(),
    )
    doc = books.store.get(PASS, [digest]).get(digest, Doc(digest, b""))
    held = Pass.FromString(doc.body)
    if (state, held.state) == ("link", "used"):
        raise UnknownCallerError(f"{what} has been used")
    if held.state != state or held.expires_time <= now:
        raise UnknownCallerError(f"{what} has expired, or is not known here")
    tokens = [Token.FromString(each.body) for each in books.store.get(TOKEN, held.tokens).values()]
    if len(tokens) < len(held.tokens) or not all(_is_valid(each, now) for each in tokens):
        raise UnknownCallerError(f"{what} has ended with its token")
    return doc, held


def _make_room(books: Books, caller: Caller) -> None:
    now, passes = books.now(), {doc.id: Pass.FromString(doc.body) for doc in books.store.scan(PASS)}
    own = sorted(
        (held.expires_time, name)
        for name, held in passes.items()
        if (held.name, held.role, held.login) == (caller.name, caller.role, caller.login)
    )
    expired = {name for name, held in passes.items() if held.expires_time <= now}
    if over := expired | {name for _, name in own[: 1 - MAX_PASSES]}:
        books.store.delete(PASS, over)
