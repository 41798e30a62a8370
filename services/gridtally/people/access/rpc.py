"""Routes the RPCs for tokens and for a caller's own projects."""

from gridtally.api.routing import AUDITORS, MEMBERS, OPERATORS, Route
from gridtally.ledger.visibility import ROLES
from gridtally.people.access.service import (
    create_token,
    get_caller,
    list_memberships,
    list_tokens,
    revoke_token,
)

ROUTES = {
    "CreateToken": Route(create_token, OPERATORS),
    "ListTokens": Route(list_tokens, AUDITORS),
    "RevokeToken": Route(revoke_token, OPERATORS),
    "GetCaller": Route(get_caller, frozenset(ROLES)),
    "ListMemberships": Route(list_memberships, MEMBERS),
}
