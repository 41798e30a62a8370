"""A page of the portal is a PAGE in a feature's `pages.py`, with its templates in `templates/` beside it.

    PAGE = Page("Shares", order=50, roles=MEMBERS, section="Scheduling")

    @PAGE.route("/shares")
    def shares(visit: Visit) -> str:
        answer = visit.ask(GetSharesRequest(site=visit.text("site")), GetSharesResponse)
        fields = [text("Project", lambda row: row.project), share("Share", lambda row: row.share)]
        table = listing(visit, "Shares", fields, answer.rows, empty="No project has a share.")
        return visit.render("shares.html", table=table)

The template extends layout.html and draws with the macros of parts.html. The first route is the one in the
navigation. A view's name is its endpoint for `url_for`. If a view refuses its filters, the block `filters`
of the template with the view's name is shown with the cause, and without the view's values. Gridtally's
other errors become error pages.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, get_args
from zoneinfo import ZoneInfo

import flask
from flask.typing import ResponseReturnValue
from google.protobuf.message import Message

from gridtally.api.client import R, pages
from gridtally.api.local import LocalClient
from gridtally.api.service import Service
from gridtally.features import Feature, load_all
from gridtally.ledger.context import Caller
from gridtally.ledger.requests import day_from, latest_today
from gridtally.ledger.visibility import PERSONS
from gridtally.values.days import FIRST_DAY, day_text
from gridtally.values.models import suggestion
from gridtally.web.parameters import FilterError, Parameters
from gridtally.web.tables import Link
from gridtally_probe.errors import AccessError, NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.access_pb2 import GetCallerRequest, GetCallerResponse
from gridtally_probe.wire.portal_pb2 import ListCategoriesRequest, ListCategoriesResponse

View = Callable[..., ResponseReturnValue]
V = TypeVar("V", bound=View)
Section = Literal["", "Reports", "Scheduling", "Administration"]
PERIODS = {30: "30 days", 91: "13 weeks", 365: "12 months"}
MAX_DAYS = 7320
NOTHING_MATCHES = "Nothing matches these filters. Remove one, or choose other dates."
_USAGE = query.GetUsageResponse


class PageRoute(NamedTuple):
    path: str
    view: View
    roles: frozenset[str]
    methods: tuple[str, ...]


class Offer(NamedTuple):
    label: str | Callable[["Visit"], str]
    route: PageRoute
    subjects: tuple[str, ...]


@dataclass(eq=False)
class Page:
    label: str
    """A page without a label is not in the navigation."""
    order: int
    """The navigation lists the pages of a section in this order, to the callers who have one of `roles`."""
    roles: frozenset[str]
    section: Section = ""
    routes: list[PageRoute] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)

    def route(
        self, path: str, roles: frozenset[str] | None = None, methods: tuple[str, ...] = ("GET",)
    ) -> Callable[[V], V]:
        """Registers a view, which takes a Visit, and the path's variables by name."""

        def add(view: V) -> V:
            self.routes.append(PageRoute(path, view, self.roles if roles is None else roles, methods))
            return view

        return add

    def offer(self, label: str | Callable[["Visit"], str], *subjects: str) -> Callable[[V], V]:
        """Puts a button for the route below on the pages about a subject, such as a project or a job.

        A label that is a function may return "", for no button.
        """

        def add(view: V) -> V:
            self.offers.append(Offer(label, self.routes[-1], subjects))
            return view

        return add


def all_pages(features: Iterable[Feature]) -> list[Page]:
    """Returns every Page of the features' `pages` modules, in the order of the navigation."""
    values = (value for module in load_all(features, "pages") for value in vars(module).values())
    pages = dict.fromkeys(value for value in values if isinstance(value, Page))
    return sorted(pages, key=lambda page: (get_args(Section).index(page.section), page.order))


