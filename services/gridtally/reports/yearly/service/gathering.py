"""Asks for a year's figures by the RPCs of `usage` and `statement`, so their figures and rights hold here."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from more_itertools import chunked, map_reduce

from gridtally.api.client import Client, pages
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.ledger.requests import MAX_NAMES
from gridtally.reports.usage.rules.cuts import filters_of
from gridtally.reports.yearly.rules.year import BREAKDOWNS, Share, Year
from gridtally.values.models import suggestion
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.access_pb2 import GetCallerRequest, GetCallerResponse
from gridtally_probe.wire.portal_pb2 import ListCategoriesRequest, ListCategoriesResponse
from gridtally_probe.wire.projects_pb2 import (
    ListProjectsRequest,
    ListProjectsResponse,
    ProjectAffiliation,
    ProjectInfo,
)

_EVERYTHING = ("users", "wait", "utilisation", "efficiency", "energy", "carbon")
CUTS = {
    "": _EVERYTHING,
    "month": _EVERYTHING,
    "month,category": (),
    "site,cluster": ("users", "wait", "utilisation"),
    "site,cluster,partition": ("users", "wait"),
    **dict.fromkeys(BREAKDOWNS, ("users", "wait", "efficiency", "energy")),
}
"""Each cut has these measures."""


def gather_year(
    client: Client,
    number: int,
    today: date,
    projects: Sequence[str] = (),
    filters: Sequence[query.Filter] = (),
    federated: bool = True,
) -> Year:
    """The filters may name groups, experiments and labels."""
    selection = query.Selection(projects=projects, from_date=f"{number}-01-01", to_date=f"{number}-12-31")
    asker, wanted = _Asker(client, selection, filters, federated), filters_of(filters)
    caller = client.call(GetCallerRequest(), GetCallerResponse)
    answers = pages(client, ListProjectsRequest(selection=selection), ListProjectsResponse)
    listed = {project.name: project for answer in answers for project in answer.projects}
    by, open_projects = [*BREAKDOWNS, "category"], {*listed, NO_PROJECT}
    shares = [
        Share(
            names := dict(zip(by, row.keys, strict=True)),
            awarded_millis=0 if caller.all_projects or names["project"] in open_projects else None,
            charged_millis=row.charged_millis,
            refunded_millis=row.refunded_millis,
        )
        for row in asker.usage(by)
    ]
    shares += asker.awards(listed, wanted, with_unlisted=caller.all_projects and not wanted)
    if not shares:
        hints = "".join(_hints(listed, wanted)) or "".join(
            suggestion(name, list(listed)) for name in projects[:1]
        )
        subject = _subject(projects, wanted, {})
        raise NotFoundError(
            f"there is no usage and no award in {number}{subject and f' for: {subject}'}{hints}"
        )
    for dimension in sorted(wanted.keys() & BREAKDOWNS.keys()):
        for name in sorted(wanted[dimension] - {share.names[dimension] for share in shares}):
            asker.warnings.append(f"the {BREAKDOWNS[dimension].lower()} {name} has no usage and no award")
    titles = {name: project.title for name, project in listed.items()}
    numbered = {project.number: name for name, project in listed.items()}
    subject = _subject(
        [name if name in listed else numbered.get(name, name) for name in projects], wanted, titles
    )
    if not caller.all_projects and (wanted or not projects):  # Such a report must not pass for the whole.
        subject = f"{subject or 'All projects'}, as far as {caller.name} may see"
    sites = client.call(query.ListSitesRequest(), query.ListSitesResponse).sites
    categories = client.call(ListCategoriesRequest(), ListCategoriesResponse)
    present = sorted({share.names["category"] for share in shares})
    ordered = dict.fromkeys([*(name for name in categories.categories if name in present), *present])
    # A part of a year is not compared with the whole year before.
    cuts = {
        keys: asker.usage(keys.split(",") if keys else [], measures, compare=not keys and today.year > number)
        for keys, measures in CUTS.items()
    }
    site_titles = {row.keys[0]: row.keys[0] for row in cuts["site,cluster"]}  # These include peers' sites.
    site_titles |= {site.name: site.title or site.name for site in sites}
    return Year(
        number,
        today,
        centre=", ".join(site_titles.values()),
        subject=subject,
        units={name: categories.units.get(name, "h") for name in ordered},
        titles=titles,
        shares=shares,
        cuts=cuts,
        warnings=list(dict.fromkeys(asker.warnings)),
        missing_peers=sorted(asker.missing_peers),
    )


class _Asker:
    def __init__(
        self, client: Client, selection: query.Selection, filters: Sequence[query.Filter], federated: bool
    ) -> None:
        self._client, self._selection, self._filters, self._federated = client, selection, filters, federated
        self.warnings: list[str] = []
        self.missing_peers: set[str] = set()

    def usage(
        self, by: Sequence[str], measures: Sequence[str] = (), compare: bool = False
    ) -> list[query.UsageRow]:
        request = query.GetUsageRequest(
            selection=self._selection,
            filters=self._filters,
            by=by,
            measures=measures,
            compare=compare,
            federated=self._federated,
            page_size=100_000,
        )
        answers = list(pages(self._client, request, query.GetUsageResponse))
        self.missing_peers.update(peer for answer in answers for peer in answer.coverage.missing)
        # The months have every measure, and their warnings say nothing of the year before.
        self.warnings += answers[0].warnings if by == ["month"] else ()
        return [row for answer in answers for row in answer.rows]

    def awards(
        self, listed: Mapping[str, ProjectInfo], wanted: Mapping[str, frozenset[str]], with_unlisted: bool
    ) -> Iterator[Share]:
        """An award counts where its project belonged on its first day, as usage does on its own day."""
        spans = [
            (name, span)
            for name, project in listed.items()
            for span in project.affiliations
            if all(_value(span, dimension) in values for dimension, values in wanted.items())
        ]
        by_dates = map_reduce(spans, lambda pair: (pair[1].from_date, pair[1].to_date), reducefunc=dict)
        begun: set[str] = set()
        for (first, last), span_of in sorted(by_dates.items()):
            for names in chunked(span_of, MAX_NAMES):
                for row in self._statement(query.Selection(projects=names, from_date=first, to_date=last)):
                    yield _award(row, span_of[row.project], is_first=row.project not in begun)
            begun.update(span_of)
        if with_unlisted and self._federated:  # Some projects have their grants at a peer only.
            rows = self._statement(self._selection)
            yield from (_award(row, ProjectAffiliation(), True) for row in rows if row.project not in listed)

    def _statement(self, selection: query.Selection) -> Sequence[query.StatementRow]:
        request = query.GetStatementRequest(selection=selection, federated=self._federated)
        answer = self._client.call(request, query.GetStatementResponse, 300)
        self.missing_peers.update(answer.missing_peers)
        return [row for row in answer.rows if row.granted_millis or row.opening_millis > 0]


def _award(row: query.StatementRow, span: ProjectAffiliation, is_first: bool) -> Share:
    names = {name: _value(span, name) for name in BREAKDOWNS} | {
        "project": row.project,
        "category": row.category,
    }
    return Share(names, max(row.opening_millis, 0) if is_first else 0, row.granted_millis)


def _value(span: ProjectAffiliation, dimension: str) -> str:
    plain = {"group": span.group, "experiment": span.experiment}
    return plain.get(dimension, span.labels.get(dimension.removeprefix("label."), ""))


def _subject(projects: Sequence[str], wanted: Mapping[str, frozenset[str]], titles: Mapping[str, str]) -> str:
    named = {"project": [f"{name} ({titles[name]})" if titles.get(name) else name for name in projects]}
    named |= {
        name.removeprefix("label.").replace("_", " "): sorted(values) for name, values in wanted.items()
    }
    return "; ".join(f"{kind.capitalize()} {', '.join(names)}" for kind, names in named.items() if names)


def _hints(listed: Mapping[str, ProjectInfo], wanted: Mapping[str, frozenset[str]]) -> Iterator[str]:
    for dimension, values in wanted.items():
        known = {_value(span, dimension) for project in listed.values() for span in project.affiliations}
        yield from (suggestion(value, sorted(known)) for value in sorted(values - known))
