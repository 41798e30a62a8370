"""The commands `gridtally suspend`, `resume` and `cap`."""

from typing import Any

import click

from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally_probe.output import printable
from gridtally_probe.wire import restrictions_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision


@click.command()
@click.argument("project", type=printable)
@decision_options()
def suspend(installation: Installation, project: str, decision: Decision, output: str) -> None:
    """Stop a project from starting jobs, whatever hours it has left.

    It takes effect with the next `enforce`. Running jobs finish, and the grants stay as they are.
    """
    decide(installation, wire.SuspendProjectRequest(project=project, decision=decision), output)


@click.command()
@click.argument("project", type=printable)
@decision_options()
def resume(installation: Installation, project: str, decision: Decision, output: str) -> None:
    """End a project's suspension."""
    decide(installation, wire.SuspendProjectRequest(project=project, undo=True, decision=decision), output)


@click.command()
@click.argument("project", type=printable)
@click.argument("login", type=printable)
@click.option("--percent", metavar="NUMBER", help="The member may use this share of the hours granted.")
@click.option("--hours", metavar="NUMBER", help="The member may use this many hours.")
@click.option("--remove", is_flag=True, help="Remove the member's cap.")
@click.option("--category", metavar="NAME", help="Cap only this category.  [default: each of them]")
@decision_options(needs_reason=False)
def cap(installation: Installation, remove: bool, output: str, **fields: Any) -> None:
    """Cap one member's share of a project's hours, as its leader or an operator.

    What the member has used of the present grants counts against it. `balance` shows the caps, and
    `enforce` applies them.
    """
    if [fields["percent"] is not None, fields["hours"] is not None, remove].count(True) != 1:
        raise click.UsageError("Give one of --percent, --hours and --remove.")
    decide(installation, wire.CapMemberRequest(**fields), output)
