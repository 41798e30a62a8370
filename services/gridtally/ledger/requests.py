"""Reads the parts that many requests have: dates, selections and page tokens."""

from collections.abc import Iterable
from copy import deepcopy
from itertools import islice
from typing import Any, Protocol, TypeVar

import msgspec
from google.protobuf.message import Message

from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Position
from gridtally.ledger.visibility import STAFF, visible_projects
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_number, day_of
from gridtally.values.models import suggestion
from gridtally.values.parsing import parse_date
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire.query_pb2 import Selection

DEFAULT_PAGE = 1000
MAX_NAMES = 5000

T = TypeVar("T")
M = TypeVar("M", bound=Message)


class Paged(Protocol):
    page_size: int
    page_token: str


def day_from(text: str, default: int) -> int:
    try:
        return day_number(parse_date(text)) if text else default
    except ValueError as error:
        raise InputError(str(error)) from None


def limited_names(names: Iterable[str]) -> tuple[str, ...]:
    listed = tuple(names)
    if len(listed) > MAX_NAMES:
        raise InputError(f"a filter may have at most {MAX_NAMES:,} names, not {len(listed):,}")
    return listed


def scope_of(selection: Selection) -> Scope:
    first, last = day_from(selection.from_date, FIRST_DAY), day_from(selection.to_date, LAST_DAY)
    if last < first:
        raise InputError(f"the period ends ({selection.to_date}) before it starts ({selection.from_date})")
    return Scope(
        sites=limited_names(selection.sites),
        clusters=limited_names(selection.clusters),
        projects=limited_names(selection.projects),
        users=limited_names(selection.users),
        categories=limited_names(selection.categories),
        first_day=first,
        last_day=last,
    )


def with_canonical_names(context: RequestContext, request: M) -> M:
    """Returns the request with categories in their true letter case, and project numbers as names."""
    filters: Any = request.selection if hasattr(request, "selection") else request
    categories, projects = getattr(filters, "categories", ()), getattr(filters, "projects", ())
    if not categories and not projects:
        return request
    policy, copy = context.books.policy(), deepcopy(request)
    filters = copy.selection if hasattr(copy, "selection") else copy
    if categories:
        known = {name.lower(): name for name in policy.categories}
        filters.categories[:] = [
            name if name in policy.categories else known.get(name.lower(), name) for name in categories
        ]
    if projects:
        registered, visible = policy.registry.projects, visible_projects(context)
        numbered = (
            policy.project_numbers
            if visible is None
            else {
                registered[name].number: name
                for name in sorted(visible)
                if name in registered and registered[name].number
            }
        )
        filters.projects[:] = [name if name in registered else numbered.get(name, name) for name in projects]
    return copy


def check_project(context: RequestContext, policy: Policy, project: str) -> None:
    """Refuses an unknown project. Only staff are told of a similar name, which others may not see."""
    known = {*policy.registry.projects, *policy.allocations}
    if project not in known and project not in (known := known | context.books.store.projects()):
        similar = suggestion(project[:100], sorted(known)) if context.caller.role in STAFF else ""
        raise NotFoundError(f"there is no project {project[:100]}{similar}")


def page_size(request: Paged, most: int = 10_000) -> int:
    return min(request.page_size or DEFAULT_PAGE, most)


def number_from(token: str, default: int = 0) -> int:
    if token and not (token.isdecimal() and len(token) < 12):
        raise InputError("the page token is not one that this service gave")
    return int(token) if token else default


def take_page(items: Iterable[T], request: Paged, most: int = 10_000) -> tuple[list[T], str]:
    """Returns one page of items that come in a fixed order, and the token of the next page."""
    start, size = number_from(request.page_token), page_size(request, most)
    taken = list(islice(items, start, start + size + 1))
    return taken[:size], str(start + size) if len(taken) > size else ""


def position_token(position: Position) -> str:
    return msgspec.json.encode(list(position)).decode()


def position_from(token: str) -> Position | None:
    if not token:
        return None
    try:
        end_time, key = msgspec.json.decode(token)
        return Position(min(abs(int(end_time)), 2**40), str(key))
    except (ValueError, TypeError, RecursionError):
        raise InputError("the page token is not one that this service gave") from None


def latest_today(policy: Policy, now: int) -> int:
    """Returns the latest day that has begun at any site. A period that ends earlier would miss new usage."""
    return max(day_of(now, policy.zone(site)) for site in ("", *policy.zones))