class Visit(Parameters):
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

    def period(self, days: int = 30) -> query.Selection:
        """Returns the selection with both dates. By default it has `days` days, and ends today."""
        selection = self.selection()
        first = day_from(selection.from_date, FIRST_DAY)
        last = day_from(selection.to_date, max(self.today, first))
        if not selection.from_date:
            first = max(last - self.number("days", days, MAX_DAYS) + 1, FIRST_DAY)
        if last - first >= MAX_DAYS:
            raise FilterError("from", f"this page covers at most {MAX_DAYS:,} days at once")
        selection.from_date, selection.to_date = day_text(first), day_text(last)
        return selection

    def why_empty(self, nothing_exists: str) -> str:
        """Returns the text for a page without data. It raises FilterError if a mistyped name is the cause."""
        if not self.given_filters():
            return nothing_exists
        self.check_names()
        return NOTHING_MATCHES

    def check_names(self) -> None:
        """Raises FilterError for a name that the caller's part of the books does not know. It is slow."""
        with suppress(AccessError):  # A caller without projects is told no names.
            for name, plural in (("project", "projects"), ("category", "categories")):
                if self.names(name):
                    request = query.GetBalancesRequest(page_size=1, federated=True)
                    getattr(request, plural).extend(self.names(name))
                    try:
                        self.ask(request, query.GetBalancesResponse)
                    except NotFoundError as error:
                        raise FilterError(name, str(error)) from None
            for name, known in (("site", self.sites), ("cluster", []), ("user", [self.caller.login])):
                if unknown := set(self.names(name)) - {"", *known}:
                    usage = pages(self.client, query.GetUsageRequest(by=[name], page_size=10_000), _USAGE)
                    used = [row.keys[0] for page in usage for row in page.rows]
                    if typo := min(unknown - set(used), default="")[:100]:
                        hint = suggestion(typo, [*known, *used])
                        whose = " that you may see" * (self.caller.role in PERSONS)
                        raise FilterError(name, f"no usage{whose} is recorded for the {name} {typo}{hint}")

    def actions(self, subject: str, /, **about: Any) -> list[Link]:
        """Returns the buttons for a subject that the caller may use. `about` goes into their URLs."""
        if "project" in about and not self.may_act_for(about["project"]):
            return []
        links = [
            Link(
                label if isinstance(label, str) else label(self), flask.url_for(route.view.__name__, **about)
            )
            for label, route, subjects in flask.current_app.extensions["offers"]
            if subject in subjects and self.caller.role in route.roles
        ]
        return [link for link in links if link.text]

    def may_act_for(self, project: str) -> bool:
        """A leader has that role only in the projects that they lead."""
        return self.caller.role != "leader" or project in self.led_projects()

    def led_projects(self) -> set[str]:
        memberships = self.memberships() if self.caller.role == "leader" else ()
        return {membership.project for membership in memberships if membership.is_leader}

    def memberships(self) -> Sequence[query.Membership]:
        """A group's administrator sees its projects, but is no member of them."""
        return self.ask(query.ListMembershipsRequest(), query.ListMembershipsResponse).memberships

    @cached_property
    def sites(self) -> list[str]:
        return [site.name for site in self.ask(query.ListSitesRequest(), query.ListSitesResponse).sites]

    @cached_property
    def categories(self) -> list[str]:
        return list(self.ask(ListCategoriesRequest(), ListCategoriesResponse).categories)

    @cached_property
    def units(self) -> dict[str, str]:
        return dict(self.ask(ListCategoriesRequest(), ListCategoriesResponse).units)

    @cached_property
    def has_projects(self) -> bool:
        caller = self.ask(GetCallerRequest(), GetCallerResponse)
        return bool(caller.all_projects or caller.projects)

    @cached_property
    def today(self) -> int:
        return latest_today(self._books.policy(), self.now)

    @cached_property
    def zone(self) -> ZoneInfo:
        """The portal shows every time in the zone of the first site."""
        return self._books.policy().zone()

    def moment(self, seconds: int) -> str:
        return f"{datetime.fromtimestamp(seconds, self.zone):%Y-%m-%d %H:%M}" if seconds else ""
