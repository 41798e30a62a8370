"""Tokens: the books keep only their hashes."""

import hashlib
import secrets

from gridtally.books.access import PERSONS, ROLES, visible_projects
from gridtally.books.books import Books, Call, Caller
from gridtally.books.doc_kinds import message_kind
from gridtally.books.requests import names
from gridtally.core.soundness import MAX_NAME, source_fault
from gridtally_probe.errors import InputError, NotFoundError, UnknownCallerError
from gridtally_probe.wire import access_pb2 as access

TOKENS = message_kind("token", access.Token)
"""By the digest of the secret."""
FORMAT_VERSION = 1
MAX_DAYS = 36_500
ADMIN = Caller("admin", "operator")
"""The bearer of a home's admin token."""


def new_secret() -> str:
    return "gt_" + secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def identify(books: Books, secret: str) -> Caller | None:
    """None for a token that was never given out."""
    if token := TOKENS.get(books.store, digest_of(secret)):
        if token.revoked:
            raise UnknownCallerError("the token has been revoked")
        if token.expires_time and token.expires_time <= books.now():
            raise UnknownCallerError("the token has expired")
        projects = None if token.all_projects else frozenset(token.projects)
        return Caller(token.name, token.role, token.site, token.login, projects)
    return None


def create_token(call: Call, request: access.CreateTokenRequest) -> access.CreateTokenResponse:
    check_request(request)
    secret, now = new_secret(), call.books.now()
    name = digest_of(secret)[:12]
    token = access.Token(
        id=name,
        role=request.role,
        name=request.name or request.login or f"{request.role}-{name}",
        site=request.site,
        login=request.login,
        projects=sorted(set(request.projects)),
        all_projects=request.all_projects,
        created_time=now,
        expires_time=request.days and now + request.days * 86_400,
        format_version=FORMAT_VERSION,
    )
    TOKENS.create(call.books.store, {digest_of(secret): token})
    return access.CreateTokenResponse(secret=secret, token=token)


def check_request(request: access.CreateTokenRequest) -> None:
    if request.role not in ROLES:
        raise InputError(f"the role is one of {', '.join(ROLES)}, not {request.role[:40]!r}")
    if (request.role == "probe") != bool(request.site):
        raise InputError("a probe's token names its site (--site), and no other token does")
    if (request.role in PERSONS) != bool(request.login):
        raise InputError("a user's or a leader's token names a login (--login), and no other token does")
    if (request.role == "peer") != bool(request.projects) + request.all_projects:
        raise InputError("a peer's token has either --project or --all-projects, and no other token does")
    if request.site and (found := source_fault(request.site, "-")):
        raise InputError(found)
    if request.days > MAX_DAYS:
        raise InputError(f"a token lasts at most {MAX_DAYS:,} days")
    for text in (*filter(None, (request.name, request.login)), *names(request.projects)):
        if not (0 < len(text) <= MAX_NAME and text.isprintable() and text == text.strip()):
            raise InputError(f"{text[:40]!r} is not a name of 1 to {MAX_NAME} printable characters")


def get_caller(call: Call, request: access.GetCallerRequest) -> access.GetCallerResponse:
    caller, visible = call.caller, visible_projects(call)
    return access.GetCallerResponse(
        name=caller.name,
        role=caller.role,
        login=caller.login,
        site=caller.site,
        projects=sorted(visible or ()),
        all_projects=visible is None,
    )


def list_tokens(call: Call, request: access.ListTokensRequest) -> access.ListTokensResponse:
    tokens = TOKENS.values(call.books.store)
    return access.ListTokensResponse(tokens=sorted(tokens, key=lambda token: token.created_time))


def revoke_token(call: Call, request: access.RevokeTokenRequest) -> access.RevokeTokenResponse:
    def revoked(token: access.Token | None) -> access.Token | None:
        if token:
            token.revoked = True
        return token

    for digest, token in TOKENS.items(call.books.store):
        if token.id == request.id:
            TOKENS.update(call.books.store, digest, revoked)
            return access.RevokeTokenResponse()
    raise NotFoundError(
        f"there is no token with the id {request.id[:12]}; `gridtally token list` shows the ids"
    )
