"""Tells a scheduler's host how projects stand at its site, and which charging rules apply there."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from more_itertools import map_reduce

from gridtally.ledger.balances.queries import detailed_balances
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import take_page
from gridtally.ledger.site.site_file import DEFAULT_RULE, Rule, Site
from gridtally.scheduling.enforcement.rules import standing_at
from gridtally.values.days import day_date, day_of
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import enforcement_pb2 as wire


def list_standings(context: RequestContext, request: wire.ListStandingsRequest) -> wire.ListStandingsResponse:
    books, policy = context.books, context.books.policy()
    site = site_of(policy, request.place)
    day = day_of(books.now(), policy.zone(site.site))
    aliases = project_aliases(policy, day)
    projects, token = take_page(current_projects(policy, aliases), request)
    balances = {
        (name, category): balance
        for name, category, balance in detailed_balances(books, policy, projects, day)
    }
    rules = submit_rules(site.rules or [DEFAULT_RULE], request.place, day)
    charged = {category for rule in rules for category in rule.categories}
    logins = map_reduce(sorted(policy.membership.defaults), lambda login: default_project(policy, login, day))
    response = wire.ListStandingsResponse(next_page_token=token, categories=site.all_categories)
    for name in projects:
        entry = response.projects.add(
            project=name, aliases=aliases.get(name, []), default_logins=logins.get(name, [])
        )
        for category, grants in policy.allocations.get(name, {}).items():
            here = standing_at(site.site, day, grants, balances.get((name, category)))
            here.category, here.charged_here = category, category in charged
            entry.categories.append(here)
    return response


def site_of(policy: Policy, place: wire.Place) -> Site:
    known = list(policy.sites or policy.zones)
    if not place.site and len(known) != 1:
        raise InputError(
            f"say which site this is, under `{place.scheduler}: site:`; there are {', '.join(known)}"
        )
    if place.site and place.site not in policy.zones:
        raise NotFoundError(f"there is no site {place.site}{suggestion(place.site, known)}")
    return policy.site(place.site or known[0])


def project_aliases(policy: Policy, day: int) -> dict[str, list[str]]:
    today = {name: policy.membership.renamed(name, day_date(day)) for name in policy.membership.aliases}
    return map_reduce(sorted(name for name in today if today[name] != name), today.__getitem__)


def current_projects(policy: Policy, aliases: dict[str, list[str]]) -> list[str]:
    """Returns all projects under the names that they have today."""
    renamed = {name for names in aliases.values() for name in names}
    return sorted({*policy.registry.projects, *policy.allocations} - renamed)


def default_project(policy: Policy, login: str, day: int) -> str:
    history = policy.membership.defaults.get(login)
    _, name = history[-1] if history else (None, None)
    return policy.membership.renamed(name, day_date(day)) if name else ""


def submit_rules(rules: Sequence[Rule], place: wire.Place, day: int) -> Iterator[wire.SubmitRule]:
    """Yields the charging rules that can match a job which starts today on this scheduler."""
    for rule in rules:
        match = rule.match
        on_cluster = any(fnmatchcase(place.cluster.lower(), pattern.lower()) for pattern in match.cluster)
        same_kind = not match.kind or place.scheduler in match.kind
        if (
            rule.covers(day_date(day))
            and (on_cluster or not match.cluster or not place.cluster)
            and (same_kind or "vm" in match.kind)
        ):
            yield wire.SubmitRule(
                partitions=match.partition,
                qos=match.qos,
                accounts=match.account,
                uncertain=bool(match.gpu_type or match.attributes or not same_kind),
                categories=rule.charge,
            )
