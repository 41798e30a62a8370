"""What a store indexes and sums of a run. A message's fields are slow to read, so each is read once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from gridtally.ledger.scope import standing_of
from gridtally.ledger.totals.daily import DailyTotalKey, Sums, added
from gridtally.ledger.totals.job_profiles import profile_of
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, UsageRecord

HEADING = ("job_id", "site", "cluster", "project", "user", "standing", "first_day", "last_day", "end_time")

Key = TypeVar("Key", bound=Hashable)
Fields = tuple[str | int, ...]
Amounts = Sequence[int]


class IndexRow(NamedTuple):
    """Its parts are plain tuples, which are several times quicker to make than named ones."""

    heading: Fields
    """As HEADING."""
    lines: list[tuple[Fields, Amounts]]
    """As Line and Sums."""
    profile: tuple[Fields, Amounts] | None
    """The last day, site, cluster and Profile; and ProfileSums. Only of a finished run that is charged."""


def index_row_of(run: Run) -> IndexRow:
    record, price = run.record, run.price
    project, site, cluster, user = price.project, record.site, record.cluster, record.user
    partition, kind, last_day, attempts = record.partition, price.kind, price.last_day, record.attempts[:]
    heading = (
        record.job_id,
        site,
        cluster,
        project,
        user,
        standing_of(run),
        price.first_day,
        last_day,
        attempts[-1].end_time,
    )
    lines: list[tuple[Fields, Amounts]] = []
    for part in price.slices[:]:
        line = (
            project,
            part.day,
            site,
            cluster,
            user,
            part.category,
            partition,
            kind,
            part.owner,
            part.secondary,
        )
        sums = (part.runs, part.cpu_seconds, part.gpu_seconds, part.charged_millis, part.refunded_millis)
        lines.append((line, sums))
    profile = None
    if lines and record.finished:
        classes, amounts = profile_of(record, attempts)
        profile = ((last_day, site, cluster, *classes), amounts)
    return tuple.__new__(IndexRow, (heading, lines, profile))


def raw_id_of(record: UsageRecord) -> str | None:
    """The JobIDRaw of an array task or a heterogeneous part. Some reports know the job by it alone."""
    differs = record.scheduler == SCHEDULER_SLURM and record.local_id != record.job_id
    return record.local_id if differs else None


def summed(parts: Iterable[tuple[Key, Amounts]]) -> dict[Key, Amounts]:
    groups: defaultdict[Key, list[Amounts]] = defaultdict(list)
    for key, amounts in parts:
        groups[key].append(amounts)
    return {
        key: group[0] if len(group) == 1 else tuple(map(sum, zip(*group, strict=True)))
        for key, group in groups.items()
    }


def add_run(totals: dict[DailyTotalKey, Sums], run: Run) -> None:
    for fields, amounts in index_row_of(run).lines:
        line = DailyTotalKey._make(fields)
        totals[line] = added(totals.get(line, Sums()), amounts)
