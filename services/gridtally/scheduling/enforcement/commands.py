"""`gridtally enforce`."""

from functools import partial

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import warn
from gridtally.scheduling.control.htcondor import ConfigFiles
from gridtally.scheduling.control.options import (
    ChangeFlags,
    Goal,
    change_options,
    chosen_schedulers,
    plan_or_apply,
    scheduler_option,
)
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.enforcement import htcondor as enforce_htcondor
from gridtally.scheduling.enforcement import slurm as enforce_slurm
from gridtally.scheduling.enforcement.rules import AccountJudge
from gridtally_probe.wire.enforcement_pb2 import ListStandingsRequest, ListStandingsResponse, Place


@click.command()
@scheduler_option
@change_options
@pass_installation
def enforce(installation: Installation, scheduler: str | None, how: ChangeFlags) -> None:
    """Lower or block the projects that are out of hours.

    Past 100% a project's priority is lowered. Past its ceiling or its last day it is blocked. A top-up
    or a refund lifts both. Running jobs are never touched. Run it on the scheduler's host.
    """
    slurm, htcondor = chosen_schedulers(installation, scheduler)
    judge = partial(_judge, installation)
    parts = []
    if slurm:
        accounts, limits = SlurmAccounts(slurm), slurm.enforcement
        parts.append(
            Goal(
                "enforce-slurm",
                accounts,
                lambda: enforce_slurm.wanted_limits(
                    accounts,
                    judge(Place(scheduler="slurm", site=slurm.site, cluster=accounts.cluster), limits),
                    limits,
                    warn,
                ),
            )
        )
    if htcondor:
        files, rules = ConfigFiles(htcondor), htcondor.enforcement
        place = Place(scheduler="htcondor", site=htcondor.site)
        parts.append(
            Goal(
                "enforce-htcondor",
                files,
                lambda: enforce_htcondor.wanted_config(files, judge(place, rules), rules, warn),
            )
        )
    plan_or_apply(installation, how, *parts)


def _judge(installation: Installation, place: Place, rules: EnforcementRules) -> AccountJudge:
    answers = list(pages(installation.client, ListStandingsRequest(place=place), ListStandingsResponse))
    return AccountJudge(
        (each for answer in answers for each in answer.projects), answers[0].categories, rules
    )
