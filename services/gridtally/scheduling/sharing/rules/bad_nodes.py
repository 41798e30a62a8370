"""Finds the nodes on which many users' jobs fail quickly, and tracks their quarantine."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.ledger.site.site_file import BadNodeRules
from gridtally.values.amounts import count
from gridtally.values.parsing import number_text
from gridtally_probe.wire.sharing_pb2 import BadNode, NodeEpisodes
from gridtally_probe.wire.usage_pb2 import UsageRecord

EXCLUDED, FAILING, RETURNED = "excluded", "failing", "returned"
KEEP_SECONDS = 30 * 86_400
MAX_ENDED = 1000
MAX_NAME = 253
_FAILED = frozenset({"FAILED", "NODE_FAIL", "BOOT_FAIL", "REQUEUED", "REQUEUE_HOLD"})

NodePlace = tuple[str, str]
"""A place is the name of a cluster and the name of a node."""


class NodeAttempt(NamedTuple):
    """Records whether one attempt of a job failed quickly on its node."""

    start: int
    end: int
    node: str
    user: str
    failed: bool


class NodeFailures(NamedTuple):
    failures: int
    runs: int
    users: int
    first_start: int
    last_end: int


class Diagnosis(NamedTuple):
    bad: dict[str, NodeFailures]
    widespread: bool = False
    """This is true if jobs fail on so much of the cluster that no node is to blame."""


def attempts_of(record: UsageRecord, since: int, quick_seconds: int) -> Iterator[NodeAttempt]:
    """Yields the attempts that say something about a node: not those on several nodes or cancelled early."""
    for number, attempt in enumerate(record.attempts, 1):
        if attempt.end_time < since or attempt.allocated.nodes > 1 or not 0 < len(attempt.hosts) <= MAX_NAME:
            continue
        quick, last = attempt.wall_seconds <= quick_seconds, number == len(record.attempts)
        failed = quick and not attempt.running and (not last or record.state in _FAILED)
        if failed or not quick or record.state == "COMPLETED":
            yield NodeAttempt(
                attempt.start_time, attempt.end_time, attempt.hosts.lower(), record.user, failed
            )


def diagnose(all_attempts: Sequence[NodeAttempt], rules: BadNodeRules) -> Diagnosis:
    """Finds one cluster's bad nodes. A user's failures do not count if their jobs also fail elsewhere."""
    by_node = map_reduce(sorted(all_attempts, reverse=True), lambda attempt: attempt.node)
    suspects = {
        node: failures for node, attempts in by_node.items() if (failures := _failing(attempts, rules))
    }
    elsewhere: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for attempt in sorted(attempt for attempt in all_attempts if attempt.node not in suspects):
        elsewhere[attempt.user, attempt.failed].append(attempt.start)
    if 2 * len(suspects) > len(by_node) or all(failed for _, failed in elsewhere):
        return Diagnosis({}, widespread=bool(suspects))
    bad = {}
    for node, suspicion in suspects.items():
        since = suspicion.first_start
        attempts = [
            attempt for attempt in by_node[node] if not _fails_elsewhere(elsewhere, attempt.user, since)
        ]
        if failures := _failing(attempts, rules):
            bad[node] = failures
    return Diagnosis(bad)


def _fails_elsewhere(elsewhere: Mapping[tuple[str, bool], Sequence[int]], user: str, since: int) -> bool:
    """Says whether the user's jobs mostly fail on sound nodes too. Only jobs since that time count."""
    starts = (elsewhere.get((user, failed), ()) for failed in (True, False))
    failures, successes = (len(times) - bisect_left(times, since) for times in starts)
    return failures >= max(successes, 1)


def _failing(newest_first: Sequence[NodeAttempt], rules: BadNodeRules) -> NodeFailures | None:
    """Returns the longest series of latest attempts that is bad enough, as a node may have just broken."""
    share = float(rules.failing_share)
    runs: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    victims: set[str] = set()
    longest, failures, last_end = None, 0, 0
    for total, attempt in enumerate(newest_first, 1):
        runs[attempt.user] += 1
        failed[attempt.user] += attempt.failed
        victims.discard(attempt.user)
        if 100 * failed[attempt.user] >= share * runs[attempt.user]:
            victims.add(attempt.user)
        if attempt.failed:
            failures, last_end = failures + 1, max(last_end, attempt.end)
            many = len(victims) >= rules.users and 2 * len(victims) > len(runs)
            if many and failures >= rules.failures and 100 * failures >= share * total:
                longest = NodeFailures(failures, total, len(victims), attempt.start, last_end)
    return longest


def return_times(stored: NodeEpisodes, now: int) -> dict[NodePlace, int]:
    """Returns when each node came back from quarantine. Runs that started earlier no longer count."""
    ended = (episode for episode in stored.episodes if episode.until_time <= now)
    return {(episode.cluster, episode.node): episode.until_time for episode in ended}


def updated_episodes(
    stored: NodeEpisodes, bad: Mapping[NodePlace, NodeFailures], now: int, rules: BadNodeRules
) -> list[BadNode]:
    ended = [episode for episode in stored.episodes if now - KEEP_SECONDS < episode.until_time <= now]
    copies = (_copy(episode) for episode in stored.episodes if episode.until_time > now)
    ongoing = {(episode.cluster, episode.node): episode for episode in copies}
    # The worst come first, as there may be no room to exclude all.
    for (cluster, node), finding in sorted(bad.items(), key=lambda item: (-item[1].failures, item[0])):
        until = min(finding.last_end, now) + 3600 * rules.quarantine_hours
        if until > now:
            episode = BadNode(node=node, cluster=cluster, found_time=now)
            episode.failures, episode.runs, episode.users = finding.failures, finding.runs, finding.users
            episode = ongoing.setdefault((cluster, node), episode)
            episode.until_time = max(episode.until_time, until)
    return [*ended[-MAX_ENDED:], *ongoing.values()]


def evidence(episode: BadNode) -> str:
    return f"{episode.failures:,} of {count(episode.runs, 'run')} failed quickly, for {episode.users:,} users"


def states(site: str, stored: NodeEpisodes, now: int, rules: BadNodeRules) -> Iterator[BadNode]:
    room = int(stored.pool_nodes * rules.most_excluded // 100)
    for episode in map(_copy, stored.episodes):
        episode.site, episode.state, episode.why = site, FAILING, evidence(episode)
        if episode.until_time <= now:
            episode.state = RETURNED
            released = f"; released by journal entry {episode.release_number}"
            episode.why += released if episode.release_number else "; its quarantine ended"
        elif episode.cluster:
            episode.why += "; only HTCondor nodes are excluded, so drain it by hand"
        elif room:
            episode.state, room = EXCLUDED, room - 1
        else:
            limit = f"{number_text(rules.most_excluded)}% of {count(stored.pool_nodes, 'node')}"
            episode.why += f"; it stays in, as at most {limit} may be excluded"
        yield episode


def _copy(episode: BadNode) -> BadNode:
    return BadNode.FromString(episode.SerializeToString())
