"""Enforcement as settings of Slurm accounts."""

from collections.abc import Callable, Iterator, Mapping

from gridtally.scheduling.control.quoting import UnsafeNameError
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import SlurmEnforcement
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.enforcement.rules import AccountJudge, Restriction, Verdict

Warn = Callable[[str], None]


def wanted_limits(
    accounts: SlurmAccounts, judge: AccountJudge, rules: SlurmEnforcement, warn: Warn
) -> dict[Key, Wanted]:
    parents = accounts.parents()
    associations = accounts.associations(accounts.cluster, ["Priority"])
    verdicts = _verdicts(judge, parents, {account for user, account, _ in associations if user}, warn)
    lowered = {"Priority": str(rules.low_priority)}
    # Unlike MaxSubmitJobs, the Grp limits also bind a user who has a value of their own.
    blocked = {"GrpSubmitJobs": "0"} | ({"GrpJobs": "0"} if rules.hold_queued else lowered)
    found: dict[Key, Wanted] = {}
    for account, (measure, why) in verdicts.items():
        try:
            for field, value in (blocked if measure == Restriction.BLOCK else lowered).items():
                found[accounts.key(account, field)] = Wanted(value, why)
        except UnsafeNameError as error:
            warn(f"{error}, so it is not limited ({why})")
    low = {account for account, verdict in verdicts.items() if verdict.measure == Restriction.LOWER}
    if low:
        for doubt in _why_not_lowered(accounts, associations, low, rules.low_priority):
            warn(doubt)
    if len(low) < len(verdicts):
        for doubt in _why_not_blocked(accounts):
            warn(doubt)
    return found


def _verdicts(
    judge: AccountJudge, parents: Mapping[str, str], with_users: set[str], warn: Warn
) -> dict[str, Verdict]:
    """A limit also binds the accounts below, so an account gets no more than the least of them deserves."""
    own = {account: judge.verdict(account) for account in parents if account != "root"}
    most = {account: verdict.measure for account, verdict in own.items()}
    for account in with_users & own.keys():
        for above in _ancestors(parents, account):
            most[above] = min(most.get(above, Restriction.NONE), own[account].measure)
    branches = set(parents.values())
    found = {}
    for account, verdict in own.items():
        if account in with_users or account not in branches:
            if most[account] < verdict.measure:
                warn(
                    f"{account} is not fully limited, as that would bind the accounts below it: "
                    f"move its own users to a sub-account ({verdict.why})"
                )
            if most[account]:
                found[account] = verdict._replace(measure=most[account])
    return found


def _ancestors(parents: Mapping[str, str], account: str) -> Iterator[str]:
    for _ in parents:  # A damaged tree can hold a loop.
        if not (account := parents.get(account, "")):
            return
        yield account


def _why_not_lowered(
    accounts: SlurmAccounts, associations: list[list[str]], low: set[str], value: int
) -> Iterator[str]:
    configuration = accounts.configuration
    if "multifactor" not in configuration.get("PriorityType", "") or not int(
        configuration.get("PriorityWeightAssoc", 0)
    ):
        yield "a low priority has no effect without priority/multifactor and a PriorityWeightAssoc"
    priorities = {account: int(each) for user, account, each in associations if each and not user}
    if not any(each > value for each in priorities.values()):
        yield "no account has a higher priority yet: run `sacctmgr modify account root set Priority=100`"
    for user, account, priority in associations:
        if user and priority and account in low:
            yield f"{user} keeps a Priority of their own under {account}"


def _why_not_blocked(accounts: SlurmAccounts) -> Iterator[str]:
    if "limits" not in accounts.configuration.get("AccountingStorageEnforce", ""):
        yield "a block has no effect until AccountingStorageEnforce in slurm.conf includes limits"
    for name, limit in accounts.commands.table(2, "sacctmgr", "-nP", "show", "qos", "format=Name,GrpSubmit"):
        if limit:
            yield f"the QOS {name} has a GrpSubmitJobs of its own, which outranks a block"
