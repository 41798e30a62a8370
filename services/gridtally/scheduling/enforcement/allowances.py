"""Converts the hours that a project has left into the CPU and GPU time that a scheduler can count.

Where a resource has several prices, the lowest is taken, so that a job which fits is not kept waiting.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Literal, NamedTuple

from gridtally.ledger.pricing.tariff import matches
from gridtally_probe.wire.enforcement_pb2 import SubmitRule

Resource = Literal["cpus", "gpus", "nodes"]
Left = Mapping[str, int]
"""This gives the millis left in each category. A category that is not listed has no limit."""


class JobKind(NamedTuple):
    """This is one kind of job that a scheduler can run."""

    partition: str
    """HTCondor has no partitions, and no QOS either."""
    cpus_per_core: int = 1
    gpu_type: str | None = None
    """This is None for a job without GPUs, and empty for GPUs that have no type."""


class Price(NamedTuple):
    """A job pays at least this much in one category, for each CPU, GPU and node, and for anything else."""

    cpus: float
    gpus: float
    nodes: float
    other: float


class Charge(NamedTuple):
    """This is one way in which a kind of job may be charged."""

    kind: JobKind
    prices: Mapping[str, Price]

    def is_stopped(self, left: Left) -> bool:
        return any(left.get(category, 1) <= 0 for category in self.prices)


def possible_charges(
    rules: Sequence[SubmitRule], factors: Sequence[SubmitRule], account: str, kinds: Iterable[JobKind]
) -> Iterator[Charge]:
    """Yields how the account's jobs may be charged. Free jobs are left out, so they lift no limit."""
    for kind in kinds:
        certain = [factor for factor in factors if _may_match(factor, account, kind) and _is_certain(factor)]
        for rule in (rule for rule in rules if _may_match(rule, account, kind)):
            prices = {category: _price(rule, category, kind, certain) for category in rule.categories}
            if paid := {category: price for category, price in prices.items() if any(price)}:
                yield Charge(kind, paid)
            if _is_certain(rule):
                break


def _may_match(rule: SubmitRule, account: str, kind: JobKind) -> bool:
    return (
        matches(rule.accounts, account)
        and matches(rule.partitions, kind.partition)
        and (bool(kind.partition) or matches(rule.qos, ""))
        and (matches(rule.gpu_types, kind.gpu_type) if kind.gpu_type else not rule.gpu_types)
    )


def _is_certain(rule: SubmitRule) -> bool:
    return not rule.qos and not rule.depends_on_job


def _price(rule: SubmitRule, category: str, kind: JobKind, factors: Sequence[SubmitRule]) -> Price:
    times = prod(factor.times for factor in factors if category in (factor.categories or [category]))
    weights = {
        weight.resource: times * weight.weight for weight in rule.weights if weight.category == category
    }
    per_cpu = weights.pop("cpus", 0) or weights.pop("cores", 0) / kind.cpus_per_core
    per_gpu = weights.get("gpus", 0) + weights.get(f"gpus:{kind.gpu_type}".lower(), 0)
    per_node = weights.pop("nodes", 0)
    other = sum(weight for resource, weight in weights.items() if not resource.startswith("gpus"))
    return Price(per_cpu, 0 if kind.gpu_type is None else per_gpu, per_node, other)


def allowance(charges: Sequence[Charge], resource: Resource, left: Left) -> float | None:
    """Returns the hours of a resource that jobs may still take, or None if some may take it without limit."""
    by_category: dict[str, float] = {}
    for kind, prices in charges:
        if resource == "gpus" and kind.gpu_type is None:
            continue
        bounds = [
            (max(left[category], 0) / 3_600_000 / getattr(price, resource), category)
            for category, price in prices.items()
            if category in left and getattr(price, resource)
        ]
        if not bounds:
            by_category[""] = float("inf")
        else:
            hours, category = min(bounds)
            by_category[category] = max(by_category.get(category, 0), hours)
    if charges and resource == "cpus" and all(charge.is_stopped(left) for charge in charges):
        return 0
    return sum(by_category.values()) if by_category and "" not in by_category else None


def unstopped(charges: Sequence[Charge], left: Left) -> list[Charge]:
    """Returns the charges whose hours are gone, but whose jobs the allowances would still let start."""
    if allowance(charges, "cpus", left) == 0:
        return []
    no_gpus = allowance(charges, "gpus", left) == 0
    return [
        charge
        for charge in charges
        if charge.is_stopped(left) and not (no_gpus and charge.kind.gpu_type is not None)
    ]


def cpu_work(charges: Sequence[Charge]) -> list[Charge]:
    """Returns the charges of the jobs that pay in no category of GPU hours."""
    for_gpus = {name for charge in charges for name, price in charge.prices.items() if price.gpus}
    return [charge for charge in charges if for_gpus.isdisjoint(charge.prices)]
