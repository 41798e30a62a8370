"""Expands and folds host lists such as `cpu[2-3],gv1`. A text that is not a host list raises ValueError."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

MAX_HOSTS = 200_000


@lru_cache(maxsize=1024)
def expand_hosts(text: str) -> tuple[str, ...]:
    # Reports start sooner without this library.
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    if _max_host_count(text) > MAX_HOSTS:
        raise ValueError(f"{text[:60]!r} names more than {MAX_HOSTS:,} hosts")
    try:
        # With a resolver, `@name` would run the host's group commands.
        return tuple(NodeSet(text, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f"{text[:60]!r} is not a host list: {error}") from None


def _max_host_count(text: str) -> int:
    """Returns an upper bound on the number of hosts, without expanding the list."""
    return sum(
        math.prod(
            1
            + ranges.count(",")
            + sum(abs(int(last) - int(first)) for first, last in re.findall(r"(\d+)\s*-\s*(\d+)", ranges))
            for ranges in re.findall(r"\[([^][]*)\]", name)
        )
        for name in re.findall(r"(?:[^,\[]|\[[^][]*\])+", text)
    )


def expand_hosts_uncached(hosts: str) -> Sequence[str]:
    """Expands a list that is unlikely to recur. Caching the lists of large jobs takes too much memory."""
    if "[" not in hosts:
        return [host for host in hosts.split(",") if host]
    return expand_hosts.__wrapped__(hosts)


def fold_hosts(names: Iterable[str]) -> str:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    node_set = NodeSet(resolver=RESOLVER_NOGROUP)
    try:
        node_set.updaten(names)
    except NodeSetException as error:
        raise ValueError(f"not a list of hosts: {str(error)[:60]!r}") from error
    return str(node_set)
