"""Slurm's host lists, for a probe that meets a new one with every job."""

from collections.abc import Iterable, Sequence

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.slurm.values import shown


def expand(hosts: str) -> Sequence[str]:
    """Raises ValueError."""
    if "[" not in hosts:
        return [host for host in hosts.split(",") if host]
    return expand_hosts.__wrapped__(hosts)  # Cached, the lists of large jobs would outweigh the probe.


def fold(names: Iterable[str]) -> str:
    """Raises ValueError."""
    found = NodeSet(resolver=RESOLVER_NOGROUP)
    try:
        found.updaten(names)
    except NodeSetException as error:
        raise ValueError(f"not a list of hosts: {shown(str(error))}") from error
    return str(found)
