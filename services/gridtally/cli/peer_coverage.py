"""What reports on several installations share. `idracct` starts through this module, so it imports little."""

from collections.abc import Iterable, Mapping, Sized

import click

from gridtally.cli.output import iso_time
from gridtally.values.amounts import hours
from gridtally_probe.errors import UnavailableError
from gridtally_probe.output import printable
from gridtally_probe.wire.query_pb2 import Coverage, GetBalancesResponse, GetUsageResponse

ALL_SITES = "(all)"
"""No site can have this name."""
PARTIAL_KEYS = ("partial", "missing")
ORIGIN_KEYS = ("peer", "copied")

local_option = click.option("--local", is_flag=True, help="Ask no peers.")
normalised_option = click.option(
    "--normalised", "--normalized", is_flag=True, help="Also in the site files' normalised units."
)


def coverage_of(response: GetBalancesResponse | GetUsageResponse) -> Coverage | None:
    """None where no peers were consulted."""
    return response.coverage if response.HasField("coverage") else None


def partial_fields(coverage: Coverage) -> dict[str, object]:
    return {"partial": bool(coverage.missing), "missing": list(coverage.missing)}


def origin_fields(coverage: Coverage, site: str) -> dict[str, object]:
    found = coverage.origins[site]
    return {"site": site, "peer": found.peer or None, "copied": iso_time(found.copied_time)}


def report_missing_peers(coverage: Coverage | None, rows: Sized, output: str) -> None:
    """A table says that it is partial. So does an exit status, where no row could."""
    if not coverage or not coverage.missing:
        return
    lacking = ", ".join(coverage.missing)
    if not len(rows):
        raise UnavailableError(f"there is nothing to show, but the answer is partial: it lacks {lacking}")
    if output == "table":
        click.echo(printable(f"Partial: no full answer from {lacking}."))


def normalised_keys(units: Iterable[str], figure: str = "") -> dict[str, str]:
    """By unit. Each has a column of its own, as they do not add up."""
    return {unit: f"normalised_{unit}_{figure}hours" for unit in units}


def in_units(keys: Mapping[str, str], millis: Mapping[str, int]) -> dict[str, object]:
    return {key: hours(millis[unit]) if unit in millis else None for unit, key in keys.items()}
