"""Builds the tree of experiments, groups, projects and users, and compares usage with shares."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from more_itertools import map_reduce

from gridtally.ledger.site.registry import Registry
from gridtally.scheduling.fairshare.rules.algorithms import ClassicFactor, ShareNode, classic, fair_tree
from gridtally_probe.wire.fairshare_pb2 import FairShareRow

LEVELS = ("experiment", "group", "project", "user")
EVEN_WITHIN = 1.25
"""Usage within this factor of the share counts as neither over- nor under-consuming."""


@dataclass(frozen=True)
class _ProjectNode(ShareNode):
    """Its users get their nodes only when needed, since a large centre has tens of thousands."""

    members: Collection[str] = ()
    used: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def rivals(self) -> list[ShareNode]:
        """Members have equal shares. Other users have none, but their usage counts."""
        return [
            ShareNode((*self.key, login), int(login in self.members), self.used.get(login, 0), is_user=True)
            for login in sorted({*self.members, *self.used})
        ]

    @cached_property
    def users(self) -> int:
        return len({*self.members, *self.used})


def fair_share_rows(
    registry: Registry,
    granted: Mapping[str, float],
    used: Mapping[str, Mapping[str, float]],
    shown: Collection[str] = (),
    most_users: int = 0,
) -> Iterator[FairShareRow]:
    """Yields rows from granted hours by project, and decayed hours by project and user.

    With `shown`, only those projects have rows. Users have none if they are more than `most_users`.
    """
    projects = {
        name: _project(registry, name, granted.get(name, 0), used.get(name, {}))
        for name in {*used, *(name for name, hours in granted.items() if hours)}
    }
    root = ShareNode((), 1, children=_grouped(_grouped(projects.values(), depth=2), depth=1))
    chosen = {node.key: node for name, node in projects.items() if not shown or name in shown}
    with_users = not most_users or sum(node.users for node in chosen.values()) <= most_users

    def opens(node: ShareNode) -> bool:
        return bool(node.children) or (with_users and node.key in chosen)

    factors, ranked = classic(root, opens=opens), fair_tree(root, opens)
    accounts = (node for node in list(root.walk())[1:] if not shown or node.key in chosen)
    for node in (
        own
        for account in accounts
        for own in (account, *(account.rivals if with_users and account.key in chosen else ()))
    ):
        factor = factors[node.key]
        standing, summary = _standing(node, factor)
        yield FairShareRow(
            level=LEVELS[len(node.key) - 1],
            **dict(zip(LEVELS, node.key, strict=False)),
            granted_hours=None if node.is_user else node.shares,
            decayed_hours=node.usage,
            share=factor.share,
            usage=factor.usage,
            effective_usage=factor.effective_usage,
            classic=factor.factor,
            level_fs=ranked.level_fs[node.key],
            rank=ranked.ranks.get(node.key),
            fair_tree=ranked.factor(node.key) if node.is_user else None,
            standing=standing,
            summary=summary,
        )


def _project(registry: Registry, name: str, hours: float, used: Mapping[str, float]) -> ShareNode:
    group, experiment = registry.group_and_experiment(name, "")
    members = name in registry.projects and registry.projects[name].logins
    return _ProjectNode(
        (experiment, group, name), hours, sum(used.values()), members=members or used, used=used
    )


def _grouped(nodes: Iterable[ShareNode], depth: int) -> tuple[ShareNode, ...]:
    """Puts the nodes under their group or experiment, which has the sum of their shares."""
    by_name = sorted(nodes, key=lambda node: [name for name in node.key if name])
    grouped: list[ShareNode] = []
    for key, children in map_reduce(by_name, lambda node: node.key[:depth]).items():
        shares = sum(child.shares or 0 for child in children)
        grouped += [ShareNode(key, shares, children=tuple(children))] if key[-1] else children
    return tuple(grouped)


def _standing(node: ShareNode, factor: ClassicFactor) -> tuple[str, str]:
    if not factor.share:
        cause = "not a member" if node.is_user and not node.shares else "no valid grant"
        return "no share", f"consuming without a share: {cause}" if factor.usage else cause
    ratio = factor.usage / factor.share
    if ratio > EVEN_WITHIN:
        return "over", f"over-consuming: {ratio:,.1f} times its share"
    if ratio < 1 / EVEN_WITHIN:
        return "under", f"under-consuming: {f'{ratio:.0%} of its share' if ratio else 'no recent usage'}"
    return "even", f"in line: {ratio:.0%} of its share"
