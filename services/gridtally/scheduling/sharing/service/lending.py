"""Reports who used whose slots at a site, and the quotas and sharing proposals that follow."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from gridtally.ledger.balances.queries import stale_source_warnings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.capacity import daily_owned_capacity, midnight
from gridtally.ledger.intake.heartbeats import snapshots_since, source_states
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import scope_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.site_file import Site
from gridtally.ledger.totals.daily import Sums
from gridtally.ledger.totals.queries import usage
from gridtally.reports.clusters.service import MAX_SNAPSHOTS
from gridtally.scheduling.sharing.rules import lending
from gridtally.scheduling.sharing.rules.owners import (
    OwnedCpus,
    OwnedNode,
    Owners,
    pool_slots,
    registered_nodes,
)
from gridtally.scheduling.sharing.rules.quotas import quotas
from gridtally.values.amounts import count
from gridtally.values.capacity import Capacity
from gridtally.values.days import cut_into_days, day_date, day_of, day_text
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import sharing_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection
from gridtally_probe.wire.usage_pb2 import Snapshot

FRESH_SECONDS = 3600
"""A snapshot that is older than this says nothing about the present."""
LAST_DAY = 2_900_000
"""Periods end by this day, which is far enough from the end of the calendar for any time zone."""


def site_names(policy: Policy, asked: str) -> list[str]:
    """Returns the site that was asked for, or all sites if none was."""
    known = list(policy.zones)
    if asked and asked not in known:
        raise NotFoundError(f"there is no site {asked[:100]}{suggestion(asked[:100], known)}")
    return [asked] if asked else known


def latest_snapshots(books: Books, site: str) -> list[Snapshot]:
    """Returns the latest fresh snapshot of each of the site's clusters."""
    fresh = islice(snapshots_since(books, books.now() - FRESH_SECONDS), MAX_SNAPSHOTS)
    return list({snapshot.cluster: snapshot for snapshot in fresh if snapshot.site == site}.values())


def get_sharing(context: RequestContext, request: wire.GetSharingRequest) -> wire.GetSharingResponse:
    books, policy = context.books, context.books.policy()
    site = _site(policy, request.site)
    rules, zone = site.sharing, policy.zone(site.site)
    today = day_of(books.now(), zone)
    first, last, sums = _period(books, site, request, today)
    totals = {key: line.cpu_seconds for key, line in sums.items()}
    start, end = midnight(first, zone), min(midnight(last + 1, zone), books.now())
    lengths = dict(cut_into_days(start, end, zone)) if start < end else {}
    seconds = sum(lengths.values())

    nodes, snapshots = registered_nodes(policy, site.site), latest_snapshots(books, site.site)
    slots = list(pool_slots(snapshots))
    named = {*(node.owner for node in nodes.values()), *(slot.owner for slot in slots)}
    owners = Owners(policy, site.site, day_date(today), named | {owner for _, owner, _ in totals})
    holdings, uses = owners.holdings(nodes.values(), slots), lending.slot_usage(owners, totals)
    gpu_uses = lending.slot_usage(owners, {key: line.gpu_seconds for key, line in sums.items()})
    reported = daily_owned_capacity(books, Scope(sites=(site.site,), first_day=first, last_day=last))
    sizes = {name: (holding.owned, holding.gpus) for name, holding in holdings.items()}
    capacity = lending.owned_capacity(owners, reported, lengths, sizes)
    demands: Counter[str] = Counter()
    for load in (load for snapshot in snapshots for load in snapshot.groups):
        demands[owners.group_of(load.account)] += min(max(load.running_cpus + load.queued_cpus, 0), 10**12)

    response = wire.GetSharingResponse(
        site=site.site,
        from_date=day_text(first),
        to_date=day_text(last),
        minimum_percent=float(rules.minimum_share),
        demand_known=bool(snapshots),
        warnings=[
            *stale_source_warnings(books, source_states(books)),
            *_unsized(owners, nodes, {slot.owner for slot in slots}),
        ],
    )
    for name, quota in quotas(holdings, uses, demands, seconds, rules.lending_reward).items():
        holding, use = holdings.get(name, OwnedCpus()), uses.get(name, lending.SlotUsage())
        offered, gpu_use = capacity.get(name, Capacity()), gpu_uses.get(name, lending.SlotUsage())
        group = response.groups.add(
            group=name,
            owned_cpus=holding.owned,
            shared_cpus=holding.shared,
            shares_too_little=lending.shares_too_little(holding, rules.minimum_share),
            own_seconds=use.own,
            lent_seconds=use.lent,
            borrowed_seconds=use.borrowed,
            common_seconds=use.common,
            utilisation_percent=lending.utilisation_percent(use, offered.cpu_seconds),
            owned_gpus=holding.gpus,
            own_gpu_seconds=gpu_use.own,
            lent_gpu_seconds=gpu_use.lent,
            borrowed_gpu_seconds=gpu_use.borrowed,
            common_gpu_seconds=gpu_use.common,
            gpu_utilisation_percent=lending.utilisation_percent(gpu_use, offered.gpu_seconds),
            quota_cpus=quota.cpus,
            demand_cpus=demands[name],
            surplus_cpus=quota.surplus,
            quota_reason=quota.reason,
        )
        if holding.owned and (totals or snapshots):
            daily = list(use.daily.values())
            proposal = lending.propose(holding, daily, last - first + 1, demands[name], rules.minimum_share)
            group.proposed_percent = float(proposal.percent)
            group.proposed_cpus, group.proposal_reason = proposal.cpus, proposal.reason
    if request.with_nodes:
        _add_nodes(response, owners, nodes, totals)
    return response


