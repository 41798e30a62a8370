"""Works out who owns which slots, and which group an account's jobs belong to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.values.days import day_number
from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.wire.usage_pb2 import NodeGroup, Snapshot


class OwnedNode(NamedTuple):
    owner: str
    shared: bool
    cpus: int
    """This is 0 if the registry gives the node no hardware."""
    gpus: int = 0


class OwnedCpus(NamedTuple):
    exclusive: int = 0
    shared: int = 0
    gpus: int = 0
    """The same nodes have this many GPUs."""

    @property
    def owned(self) -> int:
        return self.exclusive + self.shared


def registered_nodes(policy: Policy, site: str) -> dict[str, OwnedNode]:
    """Returns the site's nodes by lower-case name. A later entry replaces an earlier one, as for charges."""
    shapes = policy.registry.hardware | policy.site(site).hardware
    nodes: dict[str, OwnedNode] = {}
    for hosts in policy.registry.hosts:
        if hosts.site in (None, site):
            shape = shapes.get(hosts.hardware or "")
            node = OwnedNode(
                hosts.owner or "",
                hosts.shared,
                shape.cores * shape.cpus_per_core if shape else 0,
                shape.gpus if shape else 0,
            )
            nodes.update((name.lower(), node) for name in expand_hosts(hosts.names))
    return nodes


def pool_slots(snapshots: Iterable[Snapshot]) -> Iterator[NodeGroup]:
    """Yields HTCondor's slots (those with no partition) once, although several probes may report a pool."""
    seen: set[str] = set()
    for snapshot in sorted(snapshots, key=lambda snapshot: -snapshot.time):
        groups = [group for group in snapshot.nodes if not group.partition]
        hosts = {host for group in groups for host in group.hosts.split(",") if host}
        if seen.isdisjoint(hosts):
            seen |= hosts
            yield from groups


class Owners:
    """Maps accounts to the groups that own slots. Group names are in lower case and have no prefix."""

    def __init__(self, policy: Policy, site: str, today: date, owners: Iterable[str]) -> None:
        self._prefix = policy.site(site).sharing.group_prefix.lower()
        projects = policy.registry_on(day_number(today)).projects
        self._groups = {name.lower(): project.group or "" for name, project in projects.items()}
        renamed = {name: policy.membership.renamed(name, today) for name in policy.membership.aliases}
        self._renamed = {old.lower(): new.lower() for old, new in renamed.items() if old != new}
        self._owners = {self.named(owner) for owner in owners if owner}

    def named(self, owner: str) -> str:
        bare = owner.lower().removeprefix(self._prefix) or owner.lower()
        renamed = bare and (self._renamed.get(self._prefix + bare) or self._renamed.get(bare))
        return (renamed or "").removeprefix(self._prefix) or bare

    def lineage(self, account: str) -> list[str]:
        """Returns the owners whose slots count as the account's own: itself, its parent, and their groups."""
        names: list[str] = []
        for project in dict.fromkeys((account.lower().partition("@")[0], _parent(account))):
            bare = self.named(project)
            spellings = (self._renamed.get(project, project), bare, self._prefix + bare)
            group = next(filter(None, map(self._groups.get, spellings)), "")
            names += [bare, self.named(group)]
        return [name for name in names if name] or [NO_PROJECT]

    def group_of(self, account: str) -> str:
        """Returns the nearest group in the account's lineage that owns slots, or else the widest one."""
        lineage = self.lineage(account)
        return next((name for name in lineage if name in self._owners), lineage[-1])

    def accounts(self) -> dict[str, list[str]]:
        """Returns, for each owner, every spelling that the registry gives it or its projects."""
        bare = {name.removeprefix(self._prefix) for name in (*self._owners, *self._groups, *self._renamed)}
        spellings: dict[str, list[str]] = {name: [] for name in self._owners}
        for account in sorted({start + name for name in bare for start in ("", self._prefix)}):
            for owner in self._owners.intersection(self.lineage(account)):
                spellings[owner].append(account)
        return spellings

    def quota_weights(self, used: Mapping[str, int]) -> dict[str, dict[str, int]]:
        """Returns the weights by which each owner's projects, separate groups to HTCondor, divide its quota.

        Four fifths go by what each used, and a fifth equally, so that a new project can start.
        """
        prefixed = {new: old for old, new in sorted(self._renamed.items()) if old.startswith(self._prefix)}
        seconds: dict[str, Counter[str]] = {name: Counter() for name in self._owners}
        for project, amount in (
            *((name, 0) for name in self._groups if name not in self._renamed),
            *used.items(),
        ):
            name = project.lower()
            account = _parent(name if name.startswith(self._prefix) else prefixed.get(name, name))
            if (owner := self.group_of(account)) in seconds:
                seconds[owner][account] += amount
        for owner, usage in seconds.items():
            if owner not in map(self.named, usage):
                usage[self._prefix + owner] = 0
        return {
            owner: {name: 4 * amount + usage.total() // len(usage) + 1 for name, amount in usage.items()}
            for owner, usage in seconds.items()
        }

    def holdings(self, nodes: Iterable[OwnedNode], slots: Iterable[NodeGroup]) -> dict[str, OwnedCpus]:
        """Returns each owner's CPUs, with those that nobody owns under the empty name.

        They come from the registry if it has the size of all the owner's nodes, and else from the pool.
        """
        registered, reported = (
            defaultdict[str, Counter[str]](Counter),
            defaultdict[str, Counter[str]](Counter),
        )
        unsized = set()
        for node, number in Counter(nodes).items():
            kind = "shared" if node.shared else "exclusive"
            registered[self.named(node.owner)].update({kind: number * node.cpus, "gpus": number * node.gpus})
            if not node.cpus:
                unsized.add(self.named(node.owner))
        for group in slots:
            kind = "shared" if group.shared else "exclusive"
            reported[self.named(group.owner)].update({kind: max(group.cpus, 0), "gpus": max(group.gpus, 0)})
        sized = {name: sizes for name, sizes in registered.items() if name not in unsized}
        return {name: OwnedCpus(**sizes) for name, sizes in {**registered, **reported, **sized}.items()}


def _parent(account: str) -> str:
    """Returns the top group of an account, such as group_juno for group_juno.reco."""
    return re.split(r"[.@]", account.lower())[0]
