"""Defines `gridtally accounts`, which keeps Slurm's accounts and associations in step with the registry."""

from collections.abc import Iterator

import click

from gridtally.api.client import Client, pages
from gridtally.cli.installation import Installation
from gridtally.cli.output import warn
from gridtally.scheduling.accounts.rules import PARENT, ProjectPeople, wanted_accounts
from gridtally.scheduling.accounts.slurm import SlurmAssociations
from gridtally.scheduling.control.options import ChangeFlags, Goal, change_options, plan_or_apply
from gridtally.scheduling.control.quoting import safe_names, slurm_name
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.service import ChangeRecord
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally_probe.wire import enforcement_pb2 as wire

PURPOSE = "accounts-slurm"


@click.command()
@change_options
def accounts(installation: Installation, flags: ChangeFlags) -> None:
    """Create Slurm's accounts and associations from the registry, and remove those of people who have left.

    A new project gets an account below its group's, which follows it to another group. Accounts that
    Slurm already has are never moved or removed, and nobody is taken out of a project whose members the
    registry does not list. Whoever coordinates an account in Slurm needs no association to lead it, and
    gets none.
    """
    slurm = SlurmAccounts(installation.settings.section(SlurmControlSettings) or SlurmControlSettings())
    target = SlurmAssociations(slurm, installation.home)
    record = ChangeRecord(installation.home, PURPOSE, target)

    def wanted() -> dict[Key, Wanted]:
        client = installation.client
        rules = client.call(wire.GetSubmitRulesRequest(place=slurm.place), wire.GetSubmitRulesResponse)
        keeps_case = (
            "preservecaseuser" in slurm.commands.configuration("sacctmgr").get("Parameters", "").lower()
        )
        for user in () if keeps_case else rules.users:
            user.login = user.login.lower()
        return wanted_accounts(
            slurm.cluster,
            list(_projects(client, slurm.place, rules)),
            {user.login: user.default_project for user in rules.users},
            target.listed(slurm.cluster),
            record.managed(),
            target.coordinators(),
        )

    if flags.apply:
        with record.locked():
            target.bring_back()
    if flags.undo or flags.apply:
        forget_erased(installation.client, slurm.place, record, also_added=False)
    # Membership does not depend on how recent the usage is.
    plan_or_apply(installation, flags._replace(allow_stale=True), Goal(PURPOSE, target, wanted))
    if flags.apply and not flags.undo:
        forget_erased(installation.client, slurm.place, record, also_added=True)


def forget_erased(client: Client, place: wire.Place, record: ChangeRecord, *, also_added: bool) -> None:
    """Takes erased logins out of the undo record, so that nothing brings them back.

    What Gridtally has added for them must stay on record until it has been removed.
    """
    with record.locked():
        logins = {
            key: key.subject.split("/")[2]
            for key, managed in record.managed().items()
            if key.setting != PARENT and (also_added or managed.original)
        }
        if logins:
            request = wire.GetSubmitRulesRequest(place=place, remembered_logins=set(logins.values()))
            erased = set(client.call(request, wire.GetSubmitRulesResponse).erased_logins)
            record.forget({key for key, login in logins.items() if login in erased})


def _projects(
    client: Client, place: wire.Place, rules: wire.GetSubmitRulesResponse
) -> Iterator[ProjectPeople]:
    standings = {
        standing.project: standing.categories
        for page in pages(client, wire.ListStandingsRequest(place=place), wire.ListStandingsResponse)
        for standing in page.projects
    }
    safe = set(safe_names(slurm_name, (user.login for user in rules.users), warn))
    logins: dict[str, set[str]] = {}
    for user in rules.users:
        for name in user.projects if user.login in safe and not user.login.startswith("erased-") else ():
            logins.setdefault(name, set()).add(user.login)
    for project in rules.projects:
        if project.name.lower() != "root" and any(safe_names(slurm_name, [project.name], warn)):
            granted = standings.get(project.name, ())
            here = [standing.category for standing in granted if standing.charged_here]
            yield ProjectPeople(
                project.name,
                project.aliases,
                next(safe_names(slurm_name, filter(None, [project.group]), warn), ""),
                logins.get(project.name, set()),
                bool(project.members),
                here if here or not granted else None,
            )
