"""Slurm's two fair-share algorithms, classic and Fair Tree, over any tree of shares and usage."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

NodeKey = tuple[str, ...]
_UNNAMED: NodeKey = ("(unnamed)", "")
"""This stands for each user whose own rank is not wanted."""


@dataclass(frozen=True)
class ShareNode:
    key: NodeKey
    """The key is unique in the tree."""
    shares: float | None
    """None stands for Slurm's `Fairshare=parent`."""
    own_usage: float = 0
    """An account has usage of its own if users who ran jobs were removed from it."""
    children: tuple["ShareNode", ...] = ()
    is_user: bool = False

    @cached_property
    def usage(self) -> float:
        return self.own_usage + sum(child.usage for child in self.children)

    @cached_property
    def rivals(self) -> list["ShareNode"]:
        """Returns the nodes that divide this one's shares. Children of a `parent` account move up a level."""
        return [
            rival
            for child in self.children
            for rival in (child.rivals if child.shares is None and not child.is_user else [child])
        ]

    @property
    def users(self) -> int:
        return self.is_user + sum(child.users for child in self.children)

    def walk(self) -> Iterator["ShareNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


Opens = Callable[[ShareNode], bool]
"""This says whether the figures below an account are wanted. Leaving some out changes none of the others."""


class ClassicFactor(NamedTuple):
    share: float
    """The share and both usages are fractions of the whole tree."""
    usage: float
    effective_usage: float
    factor: float


class FairTree(NamedTuple):
    level_fs: dict[NodeKey, float]
    ranks: dict[NodeKey, int]
    """Users are ranked from 1 upwards, and a higher rank is better."""
    users: int

    def factor(self, user: NodeKey) -> float:
        return self.ranks[user] / self.users


def decayed(usage: float, age: float, half_life: float) -> float:
    """Returns what is left of usage at this age. A half-life of 0 turns decay off."""
    return usage * math.exp2(-age / half_life) if half_life else usage


def classic(root: ShareNode, dampening: float = 1, opens: Opens = bool) -> dict[NodeKey, ClassicFactor]:
    """Returns the classic factor of every node except the root and `parent` accounts."""
    factors = {}

    def descend(parent: ShareNode, above: ClassicFactor) -> None:
        for node, part in _parts(parent):
            usage = node.usage / root.usage if root.usage else 0
            if node.shares is None:
                share, effective = above.share, above.effective_usage
            else:
                share = above.share * (part or 0)
                pull = 1 if part is None else part
                effective = usage if parent is root else usage + (above.effective_usage - usage) * pull
            factor = math.exp2(-effective / share / dampening) if share else 0
            factors[node.key] = ClassicFactor(share, usage, effective, factor)
            if opens(node):
                descend(node, factors[node.key])

    descend(root, ClassicFactor(1, 1, 1, 0))
    return factors


def fair_tree(root: ShareNode, opens: Opens = bool) -> FairTree:
    level_fs: dict[NodeKey, float] = {}

    def tiers(parents: Sequence[ShareNode]) -> list[list[NodeKey]]:
        """Returns the users under these tied accounts in tiers of equal rank, with the best tier first."""
        pooled = []
        for parent in parents:
            for node, part in _parts(parent):
                level_fs[node.key] = _level_fs(node, part, parent)
                pooled.append(node)
        pooled.sort(key=lambda node: -level_fs[node.key])
        ranked: list[list[NodeKey]] = []
        for _, group in groupby(pooled, lambda node: level_fs[node.key]):
            tied = list(group)
            if not any(node.is_user or opens(node) for node in tied):
                ranked.append([_UNNAMED] * sum(node.users for node in tied))
                continue
            best, *rest = tiers([node for node in tied if not node.is_user]) or [[]]
            ranked += [[*(node.key for node in tied if node.is_user), *best], *rest]
        return [tier for tier in ranked if tier]

    ranks: dict[NodeKey, int] = {}
    users = 0
    for tier in reversed(tiers([root])):
        users += len(tier)
        ranks.update(dict.fromkeys(tier, users))
    ranks.pop(_UNNAMED, None)
    return FairTree(level_fs, ranks, users)


def _parts(parent: ShareNode) -> Iterator[tuple[ShareNode, float | None]]:
    """Yields each rival with its fraction of the rivals' shares, or None if they have no shares at all."""
    total = sum(node.shares or 0 for node in parent.rivals)
    return ((node, (node.shares or 0) / total if total else None) for node in parent.rivals)


def _level_fs(node: ShareNode, part: float | None, parent: ShareNode) -> float:
    if node.shares is not None and not part:
        return 0
    if not part or not node.usage:
        return math.inf
    # The value is rounded, so that the order of a sum cannot break a tie.
    return float(f"{part * parent.usage / node.usage:.12g}")
