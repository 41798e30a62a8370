"""The command `gridtally enforce`."""

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import warn
from gridtally.scheduling.control import options
from gridtally.scheduling.control.htcondor import ConfigFiles
from gridtally.scheduling.control.settings import (
    EnforcementRules,
    HTCondorControlSettings,
    SlurmControlSettings,
)
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.enforcement.htcondor import wanted_config
from gridtally.scheduling.enforcement.rules import AccountJudge
from gridtally.scheduling.enforcement.slurm import wanted_limits
from gridtally_probe.wire.enforcement_pb2 import ListStandingsRequest, ListStandingsResponse, Place


@click.command()
@options.scheduler_option
@options.change_options
@pass_installation
def enforce(installation: Installation, scheduler: str | None, flags: options.ChangeFlags) -> None:
    """Lower or block the projects that are out of hours.

    Past 100% a project's priority is lowered. Past its ceiling or its last day it is blocked. A top-up
    or a refund lifts both. Running jobs are never touched. Run it on the scheduler's host.
    """

    def judge(place: Place, rules: EnforcementRules) -> AccountJudge:
        answers = list(pages(installation.client, ListStandingsRequest(place=place), ListStandingsResponse))
        projects = [project for answer in answers for project in answer.projects]
        return AccountJudge(projects, answers[0].categories, rules)

    def slurm_goal(settings: SlurmControlSettings) -> options.Goal:
        accounts, rules = SlurmAccounts(settings), settings.enforcement
        return options.Goal(
            "enforce-slurm",
            accounts,
            lambda: wanted_limits(accounts, judge(accounts.place, rules), rules, warn),
        )

    def htcondor_goal(settings: HTCondorControlSettings) -> options.Goal:
        files, rules = ConfigFiles(settings), settings.enforcement
        return options.Goal(
            "enforce-htcondor", files, lambda: wanted_config(files, judge(files.place, rules), rules, warn)
        )

    options.plan_or_apply(
        installation, flags, *options.scheduler_goals(installation, scheduler, slurm_goal, htcondor_goal)
    )
