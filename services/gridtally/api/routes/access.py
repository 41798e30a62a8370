"""AccessService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import tokens
from gridtally.books.access import ROLES

ROUTES = {
    "CreateToken": Route(tokens.create_token, OPERATORS),
    "ListTokens": Route(tokens.list_tokens, AUDITORS),
    "RevokeToken": Route(tokens.revoke_token, OPERATORS),
    "GetCaller": Route(tokens.get_caller, frozenset(ROLES)),
}
