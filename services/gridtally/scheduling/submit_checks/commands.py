"""`gridtally submit-checks`."""

import click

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
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.submit_checks.htcondor import wanted_checks
from gridtally.scheduling.submit_checks.slurm import PluginFiles
from gridtally_probe.errors import InputError
from gridtally_probe.wire.enforcement_pb2 import GetSubmitRulesRequest, GetSubmitRulesResponse, Place


@click.command("submit-checks")
@scheduler_option
@change_options
@pass_installation
def submit_checks(installation: Installation, scheduler: str | None, how: ChangeFlags) -> None:
    """Have the scheduler fill in and check each job's account.

    It writes job_submit.lua for Slurm, or submit transforms and requirements for HTCondor, and the
    snapshot of members and rules that they read. Run it on the scheduler's host, and again to refresh.
    """

    def rules(place: Place) -> GetSubmitRulesResponse:
        found = installation.client.call(GetSubmitRulesRequest(place=place), GetSubmitRulesResponse)
        if not found.projects:
            raise InputError("the books know no project, so there is nothing to check jobs against")
        return found

    slurm, htcondor = chosen_schedulers(installation, scheduler)
    parts = []
    if slurm:
        accounts = SlurmAccounts(slurm)
        plugin = PluginFiles(accounts, slurm.submit_checks)
        parts.append(
            Goal(
                "submit-checks-slurm",
                plugin,
                lambda: plugin.wanted(
                    rules(Place(scheduler="slurm", site=slurm.site, cluster=accounts.cluster)), warn
                ),
            )
        )
    if htcondor:
        files, place = ConfigFiles(htcondor), Place(scheduler="htcondor", site=htcondor.site)
        parts.append(
            Goal("submit-checks-htcondor", files, lambda: wanted_checks(files, htcondor, rules(place), warn))
        )
    plan_or_apply(installation, how, *parts)
