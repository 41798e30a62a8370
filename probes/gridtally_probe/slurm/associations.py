"""Who may use which account, through sacctmgr."""

from collections import defaultdict

from gridtally_probe.slurm.commands import Commands
from gridtally_probe.wire.usage_pb2 import AccountUsers

ROOT_ACCOUNT = "root"
"""The top of Slurm's tree, which is no project."""


def account_users(commands: Commands, cluster: str) -> list[AccountUsers]:
    """A user of an account cannot submit to its children, so parents do not count."""
    logins: dict[str, set[str]] = defaultdict(set)
    query = ("show", "assoc", f"cluster={cluster}", "format=account,user", "WOPLimits")
    for account, login in commands.table(2, "sacctmgr", "-nP", *query):
        if login and account != ROOT_ACCOUNT:
            logins[account].add(login)
    return [AccountUsers(account=account, logins=sorted(logins[account])) for account in sorted(logins)]
