"""Derives each factor of a job's priority from what Slurm reports."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gridtally.scheduling.fairshare.rules.algorithms import NodeKey, ShareNode, classic, fair_tree
from gridtally.values.amounts import count

MAX_PRIORITY = 2**32 - 1
AGREEMENT = 0.01
"""Two values of a factor agree if they differ by at most this."""


class PriorityConfig(NamedTuple):
    """Holds the settings of slurm.conf that affect priority."""

    scheduler_type: str
    priority_type: str
    flags: tuple[str, ...] = ()
    weights: Mapping[str, float] = {}
    """The keys are age, fair-share, size, partition, QOS, association, and names like `TRES cpu`."""
    half_life_seconds: int = 0
    max_age_seconds: int = 0
    period_seconds: int = 0
    usage_reset: str = "NONE"
    favour_small: bool = False
    dampening: float = 1

    @property
    def multifactor(self) -> bool:
        return "multifactor" in self.priority_type

    @property
    def algorithm(self) -> str:
        if "DEPTH_OBLIVIOUS" in self.flags:
            return "depth-oblivious"
        return "classic" if "NO_FAIR_TREE" in self.flags else "Fair Tree"


class QueuedJob(NamedTuple):
    raw_id: int
    id: str
    state: str
    priority: int
    partitions: tuple[str, ...]
    user: str
    account: str
    qos: str
    accrue_time: int | None
    start_time: int | None
    """For a pending job, this is the start that Slurm expects."""
    nodes: int
    cpus: int
    tres: Mapping[str, str]
    reason: str


class Partition(NamedTuple):
    job_factor: int
    tier: int
    tres: Mapping[str, str]


@dataclass(frozen=True)
class ClusterState:
    """Holds what the factors are measured against. Whatever could not be read is empty."""

    rules: PriorityConfig
    now: int
    nodes: int
    cpus: int
    partitions: Mapping[str, Partition]
    qos_priorities: Mapping[str, int]
    tree: ShareNode
    """A node's key is (account,) or (account, user, partition)."""

    def association(self, job: QueuedJob, partition: str) -> ShareNode | None:
        by_partition = {
            node.key[2]: node for node in self.tree.walk() if node.key[:2] == (job.account, job.user)
        }
        return by_partition.get(partition) or by_partition.get("")


class PriorityTerm(NamedTuple):
    name: str
    factor: float | None
    """The factor and the points come from sprio. The site and nice terms have no factor and no weight."""
    weight: float | None
    points: int
    derived: float | None = None
    """This is the factor as worked out again from the cluster's state, where that is possible."""
    why: str = ""


Derivation = tuple[float | None, str]


def explain_terms(
    terms: list[PriorityTerm], cluster: ClusterState, job: QueuedJob, partition: str
) -> Iterator[PriorityTerm]:
    for term in terms:
        if term.weight == 0:
            yield term._replace(why="this cluster gives it no weight")
            continue
        derived, why = _derive(term.name, cluster, job, partition)
        if derived is not None and term.factor is not None and abs(derived - term.factor) > AGREEMENT:
            why += f"; that gives {derived:.4f} now, not what Slurm last calculated"
        yield term._replace(derived=derived, why=why)


def _derive(name: str, cluster: ClusterState, job: QueuedJob, partition: str) -> Derivation:
    flags = cluster.rules.flags
    match name.split():
        case ["age"]:
            return _age(cluster, job)
        case ["fair-share"]:
            return _fair_share(cluster, job, partition)
        case ["size"]:
            return _size(cluster, job)
        case ["partition"]:
            factors = {name: settings.job_factor for name, settings in cluster.partitions.items()}
            return _normalised(factors, partition, "PriorityJobFactor", plain="NO_NORMAL_PART" in flags)
        case ["QOS"]:
            return _normalised(cluster.qos_priorities, job.qos, "priority", plain="NO_NORMAL_QOS" in flags)
        case ["association"]:
            over = "" if "NO_NORMAL_ASSOC" in flags else ", over the highest"
            return None, f"the priority of {job.user} in {job.account}{over}"
        case ["TRES", resource]:
            total = partition in cluster.partitions and cluster.partitions[partition].tres.get(resource)
            over = f" of the partition's {total}" if total and "NO_NORMAL_TRES" not in flags else ""
            return None, f"asks for {job.tres.get(resource, 0)}{over}"
        case ["site"]:
            return None, "set by an administrator or a site plugin"
    return None, "set with --nice, and subtracted"


