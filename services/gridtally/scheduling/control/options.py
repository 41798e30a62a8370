"""What commands that change a scheduler share: a plan by default, --apply, --undo, and holding still.

@click.command()
@change_options
@pass_installation
def push(installation: Installation, how: How) -> None:
    accounts = Accounts(installation.settings.section(SlurmControlSettings) or SlurmControlSettings())
    wanted = lambda: {accounts.key("abc", "Fairshare"): Wanted("5", "why")}
    change(installation, how, Part("shares", accounts, wanted))
"""

import difflib
import functools
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import click

from gridtally.api.client import Client
from gridtally.cli.installation import Installation
from gridtally.cli.options import Command, with_options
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
    purpose: str
    """Names the file, under control/ in the home, that says how to undo it."""
    target: ControlTarget
    wanted: Callable[[], Mapping[Key, Wanted]]
    """All that is wanted now: whatever it leaves out is restored. An undo does not call it."""


def change_options(command: Command) -> Command:
    """The command gets a `how`."""

    @functools.wraps(command)
    def changing(*args: Any, **given: Any) -> Any:
        how = ChangeFlags(*(given.pop(name) for name in ChangeFlags._fields))
        return command(*args, how=how, **given)

    flags = {
        "--apply": "Carry out the plan. Without it, nothing is changed.",
        "--undo": "Plan to restore what was there before Gridtally changed it.",
        "--force": "Also replace what was changed by hand.",
        "--allow-stale": "Go on although the books may be out of date.",
        "--diff": "Also show the lines that change in files.",
    }
    options = [click.option(flag, is_flag=True, help=text) for flag, text in flags.items()]
    return with_options(changing, [*options, output_option])


scheduler_option = click.option(
    "--scheduler",
    type=click.Choice(["slurm", "htcondor"], case_sensitive=False),
    help="[default: those that the settings have a section for]",
)


def chosen_schedulers(
    installation: Installation, only: str | None
) -> tuple[SlurmControlSettings | None, HTCondorControlSettings | None]:
    settings = installation.settings
    if only == "slurm":
        return settings.section(SlurmControlSettings) or SlurmControlSettings(), None
    if only == "htcondor":
        return None, settings.section(HTCondorControlSettings) or HTCondorControlSettings()
    if not settings.section(SlurmControlSettings) and not settings.section(HTCondorControlSettings):
        raise click.UsageError("Give --scheduler, or put a `slurm` or `htcondor` section in the settings.")
    return settings.section(SlurmControlSettings), settings.section(HTCondorControlSettings)


def plan_or_apply(installation: Installation, how: ChangeFlags, *parts: Goal) -> None:
    every = [ChangeRecord(installation.home, part.purpose, part.target) for part in parts]
    with ExitStack() as locks:
        for changes in every if how.apply else ():
            locks.enter_context(changes.alone())
        try:
            if not how.undo:
                _require_fresh(installation.client, allow_stale=how.allow_stale)
            plans = [
                changes.plan({} if how.undo else part.wanted(), force=how.force)
                for changes, part in zip(every, parts, strict=True)
            ]
        except UnavailableError as error:
            raise UnavailableError(f"holding still, nothing was changed: {error}") from error
        for changes, steps in zip(every, plans, strict=True) if how.apply else ():
            changes.carry_out(steps)
    if how.undo and not any(plans):
        warn(f"{installation.home} has no record of a change; was it made with another --home?")
    _show_plan([step for steps in plans for step in steps], how)


def _require_fresh(client: Client, *, allow_stale: bool) -> None:
    # Empty books are what a forgotten --server gives, and acting on them would lift every limit.
    if not client.call(query.ListSitesRequest(), query.ListSitesResponse).sites:
        raise UnavailableError("these books are empty; check --server and --home")
    doubts = client.call(query.ListSourcesRequest(), query.ListSourcesResponse).warnings
    if doubts and not allow_stale:
        raise UnavailableError("; ".join(doubts))
    warn(*doubts)


def _show_plan(steps: list[PlanStep], how: ChangeFlags) -> None:
    show([_row(step, how) for step in steps], COLUMNS, how.output, table=COLUMNS[:-1])
    for step in steps if how.diff and how.output == "table" else ():
        if step.key.setting == CONTENT:
            name, now = step.key.subject, step.now or ""
            for line in difflib.unified_diff(
                now.splitlines(), step.then.splitlines(), name, name, lineterm=""
            ):
                say(line)
    writes = sum(step.writes for step in steps)
    if not writes:
        click.echo("Nothing to change.", err=True)
    elif how.apply:
        click.echo(f"Made {count(writes, 'change')}.", err=True)
    else:
        click.echo(f"This is only a plan: add --apply to make {count(writes, 'change')}.", err=True)


def _row(step: PlanStep, how: ChangeFlags) -> Row:
    now, then = step.now, step.then
    if step.key.setting == CONTENT:
        now, then = (count(len(text.splitlines()), "line") if text else "" for text in (now or "", then))
    return dict(
        zip(COLUMNS, (step.action, *step.key, now, then, step.why, how.apply and step.writes), strict=True)
    )
