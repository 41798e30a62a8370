"""Builds the tree of experiments, groups, projects and users, and compares usage with shares."""

from collections.abc import Iterable, Iterator, Mapping

from more_itertools import map_reduce

from gridtally.ledger.site.registry import Project, Registry
from gridtally.scheduling.fairshare.rules.algorithms import ClassicFactor, ShareNode, classic, fair_tree
from gridtally_probe.wire.fairshare_pb2 import FairShareRow

LEVELS = ("experiment", "group", "project", "user")
EVEN_WITHIN = 1.25
"""Usage within this factor of the share counts as neither over- nor under-consuming."""


def fair_share_rows(
    registry: Registry, granted: Mapping[str, float], used: Mapping[str, Mapping[str, float]]
) -> Iterator[FairShareRow]:
    """Yields a row for each node, from granted hours by project and decayed hours by project and user."""
    projects = [
        _project(registry, name, granted.get(name, 0), used.get(name, {}))
        for name in {*used, *(name for name, hours in granted.items() if hours)}
    ]
    root = ShareNode((), 1, children=_grouped(_grouped(projects, depth=2), depth=1))
    factors, ranked = classic(root), fair_tree(root)
    for node in list(root.walk())[1:]:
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
    """Returns a project's node. Members have equal shares; other users have none, but their usage counts."""
    group, experiment = registry.group_and_experiment(name, "")
    members = (registry.projects.get(name) or Project()).logins or set(used)
    key = (experiment, group, name)
    users = tuple(
        ShareNode((*key, login), int(login in members), used.get(login, 0), is_user=True)
        for login in sorted({*members, *used})
    )
    return ShareNode(key, hours, children=users)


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