def age_factor(rules: PriorityConfig, waited: int) -> float:
    return min(waited / rules.max_age_seconds, 1) if rules.max_age_seconds else 1


def waited_seconds(cluster: ClusterState, job: QueuedJob) -> int:
    return max(cluster.now - (job.accrue_time or cluster.now), 0)


def _age(cluster: ClusterState, job: QueuedJob) -> Derivation:
    if job.accrue_time is None:
        return 0, "it has not begun to age: it is new, or a limit on accruing jobs is reached"
    waited, most = waited_seconds(cluster, job), cluster.rules.max_age_seconds
    why = f"has waited {duration_text(waited)}; full after {duration_text(most)}"
    return age_factor(cluster.rules, waited), why


def fair_share_factor(rules: PriorityConfig, tree: ShareNode, user: NodeKey) -> float:
    if rules.algorithm == "classic":
        return classic(tree, rules.dampening)[user].factor
    return fair_tree(tree).factor(user)


def _fair_share(cluster: ClusterState, job: QueuedJob, partition: str) -> Derivation:
    rules, node, who = cluster.rules, cluster.association(job, partition), f"{job.user} in {job.account}"
    if not node or rules.algorithm == "depth-oblivious":
        return None, f"the recent usage of {who}, against their share"
    if rules.algorithm == "classic":
        share = classic(cluster.tree, rules.dampening)[node.key]
        if not share.share:
            return 0, f"{who} has no share"
        damped = f" / dampening {rules.dampening:g}" if rules.dampening != 1 else ""
        return (
            share.factor,
            f"{who}: 2^-(effective usage {share.effective_usage:.4g} / share {share.share:.4g}{damped})",
        )
    ranked = fair_tree(cluster.tree)
    why = f"{who} has rank {ranked.ranks[node.key]:,} of {len(ranked.ranks):,}, where higher is better"
    path = [above for above in cluster.tree.walk() if any(below is node for below in above.walk())]
    if over := [ancestor for ancestor in path if ranked.level_fs.get(ancestor.key, 1) < 1]:
        level, name = ranked.level_fs[over[0].key], job.user if over[0] is node else over[0].key[0]
        why += f"; {name} " + (f"used {1 / level:,.2f} times its share" if level else "has no share")
    return ranked.factor(node.key), why


def _size(cluster: ClusterState, job: QueuedJob) -> Derivation:
    rules = cluster.rules
    favoured = f"{'small' if rules.favour_small else 'large'} jobs are favoured"
    if "SMALL_RELATIVE_TO_TIME" in rules.flags:
        return None, f"its CPUs over its time limit, against the machine; {favoured}"
    if not cluster.nodes or not cluster.cpus:
        return None, f"its part of the machine; {favoured}"
    part = min((job.nodes / cluster.nodes + job.cpus / cluster.cpus) / 2, 1)
    mean = f"the mean of {job.nodes:,}/{cluster.nodes:,} nodes and {job.cpus:,}/{cluster.cpus:,} CPUs"
    return (1 - part, f"1 less {mean}") if rules.favour_small else (part, mean)


def _normalised(values: Mapping[str, int], name: str, what: str, *, plain: bool) -> Derivation:
    if name not in values:
        return None, f"the {what} of {name}"
    value, highest = values[name], max(values.values())
    if plain:
        return value, f"{name} has {what} {value:,}"
    return value / highest if highest else 0, f"{name} has {what} {value:,}; the highest is {highest:,}"


def duration_text(seconds: float) -> str:
    for size, unit in ((86_400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            amount = round(seconds / size, 1)
            return count(int(amount), unit) if amount.is_integer() else f"{amount:,} {unit}s"
    return count(int(seconds), "second")
