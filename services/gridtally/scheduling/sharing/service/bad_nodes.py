"""Checks recent runs for bad nodes, raises one alert for each episode, and releases nodes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile

from gridtally.ledger.alerts import raise_alerts
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import NodeReleased
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc, all_runs, position_of
from gridtally.scheduling.sharing.rules import bad_nodes as episodes
from gridtally.scheduling.sharing.rules.owners import pool_slots, registered_nodes
from gridtally.scheduling.sharing.service.lending import latest_snapshots, site_names
from gridtally.values.days import day_of, day_text
from gridtally_probe.errors import GridtallyError, InputError, NotFoundError
from gridtally_probe.wire import sharing_pb2 as wire
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.usage_pb2 import SCHEDULER_HTCONDOR, SCHEDULER_SLURM

BAD_NODES = "bad-nodes"
"""Each site has one document, so that the limit on exclusions applies however many servers check."""
FORMAT_VERSION = 1
MAX_RUNS = 50_000
POOL = ""
"""This stands for the cluster of HTCondor's nodes, which all the schedds of a site share."""


def check_nodes(context: RequestContext, request: wire.CheckNodesRequest) -> wire.CheckNodesResponse:
    return review_nodes(context.books, request.site)


def review_nodes(books: Books, only: str = "") -> wire.CheckNodesResponse:
    policy, response = books.policy(), wire.CheckNodesResponse()
    for site in site_names(policy, only):
        if policy.site(site).sharing.bad_nodes.detect:
            attempts = _recent_attempts(books, policy, site, response)
            response.warnings.extend(_update_episodes(books, policy, site, attempts))
            raise_alerts(books, _alerts(books, policy, site))
    return response


def _recent_attempts(
    books: Books, policy: Policy, site: str, response: wire.CheckNodesResponse
) -> dict[str, list[episodes.NodeAttempt]]:
    """Returns the site's recent attempts by cluster, and notes in the response how many runs were read."""
    rules = policy.site(site).sharing.bad_nodes
    since = books.now() - 60 * rules.window_minutes
    scope = Scope(sites=(site,), first_day=day_of(since - 1, policy.zone(site)))
    recent = takewhile(lambda run: position_of(run).end_time >= since, all_runs(books.store, scope, 2000))
    attempts, read = defaultdict[str, list[episodes.NodeAttempt]](list), 0
    for run in islice(recent, MAX_RUNS):
        record, read = run.record, read + 1
        if record.scheduler in (SCHEDULER_SLURM, SCHEDULER_HTCONDOR) and not run.price.void:
            cluster = record.cluster if record.scheduler == SCHEDULER_SLURM else POOL
            attempts[cluster] += episodes.attempts_of(record, since, rules.quick_seconds)
    response.runs_read += read
    if read == MAX_RUNS:
        response.warnings.append(f"only the latest {MAX_RUNS:,} runs of {site} were read")
    return attempts


def _update_episodes(
    books: Books, policy: Policy, site: str, attempts: dict[str, list[episodes.NodeAttempt]]
) -> list[str]:
    rules = policy.site(site).sharing.bad_nodes
    while True:
        (doc, stored), now = _read(books, site), books.now()
        returned = episodes.return_times(stored, now)
        bad: dict[episodes.NodePlace, episodes.NodeFailures] = {}
        notes = []
        for cluster, on_cluster in attempts.items():
            counted = [run for run in on_cluster if run.start > returned.get((cluster, run.node), 0)]
            diagnosis = episodes.diagnose(counted, rules)
            bad |= {(cluster, node): finding for node, finding in diagnosis.bad.items()}
            if diagnosis.widespread:
                notes.append(
                    f"jobs fail quickly on most nodes of {site}/{cluster or 'HTCondor'}: none is blamed"
                )
        kept = wire.NodeEpisodes(episodes=episodes.updated_episodes(stored, bad, now, rules))
        if kept.episodes:
            seen = len({attempt.node for attempt in attempts.get(POOL, ())})
            kept.pool_nodes = _pool_nodes(books, policy, site, seen, stored.pool_nodes)
        if kept == stored or _write(books, doc, kept):
            return notes


