"""Tells a scheduler's host how projects stand at its site, and which charging rules apply there."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from operator import itemgetter

from more_itertools import map_reduce

from gridtally.bank.restrictions.service import caps_of
from gridtally.exchange.federation.service import current_balances
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import take_page
from gridtally.ledger.restrictions import member_caps, suspensions
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.site_file import DEFAULT_RULE, Factor, Rule, Site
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
    current = current_balances(context, projects, site.site)
    granted = map_reduce(
        (key for key, balance in current.balances.items() if balance.grants), itemgetter(0), itemgetter(1)
    )
    response = wire.ListStandingsResponse(
        next_page_token=token,
        categories=site.all_categories,
        rules=submit_rules(site, site.rules or [DEFAULT_RULE], request.place, day),
        factors=submit_rules(site, site.factors, request.place, day),
        missing_peers=current.missing,
    )
    charged = {category for rule in response.rules for category in rule.categories}
    logins = map_reduce(sorted(policy.membership.defaults), lambda login: default_project(policy, login, day))
    holds = _holds(books, projects, day)
    for name in projects:
        entry = response.projects.add(
            project=name,
            aliases=aliases.get(name, []),
            default_logins=logins.get(name, []),
            suspended=name in suspensions(policy, day),
        )
        grants, caps = (
            policy.allocations.get(name, {}),
            caps_of(context, name, day) if name in member_caps(policy, day) else {},
        )
        for category in dict.fromkeys([*grants, *granted.get(name, ())]):
            here = standing_at(
                site.site, day, grants.get(category, ()), current.balances.get((name, category))
            )
            here.category, here.charged_here = category, category in charged
            here.member_left_millis.update(
                {cap.login: cap.cap_millis - cap.used_millis for cap in caps.get(category, ())}
            )
            for place, hold in holds.get((name, category), ()):
                if _is_here(place, site.site, request.place):
                    here.holds.append(hold)
                    here.left_millis += hold.millis if here.status != "no grant" else 0
                elif hold.login in here.member_left_millis:
                    here.member_left_millis[hold.login] -= hold.millis
            entry.categories.append(here)
    return response


def _holds(
    books: Books, projects: Sequence[str], day: int
) -> dict[tuple[str, str], list[tuple[wire.Place, wire.Hold]]]:
    """Returns who holds hours where, by project and category. A hold stands on its job's last day."""
    scope = Scope(projects=tuple(projects), first_day=day - 1, last_day=day + 1)
    totals = books.store.totals(scope, ["project", "category", "site", "cluster", "kind", "account", "user"])
    holds: dict[tuple[str, str], list[tuple[wire.Place, wire.Hold]]] = {}
    for key, sums in totals.items():
        if sums.held_millis:
            project, category, site, cluster, kind, account, login = map(str, key)
            place = wire.Place(site=site, cluster=cluster, scheduler="htcondor" if kind == "vm" else kind)
            hold = wire.Hold(account=account, login=login, millis=sums.held_millis)
            holds.setdefault((project, category), []).append((place, hold))
    return holds


def _is_here(place: wire.Place, site: str, asked: wire.Place) -> bool:
    same = (
        place.cluster.lower() == asked.cluster.lower()
        if asked.cluster
        else place.scheduler == asked.scheduler
    )
    return same and place.site == site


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
    tonight = datetime.combine(day_date(day), datetime.max.time(), policy.zone())
    name = policy.membership.default_project(login, int(tonight.timestamp()))
    return policy.membership.renamed(name, day_date(day)) if name else ""


def submit_rules(
    site: Site, rules: Sequence[Rule | Factor], place: wire.Place, day: int
) -> Iterator[wire.SubmitRule]:
    """Yields the charging rules or the factors that can match a job which starts today on this scheduler."""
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
                gpu_types=match.gpu_type,
                depends_on_job=bool(match.attributes or not same_kind),
                categories=rule.charge if isinstance(rule, Rule) else rule.categories,
                weights=_weights(site, rule) if isinstance(rule, Rule) else (),
                times=1 if isinstance(rule, Rule) else float(rule.times),
            )


def _weights(site: Site, rule: Rule) -> Iterator[wire.Weight]:
    """Where the size of a node is known, a CPU costs at least its share of the node's price."""
    node = site.hardware.get(rule.hardware or "")
    for category, charge in rule.charge.items():
        weights = {resource: float(weight) for resource, weight in charge.items()}
        if node:
            cpus = node.cores * node.cpus_per_core
            whole = {
                "cpus": cpus,
                "cores": node.cores,
                "nodes": 1,
                "gpus": node.gpus * rule.gpus_follow_cores,
            }
            shares = [weights.get(resource, 0) * number / cpus for resource, number in whole.items()]
            combined = sum if rule.combine == "sum" else max
            if rule.whole_nodes == "always":
                whole["gpus"] = node.gpus
                weights["nodes"] = combined([weights.get(name, 0) * size for name, size in whole.items()])
            weights["cpus"] = combined(shares)
        for resource, weight in weights.items():
            yield wire.Weight(category=category, resource=resource, weight=weight)
