"""Reports on a job's priority in one partition, and on how it will grow as past usage decays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gridtally.scheduling.fairshare.rules.algorithms import NodeKey, ShareNode, decayed
from gridtally.scheduling.priority.rules.factors import (
    AGREEMENT,
    MAX_PRIORITY,
    ClusterState,
    PriorityConfig,
    PriorityTerm,
    QueuedJob,
    age_factor,
    duration_text,
    explain_terms,
    fair_share_factor,
    waited_seconds,
)

DAY = 86_400


class Outlook(NamedTuple):
    after_seconds: int
    age: float
    fair_share: float
    priority: int
    priority_if_account_rests: int


def recovery(
    cluster: ClusterState, job: QueuedJob, partition: str, terms: Sequence[PriorityTerm]
) -> tuple[list[Outlook], str]:
    """Returns the job's future priorities, and a sentence on what they assume.

    Only this user's or account's usage decays, since no factor would move if all usage decayed alike.
    """
    rules, by_name = cluster.rules, {term.name: term for term in terms}
    age, share = by_name["age"], by_name["fair-share"]
    user = cluster.association(job, partition)
    frozen = _why_frozen(cluster, share)
    times = {DAY, 3 * DAY, 7 * DAY}
    if not frozen:
        times |= {rules.half_life_seconds * half_lives for half_lives in (1, 2, 4)}
    waited = waited_seconds(cluster, job)
    if age.weight and (full := rules.max_age_seconds - waited) > 0:
        times = {full, *(seconds for seconds in times if duration_text(seconds) != duration_text(full))}
    steady = sum(term.points for term in terms if term not in (age, share))

    def share_after(seconds: int, resting: NodeKey) -> float:
        if frozen or not user:
            return share.factor or 0
        left = decayed(1, seconds, rules.half_life_seconds)
        return fair_share_factor(rules, _with_decayed_usage(cluster.tree, resting, left), user.key)

    def priority(aged: float, factor: float) -> int:
        return min(
            max(int(steady + aged * (age.weight or 0) + factor * (share.weight or 0)), 1), MAX_PRIORITY
        )

    outlooks = []
    for seconds in sorted(times):
        aged = age_factor(rules, waited + seconds)
        alone, together = (share_after(seconds, key) for key in ((job.account, job.user), (job.account,)))
        outlooks.append(Outlook(seconds, aged, alone, priority(aged, alone), priority(aged, together)))
    ageing = ("" if job.accrue_time else "Its age is counted from now. ") + "The jobs ahead age too."
    if frozen:
        return outlooks, f"Only age is projected, as {frozen}. {ageing}"
    reset = "" if rules.usage_reset == "NONE" else f" Slurm's {rules.usage_reset} reset of usage is left out."
    return outlooks, (
        f"Assumed: {job.user} (in the last column, all of {job.account}) runs nothing more in this account, "
        f"so that usage halves every {duration_text(rules.half_life_seconds)}, while everybody else's "
        f"stays as it is. {ageing}{reset}"
    )


def _why_frozen(cluster: ClusterState, share: PriorityTerm) -> str:
    if not share.weight:
        return "fair-share has no weight here"
    if not cluster.rules.half_life_seconds:
        return f"usage does not decay here (it is reset: {cluster.rules.usage_reset})"
    if cluster.rules.algorithm == "depth-oblivious":
        return "Gridtally does not compute depth-oblivious factors"
    if share.derived is None or abs(share.derived - (share.factor or 0)) > AGREEMENT:
        return (
            "what sshare shows does not give Slurm's fair-share factor: it may hide others' usage, "
            "or Slurm has not calculated since a change"
        )
    return ""


def _with_decayed_usage(node: ShareNode, resting: NodeKey, left: float) -> ShareNode:
    """Returns the tree in which the resting account or user keeps only the fraction `left` of its usage."""
    usage = node.own_usage * left if node.key[: len(resting)] == resting else node.own_usage
    if node.is_user and usage == node.own_usage:
        return node
    children = tuple(_with_decayed_usage(child, resting, left) for child in node.children)
    return replace(node, own_usage=usage, children=children)


REASONS = {
    "None": "the scheduler has not looked at it yet",
    "Priority": "jobs of higher priority are waiting",
    "Resources": "it waits for resources to come free",
    "JobHeldUser": "its owner holds it, and `scontrol release` frees it",
    "JobHeldAdmin": "an administrator holds it, and only one can release it",
    "DependencyNeverSatisfied": "the job that it depends on did not end as required, so it will never start",
    "Dependency": "it waits for another job",
    "BeginTime": "its start time has not come",
    "PartitionDown": "its partition is down",
    "Partition": "it does not fit its partition's limits or state",
    "ReqNodeNotAvail": "a node that it needs is down, drained or reserved",
    "Reservation": "its reservation has not begun",
    "Licenses": "it waits for a licence",
    "JobArrayTaskLimit": "its array runs as many tasks as it may",
    "Assoc": "a limit of its account or user holds it back, whatever its priority",
    "QOS": "a limit of its QOS holds it back, whatever its priority",
}
"""A pending reason is explained by the first key that it starts with."""


class PartitionQueue(NamedTuple):
    priorities: Mapping[int, int]
    """This maps the raw id of each eligible job to its priority."""
    terms: list[PriorityTerm]
    """These are the terms of the job being explained. The list is empty if sprio does not show it."""


class PriorityReport(NamedTuple):
    job: QueuedJob
    partition: str
    priority: int
    note: str = ""
    place: int | None = None
    queued: int | None = None
    terms: tuple[PriorityTerm, ...] = ()
    outlooks: tuple[Outlook, ...] = ()
    assumption: str = ""


def reason_words(reason: str) -> str:
    return next((words for start, words in REASONS.items() if reason.startswith(start)), "")


def without_queue(job: QueuedJob) -> PriorityReport | None:
    """Returns the report on a job that is held or not pending, or None if the job competes in a queue."""
    if job.state != "PENDING":
        note = f"It is {job.state.lower().replace('_', ' ')}, so priority no longer matters to it."
    elif not job.priority:
        note = "It is held: its priority is 0, and it cannot start until it is released."
    else:
        return None
    return PriorityReport(job, ",".join(job.partitions), job.priority, note)


def in_queue(
    rules: PriorityConfig, cluster: ClusterState | None, job: QueuedJob, partition: str, queue: PartitionQueue
) -> PriorityReport:
    """Returns the report on a pending job. `cluster` is None unless Slurm uses multifactor priority."""
    priority = queue.priorities.get(job.raw_id, job.priority)
    if job.raw_id not in queue.priorities:
        note = "It is not eligible yet, so it has no place in the queue and Slurm shows no factors."
        return PriorityReport(job, partition, priority, note)
    ahead = sum((other, -raw_id) > (priority, -job.raw_id) for raw_id, other in queue.priorities.items())
    report = PriorityReport(job, partition, priority, place=ahead + 1, queued=len(queue.priorities))
    if not cluster:
        note = f"With {rules.priority_type}, jobs start in the order of submission: there are no factors."
        return report._replace(note=note)
    if priority > 1 and not any(term.points or term.factor for term in queue.terms):
        return report._replace(
            note="An administrator set its priority: it has no factors, and will not change."
        )
    terms = tuple(explain_terms(queue.terms, cluster, job, partition))
    outlooks, assumption = recovery(cluster, job, partition, terms)
    notes = []
    if (chosen := cluster.partitions.get(partition)) and (
        higher := sorted(name for name, other in cluster.partitions.items() if other.tier > chosen.tier)
    ):
        notes.append(f"On shared nodes, jobs of {', '.join(higher)} go first, by their PriorityTier.")
    if "INCR_ONLY" in rules.flags and job.priority > priority:
        notes.append("With INCR_ONLY, Slurm keeps an earlier priority that was higher than this sum.")
    return report._replace(note=" ".join(notes), terms=terms, outlooks=tuple(outlooks), assumption=assumption)