def _pool_nodes(books: Books, policy: Policy, site: str, seen: int, before: int) -> int:
    """Returns the size of the pool. A quiet hour must not shrink it, or excluded nodes would come back."""
    reported = sum(slots.nodes for slots in pool_slots(latest_snapshots(books, site)))
    return reported or max(len(registered_nodes(policy, site)) or before, seen)


def _alerts(books: Books, policy: Policy, site: str) -> Iterator[Alert]:
    """Yields an alert for every ongoing episode, since a crash may have come before its alert was raised."""
    for episode in _states(books, policy, site):
        if episode.state != episodes.RETURNED:
            place = "/".join(filter(None, (site, episode.cluster, episode.node)))
            yield Alert(
                id=f"bad-node/{place}/{episode.found_time}",
                kind="bad-node",
                site=site,
                date=day_text(day_of(episode.found_time, policy.zone(site))),
                message=f"on node {place}, {episode.why}"
                + ("; `gridtally sharing publish` excludes it" if episode.state == episodes.EXCLUDED else ""),
            )


def list_bad_nodes(context: RequestContext, request: wire.ListBadNodesRequest) -> wire.ListBadNodesResponse:
    policy = context.books.policy()
    nodes = [
        node for site in site_names(policy, request.site) for node in _states(context.books, policy, site)
    ]
    nodes.sort(key=lambda node: (node.state, -node.found_time, node.site, node.node))
    return wire.ListBadNodesResponse(nodes=nodes)


def release_node(context: RequestContext, request: wire.ReleaseNodeRequest) -> wire.ReleaseNodeResponse:
    books, name = context.books, request.node.strip().lower()
    while True:
        now = books.now()
        sites = {site: _read(books, site) for site in site_names(books.policy(), request.site)}
        matches = {
            "/".join(filter(None, (site, bad.cluster, bad.node))): (site, bad)
            for site, (_, stored) in sites.items()
            for bad in stored.episodes
            if bad.until_time > now
            and name in (bad.node, bad.node.partition(".")[0], f"{bad.cluster.lower()}/{bad.node}")
        }
        if not matches:
            raise NotFoundError(f"{name[:100]!r} is not a bad node now: see `gridtally sharing nodes`")
        if len(matches) > 1:
            raise InputError(
                f"that may be {' or '.join(matches)}: give the site, the full name or CLUSTER/NODE"
            )
        [(site, episode)] = matches.values()
        change = NodeReleased(site=site, node=episode.node, found_time=episode.found_time)
        outcome = append_entry(context, request.decision, partial(_release, change), needs_reason=True)
        if request.decision.dry_run:
            return wire.ReleaseNodeResponse(node=episode, outcome=outcome)
        number = _release_number(books.policy(), change)
        episode.until_time, episode.release_number = now, number
        if _write(books, *sites[site]):
            episode.site, episode.state = site, episodes.RETURNED
            return wire.ReleaseNodeResponse(node=episode, outcome=outcome)


def _release(change: NodeReleased, policy: Policy) -> NodeReleased | str:
    """Returns the release to journal, unless an earlier try has journalled it already."""
    return "released already" if _release_number(policy, change) else change


def _release_number(policy: Policy, change: NodeReleased) -> int:
    return next((entry.number for entry, release in policy.entries_of(NodeReleased) if release == change), 0)


def _states(books: Books, policy: Policy, site: str) -> Iterator[wire.BadNode]:
    return episodes.states(site, _read(books, site)[1], books.now(), policy.site(site).sharing.bad_nodes)


def _read(books: Books, site: str) -> tuple[Doc, wire.NodeEpisodes]:
    doc = books.store.get(BAD_NODES, [site]).get(site, Doc(site, b""))
    stored = wire.NodeEpisodes.FromString(doc.body)
    if stored.format_version > FORMAT_VERSION:
        raise GridtallyError(f"a later Gridtally wrote the bad nodes of {site}; upgrade this one")
    stored.ClearField("format_version")
    return doc, stored


def _write(books: Books, doc: Doc, stored: wire.NodeEpisodes) -> bool:
    stored.format_version = FORMAT_VERSION
    return not books.store.put(BAD_NODES, [doc._replace(body=stored.SerializeToString())])
