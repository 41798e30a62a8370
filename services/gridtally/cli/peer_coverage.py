"""Helpers for reports that include peers. `idracct` starts through this module, so it imports little."""

from collections.abc import Iterable, Mapping, Sequence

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

local_option = click.option(
    "--local", is_flag=True, help="Report on this installation only, not on its peers."
)
normalised_option = click.option(
    "--normalised", "--normalized", is_flag=True, help="Also show hours in the site files' normalised units."
)


def coverage_of(response: GetBalancesResponse | GetUsageResponse) -> Coverage | None:
    """Returns which peers answered, or None if none was asked."""
    return response.coverage if response.HasField("coverage") else None


def partial_fields(coverage: Coverage) -> dict[str, object]:
    return {"partial": bool(coverage.missing), "missing": list(coverage.missing)}


def origin_fields(coverage: Coverage, site: str) -> dict[str, object]:
    origin = coverage.origins[site]
    return {"site": site, "peer": origin.peer or None, "copied": iso_time(origin.copied_time)}


def fail_if_partial(missing_peers: Sequence[str], output: str = "") -> None:
    """Ends a report that lacks peers with status 1, once it has shown what it has."""
    if not missing_peers:
        return
    lacking = ", ".join(missing_peers)
    if output == "table":
        click.echo(printable(f"Partial: no full answer from {lacking}."))
    raise UnavailableError(f"the answer is partial: it lacks {lacking}")


def normalised_keys(units: Iterable[str], figure: str = "") -> dict[str, str]:
    """Returns the column name for each unit. Different units cannot be added up in one column."""
    return {unit: f"normalised_{unit}_{figure}hours" for unit in units}


def in_units(keys: Mapping[str, str], millis: Mapping[str, int]) -> dict[str, object]:
    return {key: hours(millis[unit]) if unit in millis else None for unit, key in keys.items()}
