"""The command `gridtally enforce`."""

from copy import deepcopy

import click

from gridtally.api.client import pages
from gridtally.atomic_files import whole_file
from gridtally.cli.installation import Installation
from gridtally.cli.output import warn
from gridtally.scheduling.control import options
from gridtally.scheduling.control.htcondor import ConfigFiles
from gridtally.scheduling.control.settings import (
    EnforcementRules,
    HTCondorControlSettings,
    SlurmControlSettings,
)
from gridtally.scheduling.enforcement.htcondor import wanted_config
from gridtally.scheduling.enforcement.rules import AccountJudge, keep_stricter
from gridtally.scheduling.enforcement.slurm import wanted_limits
from gridtally.scheduling.enforcement.slurm_limits import SlurmLimits
from gridtally_probe.errors import UnavailableError
from gridtally_probe.private_files import PRIVATE_FILE
from gridtally_probe.wire.enforcement_pb2 import ListStandingsRequest, ListStandingsResponse, Place


@click.command()
@options.scheduler_option
@options.change_options
def enforce(installation: Installation, scheduler: str | None, flags: options.ChangeFlags) -> None:
    """Keep the scheduler's jobs within their projects' hours.

    A job that does not fit under its project's ceiling, or its owner's cap, waits. Past 100% a project's
    priority is lowered. Once it is suspended, or past its ceiling or its last day in every category, it is
    blocked. A top-up or a refund lifts the limits. Running jobs are never touched. Run it on the
    scheduler's host, every few minutes.
    """
    missing_peers: set[str] = set()

    def judge(place: Place, rules: EnforcementRules) -> AccountJudge:
        standings = _standings(installation, place, flags)
        missing_peers.update(standings.missing_peers)
        return AccountJudge(standings, rules)

    def slurm_goal(settings: SlurmControlSettings) -> options.Goal:
        accounts, rules = SlurmLimits(settings), settings.enforcement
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
    if missing_peers and not flags.allow_stale:
        raise UnavailableError(f"no limit was lifted, as {', '.join(sorted(missing_peers))} did not answer")


def _standings(installation: Installation, place: Place, flags: options.ChangeFlags) -> ListStandingsResponse:
    """Asks how the projects stand. While a peer is silent, the figures last applied are the most they get."""
    standings, *rest = pages(installation.client, ListStandingsRequest(place=place), ListStandingsResponse)
    for page in rest:
        standings.projects.extend(page.projects)
        standings.missing_peers.extend(page.missing_peers)
    path = installation.home / "control" / f"standings-{place.scheduler}.pb"
    if standings.missing_peers and not flags.allow_stale:
        if not path.exists():
            raise UnavailableError(
                f"{standings.missing_peers[0]} did not answer, and no earlier run is on record"
            )
        keep_stricter(standings, ListStandingsResponse.FromString(path.read_bytes()))
    if flags.apply:
        without_logins = deepcopy(standings)
        for project in without_logins.projects:
            project.ClearField("default_logins")
            for standing in project.categories:
                standing.ClearField("holds")
                standing.ClearField("member_left_millis")
        with whole_file(path, PRIVATE_FILE) as stream:
            stream.write(without_logins.SerializeToString())
    return standings
