"""Lists the days on which each storage reading holds, and the gaps between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from more_itertools import map_reduce

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import scope_of, take_page
from gridtally.ledger.scope import NOT_A_JOB, Scope
from gridtally.ledger.storage.handover import days_read
from gridtally.ledger.storage.readings import month_of, stretches
from gridtally.ledger.store import all_runs
from gridtally.ledger.visibility import narrow_totals
from gridtally.values.days import FIRST_DAY, day_of, day_text
from gridtally_probe.storage.records import CLUSTER
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse, StorageStretch
from gridtally_probe.wire.usage_pb2 import StorageReading


def storage_stretches(books: Books, scope: Scope, *, only_gaps: bool) -> Iterator[StorageStretch]:
    """Yields the stretches within the scope's days, up to today. A gap may have begun long before them."""
    policy = books.policy()
    history = replace(scope, clusters=(CLUSTER,), first_day=FIRST_DAY, standing=(NOT_A_JOB, "set aside"))
    series: dict[tuple[str, str, str], tuple[str, list[StorageReading]]] = {}
    probed = defaultdict[tuple[str, str, str], set[int]](set)
    for run in all_runs(books.store, history):
        record, first_day = run.record, month_of(run.record).start
        key = (record.site, record.account, record.partition)
        _, readings = series.setdefault(key, (run.price.project, []))
        probed[key] |= days_read(run, by_probe=True)
        # A month also has copies of the last readings before it.
        readings += [
            StorageReading(day=reading.day, size_bytes=reading.size_bytes, read_as=reading.read_as)
            for reading in record.readings
            if reading.day >= first_day
        ]
    beginnings = map_reduce(
        ((key, project, readings) for key, (project, readings) in series.items() if readings),
        lambda item: (item[0][0], item[1], item[0][2]),
        lambda item: (min(reading.day for reading in item[2]), item[0][1]),
        sorted,
    )
    for (site, account, filesystem), (project, readings) in sorted(series.items()):
        last_day = min(scope.last_day, day_of(books.now(), policy.zone(site)))
        readings.sort(key=lambda reading: reading.day)
        for days, reading in stretches(readings, range(scope.first_day, last_day + 1)):
            if not (only_gaps and reading):
                successors = (
                    f"if {name} is the same data, give {account} a reading of 0 on {day_text(first_day)}"
                    for first_day, name in beginnings.get((site, project, filesystem), ())
                    if readings[-1].day < min(first_day, days[0])
                )
                yield StorageStretch(
                    site=site,
                    project=project,
                    account=account,
                    filesystem=filesystem,
                    from_date=day_text(days[0]),
                    to_date=day_text(days[-1]),
                    size_bytes=reading.size_bytes if reading else None,
                    advice="" if reading else next(successors, ""),
                    probed=bool(reading and reading.day in probed[site, account, filesystem]),
                    read_as=reading.read_as if reading else "",
                )


def gap_text(gap: StorageStretch) -> str:
    place = f"{gap.filesystem} at {gap.site}"
    advice = f" ({gap.advice})" if gap.advice else ""
    return f"{gap.account} has no reading on {place} from {gap.from_date} to {gap.to_date}{advice}"


def list_storage(context: RequestContext, request: ListStorageRequest) -> ListStorageResponse:
    scope = narrow_totals(context, scope_of(request.selection))
    listed, token = take_page(
        storage_stretches(context.books, scope, only_gaps=request.gaps), request, most=30_000
    )
    return ListStorageResponse(stretches=listed, next_page_token=token)
