"""The command `gridtally usage`, which adds up runs and hours."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import click

from gridtally.api.client import pages
from gridtally.cli.filters import filter_options
from gridtally.cli.installation import Installation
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
from gridtally.reports.usage.rules.cuts import OTHERS, Cut
from gridtally.reports.usage.rules.dimensions import DIMENSIONS, dimension
from gridtally.reports.usage.rules.measures import ALWAYS_READ, CHARGES, MEASURES, SORTS
from gridtally.values.amounts import hours, seconds
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query


@click.command()
@click.option(
    "--by", metavar="A,B", multiple=True, callback=comma_separated, help=f"Group by: {', '.join(DIMENSIONS)}."
)
@selection_options()
@filter_options
@click.option(
    "--measure",
    "measures",
    metavar="A,B",
    multiple=True,
    callback=comma_separated,
    help=f"Also show {'; '.join(f'{name}: {measure.description}' for name, measure in MEASURES.items())}.",
)
@click.option(
    "--sort",
    metavar="[-]FIGURE",
    default="",
    help=f"Order by one of {', '.join(SORTS)}; --sort=-cpu puts the largest first.",
)
@click.option(
    "--top",
    type=click.IntRange(1, 10**6),
    help=f"Show only the largest N, or the first by --sort, and join the rest as {OTHERS}.",
    metavar="N",
)
@click.option("--compare", is_flag=True, help="Also show the period before --from, of the same length.")
@normalised_option
@local_option
@output_option
def usage(
    installation: Installation,
    by: tuple[str, ...],
    selection: query.Selection,
    filters: list[query.Filter],
    measures: tuple[str, ...],
    sort: str,
    top: int | None,
    compare: bool,
    normalised: bool,
    local: bool,
    output: str,
) -> None:
    """Add up runs and hours, by project, user, month and so on.

    CPU and GPU time is what the scheduler allocated, before any rule. Group by category to see charges.
    Groups, experiments and labels are those of the day of the usage. Weeks begin on Monday, as in ISO 8601.
    With peers, it shows each site and the sum.
    """
    if compare and not selection.from_date:
        raise click.UsageError("--compare needs --from")
    request = query.GetUsageRequest(
        selection=selection,
        filters=filters,
        measures=[*measures, "energy"],
        sort=sort,
        top=top,
        compare=compare,
        page_size=100_000,
        federated=not local,
        normalised=normalised,
    )
    try:
        request.by.extend(dict.fromkeys(map(dimension, by)))
        cut = Cut.of(request)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    by, further_sums = (
        cut.by,
        [name for name in cut.measures if name not in (*MEASURES, *ALWAYS_READ, *CHARGES)],
    )
    answers = pages(installation.client, request, query.GetUsageResponse)
    first = next(answers)
    if {"energy", "carbon"} & {*measures} and {"energy_kwh", "whole_node_energy_kwh"}.isdisjoint(
        first.figures
    ):
        warn("no energy is known: export ConsumedEnergyRaw, or give the site's hardware its `watts`")
    units, coverage = normalised_keys(first.normalised_units), coverage_of(first)

    def usage_rows() -> Iterator[query.UsageRow]:
        for page in chain([first], answers):
            warn(*page.warnings)
            yield from page.rows

    charges = ["charged", "refunded"] if cut.shows_charges else []
    own = [
        "runs",
        *(f"{name}_{'hours' if output == 'table' else 'seconds'}" for name in ("cpu", "gpu", *charges)),
        *units.values(),
        *first.figures,
        *further_sums,
    ]
    comparisons = [column for name in own for column in _comparison_columns(name)]
    if output == "table":  # It has room for its main figure before, and the change of those asked for.
        changes = (_comparison_columns(name)[1] for name in own[3 + len(charges) :])
        comparisons = [*_comparison_columns(own[3 if charges else 1]), *changes]
    figures = [*own, *(comparisons if compare else ())]

    def own_amounts(row: query.UsageRow) -> dict[str, Any]:
        all_figures = _usage_figures(row) | in_units(units, row.normalised_millis)
        all_figures |= {name: _figure(row, name) for name in first.figures}
        all_figures |= {name: row.measures.get(name, 0) for name in further_sums}
        return {name: all_figures[name] for name in own}

    def amounts(row: query.UsageRow) -> dict[str, object]:
        now, before = own_amounts(row), own_amounts(row.previous) if compare else {}
        for name in before:
            is_known = before[name] and now[name] is not None
            change = round(100 * (now[name] - before[name]) / abs(before[name]), 6) if is_known else None
            now.update(zip(_comparison_columns(name), (before[name], change), strict=True))
        return now

    rows: Iterator[Row] = (dict(zip(by, row.keys, strict=True)) | amounts(row) for row in usage_rows())
    columns = [*by, *figures]
    if coverage:
        rows = (site_row for row in usage_rows() for site_row in _by_site(row, by, amounts, coverage, output))
        columns = {
            "table": [*dict.fromkeys([*by, "site"]), *figures],
            "csv": [*dict.fromkeys([*by, "site"]), *figures, *ORIGIN_KEYS, *PARTIAL_KEYS],
            "json": [*columns, "sites", *PARTIAL_KEYS],
        }[output]
    is_narrowed = filters or selection.ListFields()
    empty = "No usage matches." if is_narrowed else "No usage. `gridtally import FILE` brings some in."
    if len(selection.categories) == 1:
        rows = ({"category": selection.categories[0], **row} for row in rows)
    show(with_units(installation.client, rows, output), columns, output, empty=empty)
    if (
        filters
        and not by
        and not (first.rows[0].runs or first.rows[0].cpu_seconds or first.rows[0].charged_millis)
    ):
        warn("no usage matches; to see which values there are, use --by")
    if compare:
        click.echo(f"The period before is {first.previous_from_date} to {first.previous_to_date}.", err=True)
    warn_of_typos(installation.client, selection, federated=coverage is not None)
    fail_if_partial(first.coverage.missing, output)


def _comparison_columns(name: str) -> tuple[str, str]:
    return f"previous_{name}", f"{name}_change_percent"


def _figure(row: query.UsageRow, name: str) -> float | None:
    if name not in row.figures:
        return None
    return int(row.figures[name]) if name in ("active_users", "failed_runs") else round(row.figures[name], 6)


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
