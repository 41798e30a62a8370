"""The command `gridtally submit-checks`."""

import click

from gridtally.cli.installation import Installation
from gridtally.cli.output import warn
from gridtally.scheduling.control import options
from gridtally.scheduling.control.htcondor import ConfigFiles
from gridtally.scheduling.control.settings import HTCondorControlSettings, SlurmControlSettings
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.submit_checks.htcondor import wanted_checks
from gridtally.scheduling.submit_checks.slurm import PluginFiles
from gridtally_probe.errors import InputError
from gridtally_probe.wire.enforcement_pb2 import GetSubmitRulesRequest, GetSubmitRulesResponse, Place


@click.command("submit-checks")
@options.scheduler_option
@options.change_options
def submit_checks(installation: Installation, scheduler: str | None, flags: options.ChangeFlags) -> None:
    """Have the scheduler fill in and check each job's account.

    It writes job_submit.lua for Slurm, or submit transforms and requirements for HTCondor, and the
    snapshot of members, rules, suspensions and caps that they read.
    Run it on the scheduler's host, and again to refresh.
    """

    def rules(place: Place) -> GetSubmitRulesResponse:
        answer = installation.client.call(GetSubmitRulesRequest(place=place), GetSubmitRulesResponse)
        if not answer.projects:
            raise InputError(
                "no project is registered or has a grant, so there is nothing to check jobs against"
            )
        return answer

    def slurm_goal(settings: SlurmControlSettings) -> options.Goal:
        accounts = SlurmAccounts(settings)
        plugin = PluginFiles(accounts, settings.submit_checks)
        return options.Goal("submit-checks-slurm", plugin, lambda: plugin.wanted(rules(accounts.place), warn))

    def htcondor_goal(settings: HTCondorControlSettings) -> options.Goal:
        files = ConfigFiles(settings)
        return options.Goal(
            "submit-checks-htcondor", files, lambda: wanted_checks(files, settings, rules(files.place), warn)
        )

    options.plan_or_apply(
        installation, flags, *options.scheduler_goals(installation, scheduler, slurm_goal, htcondor_goal)
    )
