"""Says who a provider's claims stand for, and where a visitor may be sent after signing in."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from gridtally.ledger.intake.validation import MAX_NAME
from gridtally.people.sign_in.settings import OidcSettings
from gridtally_probe.errors import AccessError

MAX_PAGE_LENGTH = 1000
"""The page that was asked for waits in a cookie, and proxies limit the size of those."""


class Identity(NamedTuple):
    login: str
    groups: list[str]
    """Only the groups that give a role are kept."""


def identity_in(claims: Mapping[str, object], settings: OidcSettings) -> Identity:
    name, suffix = claims.get(settings.login_claim), settings.login_suffix
    if not isinstance(name, str) or not name:
        raise AccessError(
            f"the provider did not tell us your {settings.login_claim}. Ask the centre to check "
            "`login_claim` and `scopes` in its settings"
        )
    # Many providers let anybody enter any address.
    if settings.login_claim == "email" and claims.get("email_verified") is not True:
        raise AccessError("the provider has not verified your e-mail address. Verify it there, and try again")
    if not name.lower().endswith(suffix.lower()):
        raise AccessError(f"only accounts that end with {suffix} can sign in here")
    login = name[: len(name) - len(suffix)]
    if not (0 < len(login) <= MAX_NAME and login.isprintable()):
        raise AccessError(f"your {settings.login_claim} at the provider cannot be a login")
    listed = claims.get(settings.groups_claim)
    groups = listed if isinstance(listed, list) else [listed]
    with_roles = (*settings.operator_groups, *settings.auditor_groups)
    return Identity(login, [group for group in with_roles if group in groups])


def page_to_return_to(asked: str) -> str:
    """Returns a path and query within the portal, which is its first page if `asked` could lead elsewhere."""
    path = asked.partition("?")[0]
    is_plain = re.fullmatch(r"/[!-~]*", asked) and not re.search(r"//|\\|/(\.|%2e){1,2}(/|$)", path, re.I)
    # A sign-in link of somebody else's would replace the new session.
    is_page = is_plain and not unquote(path).startswith("/sign-")
    return asked if is_page and len(asked) <= MAX_PAGE_LENGTH else "/"
