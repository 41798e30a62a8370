"""Finds the units of a table's categories, so that it can show storage in TiB-months."""

from collections.abc import Iterable

from gridtally.api.client import Client
from gridtally.cli.output import Row


def with_units(client: Client, rows: Iterable[Row], output: str) -> Iterable[Row]:
    # It is imported here, so that `idracct` starts without these messages.
    from gridtally_probe.wire.portal_pb2 import ListCategoriesRequest, ListCategoriesResponse

    if output != "table":
        return rows
    listed = list(rows)
    if not any("category" in row for row in listed):
        return listed
    answer = client.call(ListCategoriesRequest(), ListCategoriesResponse)
    units = {name.lower(): unit for name, unit in answer.units.items()}
    return [{**row, "unit": units.get(str(row["category"]).lower())} for row in listed]
