"""Enforces limits through the settings of Slurm accounts."""

from collections.abc import Iterator, Mapping

from gridtally.scheduling.control.quoting import UnsafeNameError, Warn
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import SlurmEnforcement
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.enforcement.rules import AccountJudge, Restriction, Verdict


def wanted_limits(
    accounts: SlurmAccounts, judge: AccountJudge, rules: SlurmEnforcement, warn: Warn
) -> dict[Key, Wanted]:
    parents = accounts.parents()
    associations = accounts.associations(accounts.cluster, ["Priority"])
    verdicts = _verdicts(judge, parents, {account for user, account, _ in associations if user}, warn)
    lowered = {"Priority": str(rules.low_priority)}
    # Unlike MaxSubmitJobs, the Grp limits also bind a user who has a value of their own.
    blocked = {"GrpSubmitJobs": "0"} | ({"GrpJobs": "0"} if rules.hold_queued else lowered)
    wanted: dict[Key, Wanted] = {}
    for account, (restriction, why) in verdicts.items():
        try:
            for field, value in (blocked if restriction == Restriction.BLOCK else lowered).items():
                wanted[accounts.key(account, field)] = Wanted(value, why)
        except UnsafeNameError as error:
            warn(f"{error}, so it is not limited ({why})")
    low = {account for account, verdict in verdicts.items() if verdict.restriction == Restriction.LOWER}
    if low:
        for warning in _why_not_lowered(accounts, associations, low, rules.low_priority):
            warn(warning)
    if len(low) < len(verdicts):
        for warning in _why_not_blocked(accounts):
            warn(warning)
    return wanted


def _verdicts(
    judge: AccountJudge, parents: Mapping[str, str], with_users: set[str], warn: Warn
) -> dict[str, Verdict]:
    """Judges every account. A limit binds sub-accounts too, so a parent gets the mildest of their limits."""
    deserved = {account: judge.verdict(account) for account in parents if account != "root"}
    allowed = {account: verdict.restriction for account, verdict in deserved.items()}
    for account in with_users & deserved.keys():
        for above in _ancestors(parents, account):
            allowed[above] = min(allowed.get(above, Restriction.NONE), deserved[account].restriction)
    branches = set(parents.values())
    verdicts = {}
    for account, verdict in deserved.items():
        if account in with_users or account not in branches:
            if allowed[account] < verdict.restriction:
                warn(
                    f"{account} is not fully limited, as that would bind the accounts below it: "
                    f"move its own users to a sub-account ({verdict.why})"
                )
            if allowed[account]:
                verdicts[account] = verdict._replace(restriction=allowed[account])
    return verdicts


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
    priorities = {account: int(priority) for user, account, priority in associations if priority and not user}
    if not any(priority > value for priority in priorities.values()):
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
