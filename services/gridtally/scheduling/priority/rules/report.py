"""Puts together the report on a job's priority in one partition."""

from collections.abc import Mapping
from typing import NamedTuple

from gridtally.scheduling.priority.rules.factors import (
    ClusterState,
    PriorityConfig,
    PriorityTerm,
    QueuedJob,
    explain_terms,
)
from gridtally.scheduling.priority.rules.recovery import Outlook, recovery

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
