"""A bad node's episode, from its finding to its return. Its state follows from the clock and the rules."""

from collections.abc import Iterator, Mapping

from gridtally.core.amounts import count
from gridtally.core.bad_nodes import Finding
from gridtally.core.sharing_rules import BadNodeRules
from gridtally.core.spelling import plain
from gridtally_probe.wire.sharing_pb2 import BadNode, NodeEpisodes

EXCLUDED, FAILING, RETURNED = "excluded", "failing", "returned"
KEEP_SECONDS = 30 * 86_400
MAX_ENDED = 1000

Place = tuple[str, str]
"""A cluster and a node."""


def returns(held: NodeEpisodes, now: int) -> dict[Place, int]:
    """Runs that started before a node's return say nothing about it any more."""
    return {(each.cluster, each.node): each.until_time for each in held.episodes if each.until_time <= now}


def after(held: NodeEpisodes, bad: Mapping[Place, Finding], now: int, rules: BadNodeRules) -> list[BadNode]:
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
            limit = f"{plain(rules.most_excluded)}% of {count(held.pool_nodes, 'node')}"
            episode.why += f"; it stays in, as at most {limit} may be excluded"
        yield episode


def _copy(episode: BadNode) -> BadNode:
    return BadNode.FromString(episode.SerializeToString())
