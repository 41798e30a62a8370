"""Tokens: the books keep only their hashes."""

import hashlib
import secrets

from gridtally.books.books import Books, Call, Caller
from gridtally.books.store import Doc
from gridtally.core.soundness import MAX_NAME, source_fault
from gridtally_probe.errors import InputError, NotFoundError, UnknownCallerError
from gridtally_probe.wire import access_pb2 as access

TOKEN = "token"
ROLES = ("operator", "auditor", "probe")
MAX_DAYS = 36_500


def new_secret() -> str:
    return "gt_" + secrets.token_urlsafe(32)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def identify(books: Books, secret: str) -> Caller:
    for doc in books.store.get(TOKEN, [_digest(secret)]).values():
        token = access.Token.FromString(doc.body)
        if token.revoked:
            raise UnknownCallerError("the token has been revoked")
        if token.expires_time and token.expires_time <= books.now():
            raise UnknownCallerError("the token has expired")
        return Caller(token.name, token.role, token.site)
    raise UnknownCallerError("the token is not known here")


def create_token(call: Call, request: access.CreateTokenRequest) -> access.CreateTokenResponse:
    if request.role not in ROLES:
        raise InputError(f"the role is one of {', '.join(ROLES)}, not {request.role!r}")
    if (request.role == "probe") != bool(request.site):
        raise InputError("a probe's token names its site, and no other token does")
    if request.site and (found := source_fault(request.site, "-")):
        raise InputError(found)
    if len(request.name) > MAX_NAME or request.days > MAX_DAYS:
        raise InputError(f"a token's name has at most {MAX_NAME} characters, and its life {MAX_DAYS:,} days")
    secret, now = new_secret(), call.books.now()
    name = _digest(secret)[:12]
    token = access.Token(
        id=name,
        role=request.role,
        name=request.name or f"{request.role}-{name}",
        site=request.site,
        created_time=now,
        expires_time=request.days and now + request.days * 86_400,
    )
    call.books.store.put(TOKEN, [Doc(_digest(secret), token.SerializeToString())])
    return access.CreateTokenResponse(secret=secret, token=token)


def list_tokens(call: Call, request: access.ListTokensRequest) -> access.ListTokensResponse:
    tokens = [access.Token.FromString(doc.body) for doc in call.books.store.scan(TOKEN)]
    return access.ListTokensResponse(tokens=sorted(tokens, key=lambda token: token.created_time))


def revoke_token(call: Call, request: access.RevokeTokenRequest) -> access.RevokeTokenResponse:
    for doc in call.books.store.scan(TOKEN):
        token = access.Token.FromString(doc.body)
        if token.id == request.id:
            token.revoked = True
            # A conflict can only be another revocation.
            call.books.store.put(TOKEN, [doc._replace(body=token.SerializeToString())])
            return access.RevokeTokenResponse()
    raise NotFoundError(
        f"there is no token with the id {request.id[:12]}; `gridtally token list` shows the ids"
    )
