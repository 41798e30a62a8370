"""The `apply` command records a site file in the books."""

import click

from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, read_whole
from gridtally.cli.output import warn
from gridtally.values.models import MAX_BYTES
from gridtally_probe.output import printable
from gridtally_probe.wire import admin_pb2 as admin


@click.command()
@click.argument("path", metavar="SITE.yaml")
@click.option(
    "--force",
    is_flag=True,
    help="Apply it even if it removes most of the rules, most rows of a table, or a column's values.",
)
@decision_options(needs_reason=False)
def apply(installation: Installation, path: str, force: bool, decision: admin.Decision, output: str) -> None:
    """Record a site file: rules, projects and grants.

    It replaces that site's rules, and stored jobs are priced again. Leaving out a grant never revokes it.
    --dry-run shows the effect in hours and in money, before tax.
    """
    file = admin.File(name=printable(path), content=read_whole(path, MAX_BYTES))
    client = installation.client
    request = admin.ApplySiteRequest(decision=decision, file=file, force=force)
    response = client.call(request, admin.ApplySiteResponse, TIMEOUT_SECONDS)
    warn(*response.warnings)
    for change in response.price_changes:
        click.echo(printable(change), err=True)
    report_outcome(client, decision, response.outcome, output)
