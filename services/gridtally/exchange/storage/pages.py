"""The portal's Storage page: what each project stores, and the days that lack a reading."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import accumulate
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.api.client import pages
from gridtally.api.routing import MEMBERS
from gridtally.web import charts
from gridtally.web.formatting import number
from gridtally.web.listings import Field, figure, listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Table
from gridtally_probe.storage.records import TIB
from gridtally_probe.wire.query_pb2 import Selection
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse, StorageStretch

PAGE = Page("Storage", order=36, roles=MEMBERS, section="Reports")


class _Volume(NamedTuple):
    """This is what one account has on one filesystem."""

    last: StorageStretch
    missing_days: int


@PAGE.route("/storage")
def storage(visit: Visit) -> str:
    period = visit.period()
    selection = Selection(
        sites=period.sites, projects=period.projects, from_date=period.from_date, to_date=period.to_date
    )
    answers = pages(
        visit.client, ListStorageRequest(selection=selection, page_size=30_000), ListStorageResponse
    )
    stretches = [stretch for page in answers for stretch in page.stretches]
    gaps = [stretch for stretch in stretches if not stretch.HasField("size_bytes")]
    volumes = [
        _Volume(own[-1], sum(_days(part) for part in own if not part.HasField("size_bytes")))
        for own in map_reduce(stretches, lambda part: (part.site, part.account, part.filesystem)).values()
    ]
    return visit.render(
        "storage.html",
        period=period,
        stored=sum(volume.last.size_bytes for volume in volumes) / TIB,
        unread=sum(not volume.last.HasField("size_bytes") for volume in volumes),
        missing_days=sum(volume.missing_days for volume in volumes),
        chart=_chart(period, stretches) if len(gaps) < len(stretches) else None,
        volumes=_volumes(visit, volumes),
        gaps=_stretches(visit, "Gaps", gaps, "Every day has a reading."),
        readings=_stretches(
            visit,
            "Readings",
            [part for part in stretches if part.HasField("size_bytes")],
            "No reading holds on these days.",
        ),
    )


def _days(stretch: StorageStretch) -> int:
    return (date.fromisoformat(stretch.to_date) - date.fromisoformat(stretch.from_date)).days + 1


def _tib(stretch: StorageStretch) -> float | None:
    return round(stretch.size_bytes / TIB, 9) if stretch.HasField("size_bytes") else None


def _project(stretch: StorageStretch) -> str:
    return stretch.project if stretch.account == stretch.project else f"{stretch.project} ({stretch.account})"


def _volumes(visit: Visit, volumes: Sequence[_Volume]) -> Table:
    def size(volume: _Volume) -> object:
        return Badge("no reading", "warn") if (tib := _tib(volume.last)) is None else number(tib)

    fields: list[Field[_Volume]] = [
        text(
            "Project",
            lambda volume: _project(volume.last),
            lambda volume: visit.url(project=volume.last.project),
        ),
        text("Site", lambda volume: volume.last.site),
        text("Filesystem", lambda volume: volume.last.filesystem),
        Field("TiB", lambda volume: _tib(volume.last), size, "number"),
        text("On", lambda volume: volume.last.to_date),
        figure("Days without a reading", lambda volume: volume.missing_days),
    ]
    advice = " `gridtally import READINGS.csv` brings some in." * (visit.caller.role == "operator")
    empty = f"There are no readings for these days.{advice}"
    return listing(visit, "Stored", fields, volumes, empty=empty, sort="-tib", size=20)


def _stretches(visit: Visit, title: str, stretches: Sequence[StorageStretch], empty: str) -> Table:
    fields: list[Field[StorageStretch]] = [
        text("Project", _project),
        text("Site", lambda part: part.site),
        text("Filesystem", lambda part: part.filesystem),
        text("From", lambda part: part.from_date),
        text("To", lambda part: part.to_date),
        figure("Days", _days) if title == "Gaps" else figure("TiB", _tib),
    ]
    if any(part.advice for part in stretches):
        fields.append(text("Advice", lambda part: part.advice, style="prose"))
    latest_first = sorted(stretches, key=lambda part: part.to_date, reverse=True)
    return listing(visit, title, fields, latest_first, empty=empty, key=title.lower(), size=20)


def _chart(period: Selection, stretches: Sequence[StorageStretch]) -> charts.Chart:
    """Stacks projects, or the filesystems of a single one. Days that have not begun are left out."""
    first, last = (
        date.fromisoformat(period.from_date),
        date.fromisoformat(max(part.to_date for part in stretches)),
    )
    has_projects, steps = len({part.project for part in stretches}) > 1, charts.steps(first, last)
    changes = defaultdict[str, list[int]](lambda: [0] * ((last - first).days + 2))
    for part in stretches:
        own, start = (
            changes[part.project if has_projects else part.filesystem],
            (date.fromisoformat(part.from_date) - first).days,
        )
        own[start] += part.size_bytes
        own[start + _days(part)] -= part.size_bytes
    sizes = [TIB * (span.stop - span.start) for span in steps.spans]
    series = [
        charts.ChartSeries(
            name, [total / size for total, size in zip(steps.sums(list(accumulate(own))), sizes, strict=True)]
        )
        for name, own in changes.items()
    ]
    unit = "TiB" if steps.name == "day" else f"TiB, the mean of each {steps.name}"
    return charts.bars("Stored over time", unit, steps.axis, steps.labels, charts.largest(series))
