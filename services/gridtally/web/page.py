"""A page of the portal is a PAGE in a feature's `pages.py`, with its templates in `templates/` beside it.

    PAGE = Page("Shares", order=50, roles=MEMBERS)

    @PAGE.route("/shares")
    def shares(visit: Visit) -> str:
        answer = visit.ask(GetSharesRequest(site=visit.text("site")), GetSharesResponse)
        table = Table(["Project", Number("Share")], [[r.project, percent(r.share)] for r in answer.rows])
        return visit.render("shares.html", table=table)

The template extends layout.html and draws with the macros of parts.html. The first route is the one in the
navigation. A view's name is its endpoint for `url_for`. Gridtally's errors become error pages.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import flask
from flask.typing import ResponseReturnValue
from google.protobuf.message import Message

from gridtally.api.client import R
from gridtally.api.local import LocalClient
from gridtally.api.service import Service
from gridtally.features import Feature, load_all
from gridtally.ledger.context import Caller
from gridtally.ledger.requests import day_from
from gridtally.values.days import day_text
from gridtally.web.tables import Link
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.portal_pb2 import ListCategoriesRequest, ListCategoriesResponse

View = Callable[..., ResponseReturnValue]
V = TypeVar("V", bound=View)


class PageRoute(NamedTuple):
    path: str
    view: View
    roles: frozenset[str]


@dataclass(eq=False)
class Page:
    label: str
    order: int
    """Pages are listed in this order: Overview is 10, Projects 20, Jobs 30, Cluster 40, Operations 90."""
    roles: frozenset[str]
    routes: list[PageRoute] = field(default_factory=list)

    def route(self, path: str, roles: frozenset[str] | None = None) -> Callable[[V], V]:
        """Registers a view for GET. The view takes a Visit, and the path's variables by name."""

        def add(view: V) -> V:
            self.routes.append(PageRoute(path, view, self.roles if roles is None else roles))
            return view

        return add


def all_pages(features: Iterable[Feature]) -> list[Page]:
    return sorted((module.PAGE for module in load_all(features, "pages")), key=lambda page: page.order)


class Visit:
    """A visit is one request of a signed-in caller. A view reads the URL and the books only through it."""

    def __init__(self, service: Service, caller: Caller) -> None:
        self.caller = caller
        self.client = LocalClient(service, caller)
        self.now = service.books.now()
        self._books = service.books

    def ask(self, request: Message, response_type: type[R]) -> R:
        """Sends a request to the service, under the same access rules as on the command line."""
        return self.client.call(request, response_type)

    def render(self, template: str, **values: Any) -> str:
        return flask.render_template(template, **values)

    def text(self, name: str) -> str:
        """Returns a parameter of the query string, or ""."""
        return flask.request.args.get(name, "").strip()

    def names(self, name: str) -> list[str]:
        return [value.strip() for value in flask.request.args.getlist(name) if value.strip()]

    def choice(self, name: str, options: Collection[str], default: str = "") -> str:
        """Returns the chosen option, else `default`, else the first option."""
        chosen = self.text(name) or default or next(iter(options))
        if chosen not in options:
            raise InputError(f"`{name}` is one of {', '.join(options)}, not {chosen[:40]!r}")
        return chosen

    def number(self, name: str, default: int, most: int) -> int:
        text = self.text(name) or str(default)
        if not (text.isdecimal() and len(text) < 12 and 1 <= int(text) <= most):
            raise InputError(f"`{name}` is a whole number from 1 to {most:,}, not {text[:40]!r}")
        return int(text)

    def date(self, name: str) -> str:
        """Returns a parameter as YYYY-MM-DD, however it was typed, or ""."""
        return day_text(day_from(text, 0)) if (text := self.text(name)) else ""

    def selection(self) -> query.Selection:
        """Reads the filters, which have the same names as the command line's flags."""
        return query.Selection(
            sites=self.names("site"),
            clusters=self.names("cluster"),
            projects=self.names("project"),
            users=self.names("user"),
            categories=self.names("category"),
            from_date=self.date("from"),
            to_date=self.date("to"),
        )

    def url(self, endpoint: str = "", /, **changes: object) -> str:
        """Returns the URL of this page or another, with changes to its filters. None removes a filter."""
        request = flask.request
        variables = {} if endpoint else request.view_args or {}
        path = flask.url_for(endpoint or request.endpoint or "", **variables)
        pairs = [
            (name, text) for name, text in request.args.items(multi=True) if text and name not in changes
        ]
        pairs += [(name, str(value)) for name, value in changes.items() if value is not None]
        return f"{path}?{urlencode(pairs)}" if pairs else path

    def pager(self, name: str, page: int, *, more: bool) -> tuple[Link, Link]:
        """Returns the links to the previous and next page, whose number is in the parameter `name`."""
        back, onward = self.url(**{name: page - 1}), self.url(**{name: page + 1})
        return Link("Previous", back if page > 1 else ""), Link("Next", onward if more else "")

    @cached_property
    def sites(self) -> list[str]:
        return [site.name for site in self.ask(query.ListSitesRequest(), query.ListSitesResponse).sites]

    @cached_property
    def categories(self) -> list[str]:
        return list(self.ask(ListCategoriesRequest(), ListCategoriesResponse).categories)

    @cached_property
    def zone(self) -> ZoneInfo:
        """The portal shows every time in the zone of the first site."""
        return self._books.policy().zone()

    def moment(self, seconds: int) -> str:
        return f"{datetime.fromtimestamp(seconds, self.zone):%Y-%m-%d %H:%M}" if seconds else ""
