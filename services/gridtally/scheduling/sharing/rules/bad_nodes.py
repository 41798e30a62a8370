"""Finding the nodes on which many users' jobs fail quickly."""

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

MAX_NAME = 253
_FAILED = frozenset({"FAILED", "NODE_FAIL", "BOOT_FAIL", "REQUEUED", "REQUEUE_HOLD"})


class NodeAttempt(NamedTuple):
    """What one attempt says about its node."""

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
    """Jobs fail on so much of the cluster that no node is to blame."""


def attempts_of(record: UsageRecord, since: int, quick_seconds: int) -> Iterator[NodeAttempt]:
    """A job on several nodes, or one that was cancelled early, says nothing about any of them."""
    for number, attempt in enumerate(record.attempts, 1):
        if attempt.end_time < since or attempt.allocated.nodes > 1 or not 0 < len(attempt.hosts) <= MAX_NAME:
            continue
        quick, last = attempt.wall_seconds <= quick_seconds, number == len(record.attempts)
        failed = quick and not attempt.running and (not last or record.state in _FAILED)
        if failed or not quick or record.state == "COMPLETED":
            yield NodeAttempt(
                attempt.start_time, attempt.end_time, attempt.hosts.lower(), record.user, failed
            )


def diagnose(trials: Sequence[NodeAttempt], rules: BadNodeRules) -> Diagnosis:
    """For one cluster. A user's failures count only if that user's jobs do not also fail on sound nodes."""
    by_node = map_reduce(sorted(trials, reverse=True), lambda each: each.node)
    suspects = {node: found for node, own in by_node.items() if (found := _failing(own, rules))}
    elsewhere: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for trial in sorted(each for each in trials if each.node not in suspects):
        elsewhere[trial.user, trial.failed].append(trial.start)
    if 2 * len(suspects) > len(by_node) or all(failed for _, failed in elsewhere):
        return Diagnosis({}, widespread=bool(suspects))
    bad = {}
    for node, suspicion in suspects.items():
        own = [
            each
            for each in by_node[node]
            if not _fails_elsewhere(elsewhere, each.user, suspicion.first_start)
        ]
        if found := _failing(own, rules):
            bad[node] = found
    return Diagnosis(bad)


def _fails_elsewhere(elsewhere: Mapping[tuple[str, bool], Sequence[int]], user: str, since: int) -> bool:
    """Judged over the same time, so that earlier successes hide no fault that has just hit every node."""
    starts = (elsewhere.get((user, failed), ()) for failed in (True, False))
    failures, successes = (len(each) - bisect_left(each, since) for each in starts)
    return failures >= max(successes, 1)


def _failing(newest_first: Sequence[NodeAttempt], rules: BadNodeRules) -> NodeFailures | None:
    """The longest stretch of latest runs that is bad enough: a node may have been sound until just now."""
    share = float(rules.failing_share)
    runs: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    victims: set[str] = set()
    found, failures, last_end = None, 0, 0
    for total, trial in enumerate(newest_first, 1):
        runs[trial.user] += 1
        failed[trial.user] += trial.failed
        victims.discard(trial.user)
        if 100 * failed[trial.user] >= share * runs[trial.user]:
            victims.add(trial.user)
        if trial.failed:
            failures, last_end = failures + 1, max(last_end, trial.end)
            many = len(victims) >= rules.users and 2 * len(victims) > len(runs)
            if many and failures >= rules.failures and 100 * failures >= share * total:
                found = NodeFailures(failures, total, len(victims), trial.start, last_end)
    return found


EXCLUDED, FAILING, RETURNED = "excluded", "failing", "returned"
KEEP_SECONDS = 30 * 86_400
MAX_ENDED = 1000

NodePlace = tuple[str, str]
"""A cluster and a node."""


def return_times(held: NodeEpisodes, now: int) -> dict[NodePlace, int]:
    """Runs that started before a node's return say nothing about it any more."""
    return {(each.cluster, each.node): each.until_time for each in held.episodes if each.until_time <= now}


def updated_episodes(
    held: NodeEpisodes, bad: Mapping[NodePlace, NodeFailures], now: int, rules: BadNodeRules
) -> list[BadNode]:
    ended = [each for each in held.episodes if now - KEEP_SECONDS < each.until_time <= now]
    going = {(each.cluster, each.node): _copy(each) for each in held.episodes if each.until_time > now}
    # The worst come first, as there may be no room to exclude all.
    for (cluster, node), found in sorted(bad.items(), key=lambda item: (-item[1].failures, item[0])):
        until = min(found.last_end, now) + 3600 * rules.quarantine_hours
        if until > now:
            episode = BadNode(node=node, cluster=cluster, found_time=now)
            episode.failures, episode.runs, episode.users = found.failures, found.runs, found.users
            episode = going.setdefault((cluster, node), episode)
            episode.until_time = max(episode.until_time, until)
    return [*ended[-MAX_ENDED:], *going.values()]


def evidence(episode: BadNode) -> str:
    return f"{episode.failures:,} of {count(episode.runs, 'run')} failed quickly, for {episode.users:,} users"


def states(site: str, held: NodeEpisodes, now: int, rules: BadNodeRules) -> Iterator[BadNode]:
    room = int(held.pool_nodes * rules.most_excluded // 100)
    for episode in map(_copy, held.episodes):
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
            limit = f"{number_text(rules.most_excluded)}% of {count(held.pool_nodes, 'node')}"
            episode.why += f"; it stays in, as at most {limit} may be excluded"
        yield episode


def _copy(episode: BadNode) -> BadNode:
    return BadNode.FromString(episode.SerializeToString())
