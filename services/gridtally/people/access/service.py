"""Creates, checks and revokes tokens, and identifies callers. Only the hashes of tokens are stored."""

import hmac
import pwd
from collections.abc import Container

from gridtally.api import munge
from gridtally.api.service import Service
from gridtally.api.throttle import caller_address
from gridtally.ledger.books import Books
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.documents import message_kind
from gridtally.ledger.intake.validation import MAX_NAME, source_fault
from gridtally.ledger.requests import limited_names
from gridtally.ledger.visibility import (
    PERSONS,
    ROLES,
    administration_of,
    own_projects,
    projects_led,
    projects_of,
    projects_used,
    visible_projects,
)
from gridtally.values.secrets import digest_of, new_secret
from gridtally_probe.errors import AccessError, InputError, NotFoundError, UnknownCallerError
from gridtally_probe.wire import access_pb2 as access
from gridtally_probe.wire import query_pb2 as query

TOKENS = message_kind("token", access.Token)
"""A token is stored under the hash of its secret."""
FORMAT_VERSION = 1
MAX_DAYS = 36_500
ADMIN = Caller("admin", "operator")
"""This is the caller who presents the admin token of the home folder."""


def caller_of_token(books: Books, secret: str) -> Caller | None:
    """Returns the caller that a token stands for, or None if the token is unknown."""
    if token := TOKENS.get(books.store, digest_of(secret)):
        if token.revoked:
            raise UnknownCallerError("the token has been revoked")
        if token.expires_time and token.expires_time <= books.now():
            raise UnknownCallerError("the token has expired")
        projects = None if token.all_projects else frozenset(token.projects)
        return Caller(token.name, token.role, token.site, token.login, projects)
    return None


def create_token(context: RequestContext, request: access.CreateTokenRequest) -> access.CreateTokenResponse:
    check_token_request(request)
    secret, now = new_secret(), context.books.now()
    token_id = digest_of(secret)[:12]
    token = access.Token(
        id=token_id,
        role=request.role,
        name=request.name or request.login or f"{request.role}-{token_id}",
        site=request.site,
        login=request.login,
        projects=sorted(set(request.projects)),
        all_projects=request.all_projects,
        created_time=now,
        expires_time=request.days and now + request.days * 86_400,
        format_version=FORMAT_VERSION,
    )
    TOKENS.create(context.books.store, {digest_of(secret): token})
    return access.CreateTokenResponse(secret=secret, token=token)


def check_token_request(request: access.CreateTokenRequest) -> None:
    if request.role not in ROLES:
        raise InputError(f"the role is one of {', '.join(ROLES)}, not {request.role[:40]!r}")
    if (request.role == "probe") != bool(request.site):
        raise InputError("a probe's token names its site (--site), and no other token does")
    if (request.role in PERSONS) != bool(request.login):
        raise InputError("a user's or a leader's token names a login (--login), and no other token does")
    if (request.role == "peer") != bool(request.projects) + request.all_projects:
        raise InputError("a peer's token has either --project or --all-projects, and no other token does")
    if request.site and (problem := source_fault(request.site, "-")):
        raise InputError(problem)
    if request.days > MAX_DAYS:
        raise InputError(f"a token lasts at most {MAX_DAYS:,} days")
    for text in (*filter(None, (request.name, request.login)), *limited_names(request.projects)):
        if not (0 < len(text) <= MAX_NAME and text.isprintable() and text == text.strip()):
            raise InputError(f"{text[:40]!r} is not a name of 1 to {MAX_NAME} printable characters")


def get_caller(context: RequestContext, request: access.GetCallerRequest) -> access.GetCallerResponse:
    caller, visible = context.caller, visible_projects(context)
    administration = administration_of(context)
    return access.GetCallerResponse(
        name=caller.name,
        role=caller.role,
        login=caller.login,
        site=caller.site,
        projects=sorted(visible or ()),
        all_projects=visible is None,
        groups=sorted(administration.groups),
        experiments=sorted(administration.experiments),
    )


def list_tokens(context: RequestContext, request: access.ListTokensRequest) -> access.ListTokensResponse:
    tokens = TOKENS.values(context.books.store)
    return access.ListTokensResponse(tokens=sorted(tokens, key=lambda token: token.created_time))


def revoke_token(context: RequestContext, request: access.RevokeTokenRequest) -> access.RevokeTokenResponse:
    def revoked(token: access.Token | None) -> access.Token | None:
        if token:
            token.revoked = True
        return token

    for digest, token in TOKENS.items(context.books.store):
        if token.id == request.id:
            TOKENS.update(context.books.store, digest, revoked)
            return access.RevokeTokenResponse()
    raise NotFoundError(
        f"there is no token with the id {request.id[:12]}; `gridtally token list` shows the ids"
    )


def identify_caller(service: Service, admin_token: str, authorization: str) -> Caller:
    """Identifies the caller from an Authorization header: `Bearer TOKEN` or `Munge CREDENTIAL`."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() == "munge":
        return _caller_of_munge_credential(service, secret)
    return authenticate(service, admin_token, secret if scheme.lower() == "bearer" else "")


def authenticate(service: Service, admin_token: str, secret: str) -> Caller:
    """Returns the token's caller. Raises UnknownCallerError, or ThrottledError after too many failures."""
    if not (secret := secret.strip()):
        raise UnknownCallerError("this call needs a token: set GRIDTALLY_TOKEN")
    digest, address, now = digest_of(secret), caller_address.get(), service.books.now()
    service.throttle.check(address, digest, now)
    if hmac.compare_digest(digest, digest_of(admin_token)):
        caller: Caller | None = ADMIN
    else:
        caller = caller_of_token(service.books, secret)
    if caller is None:
        service.throttle.failed(address, now)
        raise UnknownCallerError("the token is not known here")
    service.throttle.passed(address, digest)
    return caller


def _caller_of_munge_credential(service: Service, credential: str) -> Caller:
    settings = service.settings.server.munge
    if not settings:
        raise UnknownCallerError("this server takes tokens only: its settings have no `server.munge`")
    uid = munge.decode(credential, settings.audience, settings.socket)
    try:
        login = pwd.getpwuid(uid).pw_name
    except KeyError:
        raise UnknownCallerError(f"the server's host knows no login with the uid {uid}") from None
    return caller_of_login(service.books, login, settings.operators, settings.auditors)


def caller_of_login(books: Books, login: str, operators: Container[str], auditors: Container[str]) -> Caller:
    """Returns the caller for a verified login, with the role that the settings or the registry give it."""
    if login in operators or login in auditors:
        return Caller(login, "operator" if login in operators else "auditor", login=login)
    return Caller(login, "leader" if projects_led(books, login) else "user", login=login)


def is_valid_token(token: access.Token, now: int) -> bool:
    return not (token.revoked or 0 < token.expires_time <= now)


def list_memberships(
    context: RequestContext, request: query.ListMembershipsRequest
) -> query.ListMembershipsResponse:
    policy, login = context.books.policy(), request.login or context.caller.login
    default = policy.membership.default_project(login, context.books.now())
    projects = own_projects(context)
    if projects is None:
        projects = projects_of(context.books, policy, login) or projects_used(context.books, login)
        projects |= {default} if default else set()
    elif login != context.caller.login:
        raise AccessError(f"you are known here as {context.caller.name}, and may list only your own projects")
    response = query.ListMembershipsResponse()
    for name in sorted(projects):
        project = policy.registry.projects.get(name)
        response.memberships.add(
            project=name,
            number=project.number if project else "",
            is_default=name == default,
            is_leader=name in projects_led(context.books, login),
        )
    return response
