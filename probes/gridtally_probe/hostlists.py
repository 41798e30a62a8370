"""Host lists such as `cpu[2-3],gv1`."""

import math
import re
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

MAX_HOSTS = 200_000


@lru_cache(maxsize=1024)
def expand_hosts(text: str) -> tuple[str, ...]:
    """Raises ValueError for what is not a host list."""
    if _size(text) > MAX_HOSTS:
        raise ValueError(f"{text[:60]!r} names more than {MAX_HOSTS:,} hosts")
    try:
        # With a resolver, `@name` would run the host's group commands.
        return tuple(NodeSet(text, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f"{text[:60]!r} is not a host list: {error}") from None


def _size(text: str) -> int:
    """An upper bound, without expanding anything."""
    return sum(
        math.prod(
            1
            + ranges.count(",")
            + sum(abs(int(b) - int(a)) for a, b in re.findall(r"(\d+)\s*-\s*(\d+)", ranges))
            for ranges in re.findall(r"\[([^][]*)\]", name)
        )
        for name in re.findall(r"(?:[^,\[]|\[[^][]*\])+", text)
    )
