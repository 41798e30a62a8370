"""A page is one module here, with a PAGE, and its template in ../templates. Nothing else names it.

    PAGE = Page("Shares", order=50, roles=MEMBERS)

    @PAGE.route("/shares")
    def shares(visit: Visit) -> str:
        answer = visit.ask(GetSharesRequest(site=visit.text("site")), GetSharesResponse)
        table = Table(["Project", Number("Share")], [[r.project, percent(r.share)] for r in answer.rows])
        return visit.render("shares.html", table=table)

The template extends layout.html and draws with the macros of parts.html. The first route is the one in the
navigation. A view's name is its endpoint for `url_for`. Faults of gridtally_probe.errors become error pages.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from flask.typing import ResponseReturnValue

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
    """In the navigation: Overview is 10, Projects 20, Jobs 30, Cluster 40 and Operations 90."""
    roles: frozenset[str]
    routes: list[PageRoute] = field(default_factory=list)

    def route(self, path: str, roles: frozenset[str] | None = None) -> Callable[[V], V]:
        """For GET. The view takes a Visit, and the path's variables by name."""

        def add(view: V) -> V:
            self.routes.append(PageRoute(path, view, self.roles if roles is None else roles))
            return view

        return add


def all_pages() -> list[Page]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return sorted((module.PAGE for module in modules), key=lambda page: page.order)
