"""Works out a job's share of its nodes' power. A meter measures a whole node, whoever shares it."""

from typing import NamedTuple

from gridtally.ledger.pricing.billed_resources import reported_hardware
from gridtally.ledger.pricing.tariff import Tariff
from gridtally.ledger.site.registry import Hardware
from gridtally.ledger.site.site_file import Rule
from gridtally_probe.wire.usage_pb2 import Attempt


class Power(NamedTuple):
    node_share: float
    """This is 0 if the size of the nodes is unknown."""
    watts_per_cpu: float
    """This is the job's share of the stated power, for each of its CPUs. It is 0 if no power is stated."""


def node_of(tariff: Tariff, rule: Rule, attempt: Attempt) -> Hardware | None:
    """Returns the host's registered hardware, the rule's or the reported one. One with `watts` goes first."""
    candidates = (
        tariff.machines.first_hardware(attempt),
        tariff.site.hardware.get(rule.hardware or ""),
        reported_hardware(attempt),
    )
    return min(filter(None, candidates), key=lambda hardware: not hardware.watts, default=None)


def power_of(tariff: Tariff, rule: Rule, attempt: Attempt) -> Power:
    if not (node := node_of(tariff, rule, attempt)):
        return Power(float(attempt.exclusive), 0)
    share, size = _node_share(node, attempt), attempt.allocated
    watts = share * float(node.watts or 0) * (size.nodes or 1)
    return Power(share, watts / size.cpus if size.cpus else 0)


def _node_share(node: Hardware, attempt: Attempt) -> float:
    """The GPUs' part of the power goes by GPUs and the rest by CPUs, so shares never add up to over 1."""
    if attempt.exclusive:
        return 1
    size, nodes = attempt.allocated, attempt.allocated.nodes or 1
    of_cpus = min(1, size.cpus / (nodes * node.cores * node.cpus_per_core))
    if not node.gpus:
        return of_cpus
    gpu_part = float(node.gpus * node.gpu_watts / node.watts) if node.gpu_watts and node.watts else 0.5
    return of_cpus + gpu_part * (min(1, size.gpus / (nodes * node.gpus)) - of_cpus)
