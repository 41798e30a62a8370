"""The command `gridtally fairshare`, which shows fair-share factors and pushes shares to Slurm."""

import math
from typing import Any

import click

from gridtally.cli.installation import Installation
from gridtally.cli.options import DATE, Command, comma_separated, option_group
from gridtally.cli.output import Row, output_option, show, warn
from gridtally.scheduling.control.options import ChangeFlags, Goal, change_options, plan_or_apply
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.fairshare.rules.tree import LEVELS
from gridtally.scheduling.fairshare.slurm import wanted_shares
from gridtally_probe.errors import InputError
from gridtally_probe.output import printable
from gridtally_probe.wire import fairshare_pb2 as wire
from gridtally_probe.wire import query_pb2 as query

COLUMNS = tuple(field.name for field in wire.FairShareRow.DESCRIPTOR.fields)
_FIGURES = ("granted_hours", "decayed_hours", "share", "usage", "classic", "fair_tree")
TABLE = ("name", "level", *_FIGURES, "standing")
Names = tuple[str, ...]


def _names(flag: str, field: str, text: str) -> Command:
    return click.option(flag, field, multiple=True, metavar="NAME", callback=comma_separated, help=text)


_basis_options = option_group(
    click.option("--at", type=DATE, help="The date whose grants count.  [default: today]"),
    _names("--category", "categories", "Count only this category; may be repeated."),
    click.option("--unit", metavar="NAME", help="Count only categories with this `normalised` unit."),
)


@click.group(invoke_without_command=True)
@_basis_options
@_names("--site", "sites", "Count only this site's usage, and the grants valid there.")
@_names("--cluster", "clusters", "Count only this cluster's usage.")
@_names("--project", "projects", "Show only this project's rows.")
@click.option(
    "--level", multiple=True, type=click.Choice(LEVELS, case_sensitive=False), help="Show only these levels."
)
@click.option(
    "--half-life",
    type=click.FloatRange(min=1),
    metavar="DAYS",
    help="Usage counts half after so many days.  [default: 14]",
)
@output_option
def fairshare(installation: Installation, level: Names, output: str, **basis: Any) -> None:
    """Show who is over- or under-consuming, with fair-share factors.

    Shares come from the grants. A factor near 1 raises priority, and one near 0 lowers it.
    """
    clusters, projects, half_life = map(basis.pop, ("clusters", "projects", "half_life"))
    if pushing := click.get_current_context().invoked_subcommand:
        if any((*basis.values(), clusters, projects, level, half_life, output != "table")):
            raise click.UsageError(f"put the options after `{pushing}`")
        return
    request = wire.GetFairShareRequest(
        basis=wire.ShareBasis(**basis), clusters=clusters, projects=projects, half_life_days=half_life
    )
    answer = installation.client.call(request, wire.GetFairShareResponse)
    rows = [row for row in answer.rows if not level or row.level in level]
    if output == "table":
        shown = {row.level for row in rows}
        empty = f"No grant is valid on {answer.at}, and there is no recent usage."
        show([_for_table(row, shown) for row in rows], TABLE, output, empty=empty)
    else:
        show(map(_for_programs, rows), COLUMNS, output)
    footer = f"On {answer.at}, with a half-life of {answer.half_life_days:g} days, in {answer.weighing}."
    click.echo(printable(footer), err=True)
    warn(*answer.warnings)


def _for_programs(row: wire.FairShareRow) -> Row:
    values = {}
    for field in row.DESCRIPTOR.fields:
        value = getattr(row, field.name)
        if value in ("", math.inf) or (field.has_presence and not row.HasField(field.name)):
            value = None
        values[field.name] = round(value, 9) if isinstance(value, float) else value
    return values


def _for_table(row: wire.FairShareRow, shown: set[str]) -> Row:
    above = LEVELS[: LEVELS.index(row.level)]
    depth = sum(bool(getattr(row, level)) for level in above if level in shown)
    name = "  " * depth + getattr(row, row.level)
    return {
        **_for_programs(row),
        "name": f"{name} in {row.project}" if row.level == "user" and "project" not in shown else name,
        "share": f"{row.share:6.1%}",
        "usage": f"{row.usage:6.1%}",
        "classic": f"{row.classic:.4f}",
        "fair_tree": f"{row.fair_tree:.4f}" if row.HasField("fair_tree") else "",
        "standing": row.summary,
    }


@fairshare.command()
@_basis_options
@change_options
def push(installation: Installation, flags: ChangeFlags, **basis_fields: Any) -> None:
    """Set the Fairshare of Slurm's accounts from the grants."""
    settings = installation.settings.section(SlurmControlSettings) or SlurmControlSettings()
    accounts = SlurmAccounts(settings)

    def wanted() -> dict[Key, Wanted]:
        sites = installation.client.call(query.ListSitesRequest(), query.ListSitesResponse).sites
        if not settings.site and len(sites) > 1:
            raise InputError("there are several sites: name this cluster's in the setting slurm.site")
        basis = wire.ShareBasis(sites=[settings.site or sites[0].name], **basis_fields)
        answer = installation.client.call(wire.ListSharesRequest(basis=basis), wire.ListSharesResponse)
        if not any(hours for share in answer.projects for hours in share.granted_hours.values()):
            raise InputError(f"no grant is valid at {basis.sites[0]} on {answer.at}, so nothing was changed")
        shares, warnings = wanted_shares(accounts, answer.projects)
        click.echo(printable(f"From the grants valid on {answer.at}, in {answer.weighing}."), err=True)
        warn(*answer.warnings, *warnings)
        return shares

    plan_or_apply(installation, flags, Goal("shares", accounts, wanted))
