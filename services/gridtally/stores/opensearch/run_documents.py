"""Turns runs into the documents of the `runs` indices, and back.

Only the field `run` is stored. The others are derived from it, to be searched and added up.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from itertools import compress

import msgspec

from gridtally.ledger.packed_runs import HISTORIES, SHAPES, DayCharge, PackedRun, pack_run
from gridtally.ledger.totals.daily import Sums
from gridtally.ledger.totals.job_profiles import ProfileSums, profile_of
from gridtally.ledger.totals.run_totals import Amounts, lines_of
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


def run_document(run: PackedRun) -> Json:
    shape, row, lines = run.shape, run.row, lines_of(run)
    content = (shape.record, shape.price, run.history.content, row, run.first_day, run.last_day, run.slices)
    document: Json = {
        "run": b64encode(_encode(content)).decode(),
        "key": run.key,
        "job_id": row.job_id,
        "site": shape.site,
        "cluster": shape.cluster,
        "project": shape.project,
        "user": shape.user,
        "standing": run.standing,
        "first_day": run.first_day,
        "last_day": run.last_day,
        "end_time": row.end_time,
    }
    if shape.is_slurm and row.local_id != row.job_id:
        document["raw_id"] = row.local_id
    if shape.has_uncertain_key:
        document["has_uncertain_key"] = True
    if profile := profile_of(run):
        (outcome, size, wait), (_, *amounts) = profile
        document["profile"] = f"{outcome}/{size}/{wait}"
        document.update(_unless_zero(PROFILE_SUMS, amounts))
    days = [day_id(shape.project, part.day) for part in run.slices]
    if len(lines) == 1:
        [(key, sums)] = lines
        document["days"], document["line"] = days[0], encode_line(key)
        document.update(_unless_zero(Sums._fields, sums))
    else:
        document["days"] = list(set(days))
        document["slices"] = [
            dict(_unless_zero(Sums._fields, sums), project_day=day, line=encode_line(key))
            for day, (key, sums) in zip(days, lines, strict=True)
        ]
    return document


def _unless_zero(names: Sequence[str], amounts: Amounts) -> Iterator[tuple[str, int]]:
    return compress(zip(names, amounts, strict=False), amounts)
