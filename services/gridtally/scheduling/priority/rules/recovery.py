"""Projects how a pending job's priority will grow, as it ages and as past usage decays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gridtally.scheduling.fairshare.rules.algorithms import NodeKey, ShareNode, decayed
from gridtally.scheduling.priority.rules.factors import (
    AGREEMENT,
    MAX_PRIORITY,
    ClusterState,
    PriorityTerm,
    QueuedJob,
    age_factor,
    duration_text,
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
