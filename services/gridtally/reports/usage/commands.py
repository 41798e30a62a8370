"""The command `gridtally usage`, which adds up runs and hours."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import comma_separated, selection_options
from gridtally.cli.output import Row, output_option, show, warn
from gridtally.cli.peer_coverage import (
    ALL_SITES,
    ORIGIN_KEYS,
    PARTIAL_KEYS,
    coverage_of,
    fail_if_partial,
    in_units,
    local_option,
    normalised_keys,
    normalised_option,
    origin_fields,
    partial_fields,
)
from gridtally.cli.typos import warn_of_typos
from gridtally.cli.units import with_units
from gridtally.ledger.totals.daily import DIMENSIONS
from gridtally.values.amounts import hours, seconds
from gridtally_probe.wire import query_pb2 as query


@click.command()
@click.option(
    "--by", metavar="A,B", multiple=True, callback=comma_separated, help=f"Group by: {', '.join(DIMENSIONS)}."
)
@selection_options()
@normalised_option
@local_option
@output_option
@pass_installation
def usage(
    installation: Installation,
    by: tuple[str, ...],
    selection: query.Selection,
    normalised: bool,
    local: bool,
    output: str,
) -> None:
    """Add up runs and hours, by project, user, month and so on.

    CPU and GPU time is what the scheduler allocated, before any rule. Group by category to see charges.
    With peers, it shows each site and the sum.
    """
    by = tuple(dict.fromkeys(name.lower() for name in by))
    if unknown := [name for name in by if name not in DIMENSIONS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(DIMENSIONS)}", param_hint="--by")
    request = query.GetUsageRequest(
        selection=selection, by=by, page_size=100_000, federated=not local, normalised=normalised
    )
    answers = pages(installation.client, request, query.GetUsageResponse)
    first = next(answers)
    units, coverage = normalised_keys(first.normalised_units), coverage_of(first)

    def usage_rows() -> Iterator[query.UsageRow]:
        for page in chain([first], answers):
            warn(*page.warnings)
            yield from page.rows

    charges = ["charged", "refunded"] if "category" in by or len(selection.categories) == 1 else []
    figures = [
        "runs",
        *(f"{name}_{'hours' if output == 'table' else 'seconds'}" for name in ("cpu", "gpu", *charges)),
        *units.values(),
    ]

    def amounts(row: query.UsageRow) -> dict[str, object]:
        all_figures = _usage_figures(row) | in_units(units, row.normalised_millis)
        return {name: all_figures[name] for name in figures}

    rows: Iterator[Row] = (dict(zip(by, row.keys, strict=True)) | amounts(row) for row in usage_rows())
    columns = [*by, *figures]
    if coverage:
        rows = (site_row for row in usage_rows() for site_row in _by_site(row, by, amounts, coverage, output))
        columns = {
            "table": [*dict.fromkeys([*by, "site"]), *figures],
            "csv": [*dict.fromkeys([*by, "site"]), *figures, *ORIGIN_KEYS, *PARTIAL_KEYS],
            "json": [*columns, "sites", *PARTIAL_KEYS],
        }[output]
    if len(selection.categories) == 1:
        rows = ({"category": selection.categories[0], **row} for row in rows)
    shown = with_units(installation.client, rows, output)
    show(shown, columns, output, empty="No usage. `gridtally import FILE` brings some in.")
    warn_of_typos(installation.client, selection, federated=coverage is not None)
    fail_if_partial(first.coverage.missing, output)


def _usage_figures(row: query.UsageRow) -> dict[str, object]:
    figures: dict[str, object] = {"runs": row.runs}
    for name, used in (("cpu", row.cpu_seconds), ("gpu", row.gpu_seconds)):
        figures |= {f"{name}_seconds": used, f"{name}_hours": hours(used * 1000)}
    for name, millis in (("charged", row.charged_millis), ("refunded", row.refunded_millis)):
        figures |= {f"{name}_seconds": seconds(millis), f"{name}_hours": hours(millis)}
    return figures


def _by_site(
    row: query.UsageRow,
    by: Sequence[str],
    amounts: Callable[[query.UsageRow], dict[str, object]],
    coverage: query.Coverage,
    output: str,
) -> Sequence[Row]:
    """Splits a row by site. Only a table also gets a row for the sum, since programs add rows up."""
    common = dict(zip(by, row.keys, strict=True)) | partial_fields(coverage)
    sites = [origin_fields(coverage, site.keys[0]) | amounts(site) for site in row.sites]
    if output == "json":
        return [common | amounts(row) | {"sites": sites}]
    rows = [common | site for site in sites]
    if not rows or (output == "table" and len(rows) > 1):
        rows.append(common | amounts(row) | {"site": ALL_SITES} | dict.fromkeys(ORIGIN_KEYS))
    return rows
