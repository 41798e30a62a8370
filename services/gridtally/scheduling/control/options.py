"""The options and the output that all commands which change a scheduler share."""

import difflib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import NamedTuple

import click

from gridtally.api.client import Client
from gridtally.cli.installation import Installation
from gridtally.cli.options import option_group
from gridtally.cli.output import Row, output_option, say, show, warn
from gridtally.scheduling.control.rules import Key, PlanStep, Wanted
from gridtally.scheduling.control.service import CONTENT, ChangeRecord, ControlTarget
from gridtally.scheduling.control.settings import HTCondorControlSettings, SlurmControlSettings
from gridtally.values.amounts import count
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire import query_pb2 as query

COLUMNS = ("action", "subject", "setting", "now", "then", "why", "applied")


class ChangeFlags(NamedTuple):
    apply: bool
    undo: bool
    force: bool
    allow_stale: bool
    diff: bool
    output: str


class Goal(NamedTuple):
    """A goal is the state that a command wants one target, such as Slurm's accounts, to have."""

    purpose: str
    """The purpose names the undo record, which is a file under control/ in the home."""
    target: ControlTarget
    wanted: Callable[[], Mapping[Key, Wanted]]
    """This returns every wanted value. Whatever it leaves out is restored, and --undo does not call it."""


_FLAG_HELPS = {
    "--apply": "Carry out the plan. Without it, nothing is changed.",
    "--undo": "Plan to restore what was there before Gridtally changed it.",
    "--force": "Also replace what was changed by hand.",
    "--allow-stale": "Go on although the recorded usage may be out of date.",
    "--diff": "Also show the lines that change in files.",
}
change_options = option_group(
    *(click.option(flag, is_flag=True, help=text) for flag, text in _FLAG_HELPS.items()),
    output_option,
    gather=lambda values: {"flags": ChangeFlags(*map(values.pop, ChangeFlags._fields))},
)


scheduler_option = click.option(
    "--scheduler",
    type=click.Choice(["slurm", "htcondor"], case_sensitive=False),
    help="The scheduler to change.  [default: those that have a section in the settings]",
)


def scheduler_goals(
    installation: Installation,
    only: str | None,
    slurm_goal: Callable[[SlurmControlSettings], Goal],
    htcondor_goal: Callable[[HTCondorControlSettings], Goal],
) -> list[Goal]:
    """Returns a goal for the scheduler that --scheduler names, or else for each one in the settings."""
    slurm = installation.settings.section(SlurmControlSettings)
    htcondor = installation.settings.section(HTCondorControlSettings)
    if only == "slurm":
        return [slurm_goal(slurm or SlurmControlSettings())]
    if only == "htcondor":
        return [htcondor_goal(htcondor or HTCondorControlSettings())]
    if not slurm and not htcondor:
        raise click.UsageError("Give --scheduler, or put a `slurm` or `htcondor` section in the settings.")
    return ([slurm_goal(slurm)] if slurm else []) + ([htcondor_goal(htcondor)] if htcondor else [])


def plan_or_apply(installation: Installation, flags: ChangeFlags, *goals: Goal) -> None:
    """Shows the plan that reaches the goals, and carries it out if --apply was given."""
    records = [ChangeRecord(installation.home, goal.purpose, goal.target) for goal in goals]
    with ExitStack() as locks:
        for record in records if flags.apply else ():
            locks.enter_context(record.locked())
        try:
            if not flags.undo:
                _require_fresh(installation.client, allow_stale=flags.allow_stale)
            plans = [
                record.plan({} if flags.undo else goal.wanted(), force=flags.force)
                for record, goal in zip(records, goals, strict=True)
            ]
        except UnavailableError as error:
            raise UnavailableError(f"nothing was changed: {error}") from error
        for record, steps in zip(records, plans, strict=True) if flags.apply else ():
            record.carry_out(steps)
    if flags.undo and not any(plans):
        warn(f"{installation.home} has no record of a change; was it made with another --home?")
    _show_plan([step for steps in plans for step in steps], flags)


def _require_fresh(client: Client, *, allow_stale: bool) -> None:
    # A forgotten --server gives an empty installation, and acting on that would lift every limit.
    if not client.call(query.ListSitesRequest(), query.ListSitesResponse).sites:
        raise UnavailableError("these books are empty; check --server and --home")
    warnings = client.call(query.ListSourcesRequest(), query.ListSourcesResponse).warnings
    if warnings and not allow_stale:
        raise UnavailableError("; ".join(warnings))
    warn(*warnings)


def _show_plan(steps: list[PlanStep], flags: ChangeFlags) -> None:
    show([_row(step, flags) for step in steps], COLUMNS, flags.output, table=COLUMNS[:-1])
    for step in steps if flags.diff and flags.output == "table" else ():
        if step.key.setting == CONTENT:
            name, current = step.key.subject, step.current or ""
            for line in difflib.unified_diff(
                current.splitlines(), step.planned.splitlines(), name, name, lineterm=""
            ):
                say(line)
    writes = sum(step.writes for step in steps)
    if not writes:
        click.echo("Nothing to change.", err=True)
    elif flags.apply:
        click.echo(f"Made {count(writes, 'change')}.", err=True)
    else:
        click.echo(f"This is only a plan: add --apply to make {count(writes, 'change')}.", err=True)


def _row(step: PlanStep, flags: ChangeFlags) -> Row:
    current, planned = step.current, step.planned
    if step.key.setting == CONTENT:
        current, planned = (
            count(len(text.splitlines()), "line") if text else "" for text in (current or "", planned)
        )
    cells = (step.action, *step.key, current, planned, step.why, flags.apply and step.writes)
    return dict(zip(COLUMNS, cells, strict=True))
