"""Works out what a rule charges, for each second, for the resources that were allocated to a job."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from gridtally.ledger.site.registry import Hardware
from gridtally.ledger.site.site_file import Factor, Rule
from gridtally.values.amounts import count
from gridtally_probe.wire.usage_pb2 import Attempt


class UnpricedError(Exception):
    """The policy gives this job no price, so it is set aside."""


class Term(NamedTuple):
    resource: str
    amount: Fraction
    weight: Decimal
    speed: Fraction

    @property
    def rate(self) -> Fraction:
        return self.amount * Fraction(self.weight) * self.speed


@dataclass(frozen=True)
class Billing:
    terms: Mapping[str, tuple[Term, ...]]
    """Each category has one term for each resource that the rule weighs."""
    rates: Mapping[str, Fraction]
    """The job is charged this many units a second in each of these categories."""
    notes: tuple[str, ...]
    """These sentences explain why the billed amounts differ from the allocated ones."""


def reported_hardware(attempt: Attempt) -> Hardware | None:
    shape = attempt.node_shape
    if not (0 < shape.cores <= 10**6 and 0 <= shape.cpus_per_core <= 10**6 and 0 <= shape.gpus <= 10**6):
        return None
    memory = Decimal(min(shape.memory_mib, 2**40)) / 1024 if shape.memory_mib > 0 else None
    return Hardware(
        cores=shape.cores, cpus_per_core=shape.cpus_per_core or 1, gpus=shape.gpus, memory_gib=memory
    )


def bill(
    rule: Rule, factors: Sequence[Factor], hardware: Hardware | None, attempt: Attempt, speed: Fraction
) -> Billing:
    amounts, notes = _billed_amounts(rule, hardware, attempt)
    speeds = {"cores": speed, "cpus": speed}
    terms, rates = {}, {}
    for category, weights in rule.charge.items():
        terms[category] = tuple(
            Term(name, amounts.get(name, Fraction(0)), weight, speeds.get(name, Fraction(1)))
            for name, weight in weights.items()
        )
        rivals, added = split_terms(rule, terms[category])
        rate = max((term.rate for term in rivals), default=Fraction(0)) + sum(term.rate for term in added)
        rates[category] = Fraction(math.floor(rate)) if rule.round_down else rate
    # A job without GPUs is no run of the GPU category, but a free job is still a run of the first.
    charged = {category: rate for category, rate in rates.items() if rate} or {next(iter(rates)): Fraction(0)}
    for category in charged:
        charged[category] *= math.prod(Fraction(factor.times) for factor in factors_of(category, factors))
    return Billing(terms, charged, tuple(notes))


def split_terms(rule: Rule, terms: Sequence[Term]) -> tuple[list[Term], list[Term]]:
    """Returns the terms of which only the largest counts, and those that are added to it."""
    added = [
        term
        for term in terms
        if rule.combine == "sum" or (rule.combine == "max_plus_gpus" and term.resource.startswith("gpus"))
    ]
    return [term for term in terms if term not in added], added


def factors_of(category: str, factors: Sequence[Factor]) -> list[Factor]:
    return [factor for factor in factors if not factor.categories or category in factor.categories]


def _billed_amounts(
    rule: Rule, node: Hardware | None, attempt: Attempt
) -> tuple[dict[str, Fraction], list[str]]:
    size = attempt.allocated
    nodes, cpus, gpus, memory = size.nodes or 1, size.cpus, size.gpus, Fraction(size.memory_mib, 1024)
    cause = _whole_node_cause(rule, attempt, nodes)
    if node is None and (rule.gpus_follow_cores or (cause and not attempt.exclusive)):
        raise UnpricedError(f"rule {rule.name} needs the size of a node: give it `hardware`")
    cores = cpus
    notes = []
    if node:
        cores = _rounded_up(cpus, node.cpus_per_core)
        if cores != cpus:
            notes.append(
                f"{count(cpus, 'CPU')} at {node.cpus_per_core} a core make {count(cores, 'physical core')}"
            )
        if cause:
            cores, gpus = max(cores, nodes * node.cores), max(gpus, nodes * node.gpus)
            cpus = max(cpus, cores * node.cpus_per_core)
            memory = max(memory, nodes * Fraction(node.memory_gib or 0))
            shape = count(node.cores, "core") + (f" and {count(node.gpus, 'GPU')}" if node.gpus else "")
            notes.append(f"{cause} pays for whole nodes: {nodes} x {shape}")
        elif rule.gpus_follow_cores and (raised := _gpus_for_cores(node, attempt, cores, nodes)) > gpus:
            notes.append(
                f"{cores} of {nodes * node.cores} cores reserve the same share of {nodes * node.gpus} GPUs, "
                f"rounded up: {raised}, not {gpus}"
            )
            gpus = raised
    typed = dict(size.gpus_by_type)
    if len(typed) == 1 and sum(typed.values()) == size.gpus:
        typed = dict.fromkeys(typed, gpus)
    whole = {"cores": cores, "cpus": cpus, "gpus": gpus, "nodes": nodes}
    whole |= {f"gpus:{name}": max(number, 0) for name, number in typed.items()}
    amounts = {name: Fraction(number) for name, number in whole.items()}
    return amounts | {"memory_gib": memory, "disk_gib": Fraction(size.disk_mib, 1024)}, notes


def _whole_node_cause(rule: Rule, attempt: Attempt, nodes: int) -> str | None:
    if attempt.exclusive and rule.whole_nodes != "never":
        return "an exclusive job"
    if rule.whole_nodes == "always":
        return "every job under this rule"
    if rule.whole_nodes == "multi_node" and nodes > 1:
        return "a job on several nodes"
    return None


def _gpus_for_cores(node: Hardware, attempt: Attempt, cores: int, nodes: int) -> int:
    if len(attempt.node_shares) != nodes or nodes == 1:
        return min(_rounded_up(cores * node.gpus, node.cores), nodes * node.gpus)
    by_node = (
        max(share.gpus, _rounded_up(_rounded_up(share.cpus, node.cpus_per_core) * node.gpus, node.cores))
        for share in attempt.node_shares
    )
    return sum(min(gpus, node.gpus) for gpus in by_node)


def _rounded_up(amount: int, per: int) -> int:
    return -(-amount // per)
