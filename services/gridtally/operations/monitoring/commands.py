"""The `dashboards` commands install or export Gridtally's objects for OpenSearch Dashboards."""

import re
from typing import Any

import click

from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed
from gridtally.cli.output import say


def _checked_prefix(_: click.Context, __: click.Parameter, prefix: str | None) -> str | None:
    from pydantic import TypeAdapter, ValidationError

    from gridtally.settings.servers import Prefix

    try:
        return prefix if prefix is None else TypeAdapter(Prefix).validate_python(prefix)
    except ValidationError:
        raise click.BadParameter("should be as in `opensearch.prefix`: a-z, then a-z, 0-9 or _") from None


def _checked_tenant(_: click.Context, __: click.Parameter, tenant: str | None) -> str | None:
    if tenant and not re.fullmatch(r"[!-~][ -~]{0,199}", tenant):
        raise click.BadParameter("should be printable ASCII", param_hint="--tenant")
    return tenant


_prefix_option = click.option(
    "--prefix",
    callback=_checked_prefix,
    help="The indices have this prefix.  [default: `opensearch.prefix`, else gridtally]",
)


def _base_url(text: str) -> str:
    from gridtally.operations.monitoring.dashboards.remote import base_url

    return base_url(text)


def _prefix(installation: Installation, option: str | None) -> str:
    from gridtally.operations.monitoring.dashboards.objects import DEFAULT_PREFIX

    if option:
        return option
    return opensearch.prefix if (opensearch := installation.settings.opensearch) else DEFAULT_PREFIX


@click.group()
def dashboards() -> None:
    """Set up OpenSearch Dashboards: usage, allocations, pipeline health."""


@dashboards.command()
@click.argument("url", type=Parsed("url", _base_url))
@_prefix_option
@click.option("--credentials", metavar="FILE", help="Sign in with the USER:PASSWORD line in this file.")
@click.option(
    "--tenant",
    callback=_checked_tenant,
    help="Install for this tenant of the security plugin; all users share `global`.",
)
@click.option("--ca-file", metavar="FILE", help="Trust this authority instead of the host's.")
@click.option("--allow-cleartext", is_flag=True, help="Send the password to another host without TLS.")
@click.option("--replace", is_flag=True, help="Replace the objects of an earlier install, even edited ones.")
@click.option("--utc", is_flag=True, help="Also set Dashboards' time zone to UTC, in which days are right.")
@click.option(
    "--wait", type=click.IntRange(0, 3600), default=0, metavar="SECONDS", help="Wait for Dashboards to start."
)
def install(
    installation: Installation, prefix: str | None, replace: bool, utc: bool, wait: int, **access: Any
) -> None:
    """Import the index patterns and dashboards into the Dashboards at URL."""
    from gridtally.operations.monitoring.dashboards import remote
    from gridtally.operations.monitoring.dashboards.boards import BOARDS
    from gridtally.operations.monitoring.dashboards.objects import dashboard_id, saved_objects
    from gridtally.waiting import retrying

    prefix, url = _prefix(installation, prefix), access["url"]
    server = remote.Dashboards(**access)
    objects = saved_objects(BOARDS, prefix)
    are_imported = retrying(wait, max_pause=5)(server.import_objects, objects, replace=replace)
    if are_imported:
        say(f"Imported {len(objects)} objects, for the indices {prefix}-*.")
    else:
        say("The objects of an earlier install stay as they are. To replace them, add --replace.")
    for board in BOARDS:
        say(f"  {board.title}: {url}/app/dashboards#/view/{dashboard_id(prefix, board)}")
    if utc:
        server.use_utc()
        say("Dashboards' time zone is now UTC.")
    else:
        say("West of UTC, days show one too early: --utc sets Dashboards' time zone to UTC.")


@dashboards.command()
@_prefix_option
def export(installation: Installation, prefix: str | None) -> None:
    """Print the objects as NDJSON, to import them by hand."""
    from gridtally.operations.monitoring.dashboards.boards import BOARDS
    from gridtally.operations.monitoring.dashboards.objects import ndjson, saved_objects

    click.echo(ndjson(saved_objects(BOARDS, _prefix(installation, prefix))), nl=False)
