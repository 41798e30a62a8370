"""Puts storage readings into usage records. One record is about one project, file system and month."""

import hashlib
import re
from calendar import monthrange
from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from gridtally_probe.wire.usage_pb2 import SCHEDULER_STORAGE, StorageReading, UsageRecord

CLUSTER = "storage"
"""A file system may be mounted on several clusters, so its readings belong to none of them."""
TIB = 2**40
MAX_TIB = 10**6
_EPOCH = date(1970, 1, 1).toordinal()


def month_record(
    site: str, project: str, filesystem: str, month: date, readings: Iterable[StorageReading]
) -> UsageRecord:
    """`month` is any day of it. The record's times are in UTC, so that no time zone changes its key."""
    filesystem = filesystem.lower().strip("/") or "/"  # People write /scratch, scratch and SCRATCH.
    start = (month.replace(day=1).toordinal() - _EPOCH) * 86_400
    return UsageRecord(
        site=site,
        cluster=CLUSTER,
        local_id=hashlib.sha256(f"{project}\n{filesystem}".encode()).hexdigest()[:24],
        submit_time=start,
        scheduler=SCHEDULER_STORAGE,
        job_id=f"{project[:90]}:{month:%Y-%m}",
        account=project,
        partition=filesystem,
        attempts=[{"start_time": start, "end_time": start + monthrange(month.year, month.month)[1] * 86_400}],
        readings=readings,
    )


def reading_record(site: str, project: str, filesystem: str, day: date, tib: Decimal) -> UsageRecord:
    """Raises ValueError if the reading cannot be right."""
    for column, name in (("project", project), ("filesystem", filesystem)):
        if not re.fullmatch(r"\S(.{0,98}\S)?", name) or not name.isprintable():
            raise ValueError(f"{column}: {name[:100]!r} is not a name of 1 to 100 printable characters")
    if not (tib.is_finite() and 0 <= tib <= MAX_TIB):
        raise ValueError(f"tib: {tib} is not between 0 and {MAX_TIB:,}")
    if not 1980 <= day.year < 2100:
        raise ValueError(f"date: {day} is not between 1980 and 2100")
    reading = StorageReading(day=day.toordinal() - _EPOCH, size_bytes=round(tib * TIB))
    return month_record(site, project, filesystem, day, [reading])
