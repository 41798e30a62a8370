"""Puts totals into protobuf messages and takes them out.

A dimension or measure that has no field of its own goes into the message's map, so a new one needs no
change to the protos.
"""

from itertools import compress
from typing import Any

from gridtally.ledger.totals.daily import DailyTotalKey, Sums
from gridtally_probe.wire.federation_pb2 import DayLine
from gridtally_probe.wire.query_pb2 import UsageRow

_OWN_FIELDS = frozenset(DayLine.DESCRIPTOR.fields_by_name)
"""UsageRow has fields for the same measures."""


def measure_fields(sums: Sums) -> dict[str, Any]:
    """Returns the arguments that give a UsageRow or a DayLine these sums."""
    fields: dict[str, Any] = {"measures": {}}
    for name, value in compress(zip(Sums._fields, sums, strict=True), sums):
        (fields if name in _OWN_FIELDS else fields["measures"])[name] = value
    return fields


def sums_in(message: UsageRow | DayLine) -> Sums:
    return Sums._make(
        getattr(message, name) if name in _OWN_FIELDS else message.measures.get(name, 0)
        for name in Sums._fields
    )


def day_line(key: DailyTotalKey, sums: Sums) -> DayLine:
    dimensions = key._asdict() | {"secondary": bool(key.secondary)}
    del dimensions["day"]
    return DayLine(**_split(dimensions, "dimensions"), **measure_fields(sums))


def key_in(line: DayLine, day: int) -> DailyTotalKey:
    return DailyTotalKey._make(
        day
        if name == "day"
        else getattr(line, name)
        if name in _OWN_FIELDS
        else line.dimensions.get(name, "")
        for name in DailyTotalKey._fields
    )


def _split(values: dict[str, Any], map_name: str) -> dict[str, Any]:
    others = {name: value for name, value in values.items() if value and name not in _OWN_FIELDS}
    return {name: value for name, value in values.items() if name in _OWN_FIELDS} | {map_name: others}