def _site(policy: Policy, asked: str) -> Site:
    names = site_names(policy, asked)
    if len(names) > 1:
        owning = {hosts.site for hosts in policy.registry.hosts if hosts.owner}
        names = [name for name in names if name in owning] or list(policy.sites) or names
    if len(names) > 1:
        raise InputError(f"say which site this is for; there are {', '.join(names)}")
    return policy.site(names[0] if names else "local")


def _period(
    books: Books, site: Site, request: wire.GetSharingRequest, today: int
) -> tuple[int, int, dict[tuple[str, str, int], Sums]]:
    """Returns the period's first and last day, and its totals by project, slot owner and day."""
    asked = scope_of(Selection(from_date=request.from_date, to_date=request.to_date))
    first, last = asked.first_day, min(asked.last_day, max(today, asked.first_day), LAST_DAY)
    if request.recent and not request.from_date:
        # Only whole days count, so that quotas change once a day and not with every job.
        last = last if request.to_date else today - 1
        first = max(last - site.sharing.recent_days + 1, 0)
    first = min(first, last)
    rows = usage(
        books, Scope(sites=(site.site,), first_day=first, last_day=last), ["project", "owner", "day"]
    )
    totals = {(str(name), str(owner), int(day)): sums for (name, owner, day), sums in rows.items()}
    if not request.recent:
        days = [day for _, _, day in totals] or [last]
        first = first if request.from_date else min(days)
        last = last if request.to_date else max(days)
    return first, last, totals


def _unsized(owners: Owners, nodes: Mapping[str, OwnedNode], reported: set[str]) -> Iterator[str]:
    known = {"", *map(owners.named, reported)}
    for owner, number in sorted(Counter(node.owner for node in nodes.values() if not node.cpus).items()):
        if owners.named(owner) not in known:
            yield f"{owner} owns {count(number, 'node')} of unknown size: give the hosts their `hardware`"


def _add_nodes(
    response: wire.GetSharingResponse,
    owners: Owners,
    nodes: Mapping[str, OwnedNode],
    totals: Mapping[tuple[str, str, int], int],
) -> None:
    used: Counter[str] = Counter()
    for (project, _, _), seconds in totals.items():
        used[project] += seconds
    groups = {group.group: group for group in response.groups}
    accounts, weights = owners.accounts(), owners.quota_weights(used)
    for name in groups.keys() & accounts.keys():
        groups[name].accounts.extend(accounts[name])
        groups[name].quota_weights.update(weights[name])
    for name, node in sorted(nodes.items()):
        if node.owner:
            group = groups[owners.named(node.owner)]
            (group.shared_nodes if node.shared else group.exclusive_nodes).append(name)
