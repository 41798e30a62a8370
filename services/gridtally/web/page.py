"""A page of the portal is a PAGE in a feature's `pages.py`, with its templates in `templates/` beside it.

    PAGE = Page("Shares", order=50, roles=MEMBERS)

    @PAGE.route("/shares")
    def shares(visit: Visit) -> str:
        answer = visit.ask(GetSharesRequest(site=visit.text("site")), GetSharesResponse)
        table = Table(["Project", Number("Share")], [[r.project, percent(r.share)] for r in answer.rows])
        return visit.render("shares.html", table=table)

The template extends layout.html and draws with the macros of parts.html. The first route is the one in the
navigation. A view's name is its endpoint for `url_for`. Faults of gridtally_probe.errors become error pages.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from flask.typing import ResponseReturnValue

from gridtally.features import Feature, load_all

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


def all_pages(features: Iterable[Feature]) -> list[Page]:
    return sorted((module.PAGE for module in load_all(features, "pages")), key=lambda page: page.order)
