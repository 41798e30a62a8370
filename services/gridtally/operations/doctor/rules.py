"""Judges what the checks have seen."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from gridtally.values.amounts import count
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.doctor_pb2 import Finding

Status = Literal["ok", "unchecked", "warning", "fault"]
CLOCK_TOLERANCE_SECONDS = 30
VERSIONS_THAT_HAVE_RUN = {
    "Slurm": ((22, 5), (26, 5)),
    "HTCondor": ((23, 9), (25, 14)),
    "OpenSearch": ((3, 5), (3, 5)),
    "Kafka": ((4, 1), (4, 1)),
}
"""These are the ends of the ranges in docs/design/never-run.md."""


def judged(subject: str, is_fine: object, detail: str, remedy: str, status: Status = "fault") -> Finding:
    """Returns a finding that has the `status` and the `remedy` unless all is fine."""
    if is_fine:
        return Finding(status="ok", subject=subject, detail=detail)
    return Finding(status=status, subject=subject, detail=detail, remedy=remedy)


def guarded(
    subject: str, checks: Iterable[Finding], remedy: str, status: Status = "fault"
) -> Iterator[Finding]:
    """Turns an error that ends some checks into a finding, so that the other checks still run."""
    try:
        yield from checks
    except (GridtallyError, OSError) as error:
        yield judged(subject, False, str(error), remedy, status)
    except Exception as error:  # Its text was not written to be shown, and so it may hold a secret.
        yield judged(subject, False, f"the check failed with {type(error).__name__}", remedy, status)


def clock_finding(whose: str, earliest: float, latest: float, asked: float, answered: float) -> Finding:
    """The other clock was read between our `asked` and `answered`, so a slow answer is no skew."""
    ahead, behind = latest - answered, asked - earliest
    skew = max(ahead, behind)
    is_fine = skew <= CLOCK_TOLERANCE_SECONDS
    verdict = (
        "agrees with ours"
        if is_fine
        else f"is {skew:,.0f} s {'ahead of' if ahead > behind else 'behind'} ours"
    )
    return judged("clock", is_fine, f"the clock of {whose} {verdict}", "Run NTP on both hosts.")


def version_finding(product: str, text: str) -> Finding:
    match = re.search(r"(\d+)\.(\d+)", text)
    first, last = VERSIONS_THAT_HAVE_RUN[product]
    has_run = match and first <= (int(match[1]), int(match[2])) <= last
    remedy = (
        "Gridtally has never run with it. Compare a day's usage with the scheduler's, or change versions."
    )
    return judged(
        f"{product} version", has_run, f"{product} is {text or 'of an unknown version'}", remedy, "warning"
    )


def enforcement_finding(setting: str) -> Finding:
    has_both = {"limits", "safe"} <= set(setting.lower().split(","))
    remedy = (
        "If you use `gridtally enforce`, add limits and safe to it in slurm.conf, or projects can overdraw."
    )
    return judged("Slurm limits", has_both, f"AccountingStorageEnforce is {setting}", remedy, "warning")


class Partition(NamedTuple):
    has_leader: bool
    copies: int
    in_sync: int


def replication_finding(topic: str, partitions: Sequence[Partition], minimum: int, brokers: int) -> Finding:
    """`minimum` is the topic's min.insync.replicas."""
    copies, in_sync = min(part.copies for part in partitions), min(part.in_sync for part in partitions)
    detail = f"{topic} has {count(copies, 'replica')}, {in_sync} in sync and {minimum} needed for a write"
    subject = "Kafka replication"
    if in_sync < minimum or not all(part.has_leader for part in partitions):
        remedy = (
            "Nothing can be written. Start the missing brokers, or lower min.insync.replicas to the replicas."
        )
        return judged(subject, False, detail, remedy)
    if any(part.in_sync < part.copies for part in partitions):
        return judged(subject, False, detail, "Start the missing broker, or let it catch up.", "warning")
    if copies < min(brokers, 3):
        remedy = (
            "Add replicas with kafka-reassign-partitions.sh. `kafka.replicas` applies only to new topics."
        )
        return judged(subject, False, f"{detail}, on {brokers} brokers", remedy, "warning")
    remedy = "Set the topic's min.insync.replicas to 2, or the loss of one broker can lose jobs."
    return judged(subject, copies < 3 or minimum >= 2, detail, remedy, "warning")


def offsets_finding(copies: int, brokers: int) -> Finding:
    """Kafka keeps the workers' positions in a topic of its own. `copies` is 0 if we cannot see that."""
    detail = "__consumer_offsets " + (f"has {count(copies, 'replica')}" if copies else "is not visible")
    remedy = "See that it has 3 replicas, or the loss of one broker can stop every worker."
    is_fine = max(copies, 1) >= min(brokers, 3)
    return judged("Kafka offsets", is_fine, detail, remedy, "warning" if copies else "unchecked")


def settings_finding(
    subject: str, owner: str, actual: Mapping[str, str], needed: Mapping[str, str]
) -> Finding:
    """Each of the `needed` settings keeps a crash or an outage from losing jobs."""
    wrong = [name for name in needed if actual.get(name, needed[name]).lower() != needed[name]]
    faults = ", ".join(f"{name}={actual[name]}" for name in wrong)
    remedy = (
        f"Set {', '.join(f'{name}={needed[name]}' for name in wrong)}, or jobs can be lost or stay unbooked."
    )
    return judged(subject, not wrong, f"{owner}: {faults or 'no setting can lose jobs'}", remedy)
