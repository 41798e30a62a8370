"""Who owns which slots, and which group an account's jobs belong to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.wire.usage_pb2 import NodeGroup, Snapshot


class OwnedNode(NamedTuple):
    owner: str
    shared: bool
    cpus: int
    """0 without hardware."""


class OwnedCpus(NamedTuple):
    """A group's CPUs."""

    exclusive: int = 0
    shared: int = 0

    @property
    def owned(self) -> int:
        return self.exclusive + self.shared


def registered_nodes(policy: Policy, site: str) -> dict[str, OwnedNode]:
    """By lower-case name. A later entry replaces an earlier, as it does for charges."""
    shapes = policy.registry.hardware | policy.site(site).hardware
    nodes: dict[str, OwnedNode] = {}
    for hosts in policy.registry.hosts:
        if hosts.site in (None, site):
            shape = shapes.get(hosts.hardware or "")
            node = OwnedNode(
                hosts.owner or "", hosts.shared, shape.cores * shape.cpus_per_core if shape else 0
            )
            nodes.update((name.lower(), node) for name in expand_hosts(hosts.names))
    return nodes


def pool_slots(snapshots: Iterable[Snapshot]) -> Iterator[NodeGroup]:
    """HTCondor's, which have no partition. Each schedd's probe may report the same pool."""
    seen: set[str] = set()
    for snapshot in sorted(snapshots, key=lambda each: -each.time):
        groups = [each for each in snapshot.nodes if not each.partition]
        hosts = {host for each in groups for host in each.hosts.split(",") if host}
        if seen.isdisjoint(hosts):
            seen |= hosts
            yield from groups


class Owners:
    """Groups are named in lower case and without the prefix, as the schedulers ignore letter case."""

    def __init__(self, policy: Policy, site: str, today: date, owners: Iterable[str]) -> None:
        self._prefix = policy.site(site).sharing.group_prefix.lower()
        self._groups = {name.lower(): each.group or "" for name, each in policy.registry.projects.items()}
        renamed = {name: policy.membership.renamed(name, today) for name in policy.membership.aliases}
        self._renamed = {old.lower(): new.lower() for old, new in renamed.items() if old != new}
        self._owners = {self.named(each) for each in owners if each}

    def named(self, owner: str) -> str:
        bare = owner.lower().removeprefix(self._prefix) or owner.lower()
        renamed = bare and (self._renamed.get(self._prefix + bare) or self._renamed.get(bare))
        return (renamed or "").removeprefix(self._prefix) or bare

    def lineage(self, account: str) -> list[str]:
        """The owners whose slots are the account's own: itself, its group, and those of its parent."""
        names: list[str] = []
        for each in dict.fromkeys((account.lower().partition("@")[0], _parent(account))):
            bare = self.named(each)
            spellings = (self._renamed.get(each, each), bare, self._prefix + bare)
            group = next(filter(None, map(self._groups.get, spellings)), "")
            names += [bare, self.named(group)]
        return [name for name in names if name] or [NO_PROJECT]

    def group_of(self, account: str) -> str:
        """The nearest that owns slots, else the widest."""
        lineage = self.lineage(account)
        return next((name for name in lineage if name in self._owners), lineage[-1])

    def accounts(self) -> dict[str, list[str]]:
        """By owner, every spelling that the registry gives it or its projects."""
        bare = {name.removeprefix(self._prefix) for name in (*self._owners, *self._groups, *self._renamed)}
        found: dict[str, list[str]] = {name: [] for name in self._owners}
        for account in sorted({start + name for name in bare for start in ("", self._prefix)}):
            for owner in self._owners.intersection(self.lineage(account)):
                found[owner].append(account)
        return found

    def quota_weights(self, used: Mapping[str, int]) -> dict[str, dict[str, int]]:
        """By owner: HTCondor knows its projects as separate groups, which must divide its quota.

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
        for owner, own in seconds.items():
            if owner not in map(self.named, own):
                own[self._prefix + owner] = 0
        return {
            owner: {name: 4 * amount + own.total() // len(own) + 1 for name, amount in own.items()}
            for owner, own in seconds.items()
        }

    def holdings(self, nodes: Iterable[OwnedNode], slots: Iterable[NodeGroup]) -> dict[str, OwnedCpus]:
        """The registry's where it has the size of all of an owner's nodes, else what the pool reports.

        Those of nobody are under "".
        """
        registered: Counter[tuple[str, bool]] = Counter()
        reported: Counter[tuple[str, bool]] = Counter()
        unsized = set()
        for node, number in Counter(nodes).items():
            registered[self.named(node.owner), node.shared] += number * node.cpus
            if not node.cpus:
                unsized.add(self.named(node.owner))
        for group in slots:
            reported[self.named(group.owner), group.shared] += max(group.cpus, 0)
        from_pool = {name for name, _ in reported} - ({name for name, _ in registered} - unsized)
        holdings = {}
        for name, _ in (*registered, *reported):
            cpus = reported if name in from_pool else registered
            holdings[name] = OwnedCpus(cpus[name, False], cpus[name, True])
        return holdings


def _parent(account: str) -> str:
    """group_juno.reco is a subgroup of group_juno."""
    return re.split(r"[.@]", account.lower())[0]
