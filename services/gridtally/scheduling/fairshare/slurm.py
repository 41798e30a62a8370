"""Works out the Fairshare of each Slurm account that stands for a project, a group or an experiment."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.scheduling.control.quoting import UnsafeNameError, shortened_list
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally_probe.wire.fairshare_pb2 import ProjectShare

SETTING = "Fairshare"
MAX_TOTAL = 10**9
"""Slurm adds up siblings' shares in 32 bits, and reads 2^31 - 1 as `parent`."""


class AccountShare(NamedTuple):
    hours: float
    whose: str


def wanted_shares(
    accounts: SlurmAccounts, projects: Sequence[ProjectShare]
) -> tuple[dict[Key, Wanted], list[str]]:
    """Returns the wanted shares, and warnings. It creates or moves no account, and leaves users alone."""
    parents = accounts.parents()
    shares = dict(_project_shares(parents.keys() - {"root"}, projects))
    shares |= _group_shares(parents, shares, projects)
    keys, warnings = {}, []
    for account in shares:
        try:
            keys[account] = accounts.key(account, SETTING)
        except UnsafeNameError as error:
            warnings.append(str(error))
    current = accounts.read(list(keys.values())) if keys else {}
    keys = {account: key for account, key in keys.items() if current.get(key) != "parent"}
    scale = _scale([shares[account].hours for account in keys])
    wanted = {}
    for account, key in keys.items():
        hours, whose = shares[account]
        why = f"{hours:,.10g} h granted to {whose}" if hours else f"no valid grant for {whose}"
        wanted[key] = Wanted(str(max(round(hours * scale), 1 if hours else 0)), why)
    contested = {parents[account] for account in keys}
    if others := [name for name, parent in parents.items() if parent in contested and name not in shares]:
        warnings.append(
            "beside these shares, those of other accounts stay as they are: "
            f"{shortened_list(sorted(others), 10)}"
        )
    return wanted, warnings


def _project_shares(
    accounts: Collection[str], projects: Sequence[ProjectShare]
) -> Iterator[tuple[str, AccountShare]]:
    by_stem = map_reduce(accounts, lambda account: account.partition("@")[0])
    for share in projects:
        hours = {category.lower(): (category, amount) for category, amount in share.granted_hours.items()}
        # An old name that Slurm still knows must not take half of a renamed project's share.
        names = [share.project] if share.project.lower() in by_stem else share.aliases
        stems = {name.lower() for name in names} & by_stem.keys()
        for account in (account for stem in stems for account in by_stem[stem]):
            if "@" not in account:
                yield account, AccountShare(sum(share.granted_hours.values()) / len(stems), share.project)
            elif (suffix := account.partition("@")[2]) in hours:
                category, amount = hours[suffix]
                yield account, AccountShare(amount / len(stems), f"{share.project} in {category}")


def _group_shares(
    parents: Mapping[str, str], shares: Mapping[str, AccountShare], projects: Sequence[ProjectShare]
) -> dict[str, AccountShare]:
    """An account named after a group or experiment gets the sum of the projects that Slurm has under it."""
    names = {name.lower() for project in projects for name in (project.group, project.experiment)}
    sums: dict[str, float] = {}
    for account, share in shares.items():
        while (account := parents.get(account, "")) and account not in shares:
            if account in names and account != "root":
                sums[account] = sums.get(account, 0) + share.hours
    return {account: AccountShare(hours, f"the projects under {account}") for account, hours in sums.items()}


def _scale(hours: Sequence[float]) -> float:
    """Returns the shares per hour: 1, unless the sum is too large for Slurm or rounding costs over 1%."""
    scale, total = 1.0, sum(hours)
    while total * scale > MAX_TOTAL:
        scale /= 10
    while total * scale * 10 <= MAX_TOTAL and any(
        abs(round(amount * scale) - amount * scale) > amount * scale / 100 for amount in hours
    ):
        scale *= 10
    return scale
