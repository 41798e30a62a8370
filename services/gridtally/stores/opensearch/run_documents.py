"""Turns runs into the documents of the `runs` indices, and back.

Only the field `run` is stored. The others are derived from it, to be searched and added up.
"""

from base64 import b64decode
from collections.abc import Sequence
from typing import Any

import msgspec

from gridtally.ledger.packed_runs import HISTORIES, SHAPES, DayCharge, PackedRun, pack_run
from gridtally.ledger.scope import JOB_DETAILS
from gridtally.ledger.totals.daily import Sums
from gridtally.ledger.totals.job_figures import JobFigures, figures_of
from gridtally.ledger.totals.job_profiles import ProfileSums, profile_of
from gridtally.ledger.totals.run_totals import lines_of
from gridtally.stores.opensearch.aggregating import day_id, encode_line
from gridtally.stores.opensearch.cluster import Json
from gridtally_probe.packing import Row
from gridtally_probe.wire.charges_pb2 import Run

PROFILE_SUMS = ProfileSums._fields[1:]
"""The number of runs is the number of documents."""
_FORMAT_1_START = b"\x0a"
"""Format 1 stored a Run message, which begins with the tag of its record."""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[bytes, bytes, bytes, Row, int, int, tuple[DayCharge, ...]]).decode


def run_in(key: str, source: Json) -> PackedRun:
    content = b64decode(source["run"])
    if content.startswith(_FORMAT_1_START):
        return pack_run(Run.FromString(content))
    record, price, history, row, first_day, last_day, charges = _decode(content)
    return PackedRun(key, SHAPES[record, price], HISTORIES[history], row, first_day, last_day, charges)


def _document_type(name: str, fields: Sequence[tuple[str, object]]) -> Any:
    """Structs are encoded much faster than dicts. The measures come last, and defaults are left out."""
    every = [*fields, *((measure, 0) for measure in Sums._fields)]
    return msgspec.defstruct(
        name, [(field, Any, default) for field, default in every], omit_defaults=True, gc=False
    )


_REQUIRED = (
    "run",
    "key",
    "job_id",
    "site",
    "cluster",
    "project",
    "user",
    "standing",
    "first_day",
    "last_day",
)
_Document = _document_type(
    "RunDocument",
    [
        *((name, None) for name in (*_REQUIRED, "end_time", "raw_id")),
        ("has_uncertain_key", False),
        *(
            (name, None)
            for name in (
                *JOB_DETAILS,
                "categories",
                "figures",
                "category_figures",
                "profile",
                "slices",
                "days",
                "line",
            )
        ),
    ],
)
_Slice = _document_type("SliceDocument", [("project_day", None), ("line", None)])
_Figures = msgspec.defstruct(
    "Figures",
    [(name, int, usual) for name, usual in JobFigures._field_defaults.items()],
    omit_defaults=True,
    gc=False,
)


def _figures(run: PackedRun) -> tuple[Any, Any, list[str] | None]:
    by_category = figures_of(run)
    if len(by_category) == 1:
        [(category, figures)] = by_category.items()
        return category, _Figures(*figures), None
    apart = ["/".join(map(str, (*figures[:3], category))) for category, figures in by_category.items()]
    return list(by_category), _Figures(*map(max, *by_category.values())), apart


def run_document(run: PackedRun) -> Any:
    shape, row, lines, profile = run.shape, run.row, lines_of(run), profile_of(run)
    content = (shape.record, shape.price, run.history.content, row, run.first_day, run.last_day, run.slices)
    common = (
        _encode(content),
        run.key,
        row.job_id,
        shape.site,
        shape.cluster,
        shape.project,
        shape.user,
        run.standing,
        run.first_day,
        run.last_day,
        row.end_time,
        row.local_id if shape.is_slurm and row.local_id != row.job_id else None,
        shape.has_uncertain_key,
        *shape.details,
        *_figures(run),
        profile and "{}/{}/{}".format(*profile[0]),
    )
    if len(lines) == 1:
        [(key, sums)] = lines  # These include the sums of the profile.
        return _Document(*common, None, day_id(shape.project, run.slices[0].day), encode_line(key), *sums)
    days = [day_id(shape.project, part.day) for part in run.slices]
    slices = [_Slice(day, encode_line(key), *sums) for day, (key, sums) in zip(days, lines, strict=True)]
    profile_sums = dict(zip(PROFILE_SUMS, profile[1][1:], strict=True)) if profile else {}
    return _Document(*common, slices, list(set(days)), **profile_sums)
