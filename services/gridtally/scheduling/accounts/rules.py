"""Works out the accounts and associations that Slurm needs for the registry's projects and members."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.scheduling.control.rules import Key, Managed, Wanted

PARENT = "Parent"
"""The subject is CLUSTER/ACCOUNT. Without a parent, the account does not exist."""
DEFAULT = "DefaultAccount"
"""The subject is CLUSTER//LOGIN."""
ASSOCIATION = "Association"
"""The subject is CLUSTER/ACCOUNT/LOGIN/PARTITION, without the last part if it is for all partitions."""
EXISTS = "yes"
"""An association's value is this, followed by its own settings, so that an undo can bring them back."""


class ProjectPeople(NamedTuple):
    name: str
    aliases: Sequence[str]
    group: str
    logins: Collection[str]
    lists_members: bool
    """If the registry does not list the project's members, nobody is taken out of its accounts."""
    categories: Collection[str] | None
    """The project has hours of these categories here. With None it has hours elsewhere only."""


class Association(NamedTuple):
    account: str
    login: str
    key: Key


def wanted_accounts(
    cluster: str,
    projects: Sequence[ProjectPeople],
    default_projects: Mapping[str, str],
    current: Mapping[Key, str],
    managed: Mapping[Key, Managed],
    coordinators: Mapping[str, Collection[str]],
) -> dict[Key, Wanted]:
    """Starts from Slurm as it was without Gridtally's changes, so that a second plan wants the same."""
    prefix = f"{cluster}/"
    before = {**current, **{key: record.original for key, record in managed.items()}}
    before = {key: value for key, value in before.items() if value and key.subject.startswith(prefix)}
    parents = {
        key.subject.removeprefix(prefix): value for key, value in before.items() if key.setting == PARENT
    }
    listed = [
        Association(key.subject.split("/")[1], key.subject.split("/")[2], key)
        for key in before
        if key.setting == ASSOCIATION
    ]
    users_of = map_reduce(listed, lambda association: association.account)
    accounts_of = map_reduce(sorted(parents), lambda account: account.partition("@")[0])
    suffixes = {account.partition("@")[2] for account in parents} - {""}
    inner = set(parents.values()) - users_of.keys()
    wanted: dict[Key, Wanted] = {}
    for project in projects:
        names = [name.lower() for name in (project.name, *project.aliases)]
        own = [account for name in names for account in accounts_of.get(name, ())]
        new = dict(_new_accounts(project, own, suffixes, parents))
        wanted |= {
            Key(prefix + name, PARENT): Wanted(above, f"for project {project.name}")
            for name, above in new.items()
        }
        fresh = [name for name in new if name.partition("@")[0] == names[0] and name not in new.values()]
        present = [association for account in own for association in users_of.get(account, ())]
        # Somebody who has only some of a project's accounts may be meant to, and gets no others.
        known = {association.login for association in present}
        # Moving in makes leaders of these people, who could run no job there.
        coordinating = {
            login
            for account in own
            for above in _lineage(parents, account)
            for login in coordinators.get(above, ())
        }
        for login in set(project.logins) - (coordinating - known):
            for account in fresh + [name for name in own if name not in inner and login not in known]:
                key = Key(f"{prefix}{account}/{login}", ASSOCIATION)
                wanted[key] = Wanted(current.get(key) or EXISTS, f"a member of {project.name}")
        for _, login, key in present if project.lists_members else ():
            if login not in project.logins and login != "root":
                wanted[key] = Wanted("", f"not a member of {project.name}")
    for key, record in managed.items():
        if key.setting == ASSOCIATION and key not in wanted and not record.original and current.get(key):
            wanted[key] = Wanted("", "no longer a member", mends=True)
    return wanted | _default_accounts(prefix, default_projects, before, wanted)


def _lineage(parents: Mapping[str, str], account: str) -> Iterator[str]:
    for _ in parents:  # A damaged tree can hold a loop.
        yield account
        if not (account := parents.get(account, "")):
            return


def _new_accounts(
    project: ProjectPeople,
    own: Sequence[str],
    suffixes: Collection[str],
    parents: Mapping[str, str],
) -> Iterator[tuple[str, str]]:
    """Yields each missing account with its parent. Accounts that Slurm had already are never moved."""
    name, group = project.name.lower(), project.group.lower()
    if project.categories is None:
        return
    if not own:
        if group and group != name and group not in parents:
            yield group, "root"
        yield name, group if group and group != name else "root"
    # Where accounts are called abc@cpu, there is one for each category that is granted.
    if not own or any("@" in account for account in own):
        used = {account.partition("@")[2] for account in own}
        above = name if not own or name in own else parents[own[0]]
        for suffix in sorted(
            {category.lower() for category in project.categories}.intersection(suffixes) - used
        ):
            yield f"{name}@{suffix}", above


def _default_accounts(
    prefix: str, default_projects: Mapping[str, str], before: Mapping[Key, str], wanted: Mapping[Key, Wanted]
) -> dict[Key, Wanted]:
    """Slurm refuses to remove the default account of a user who has others, so one of those takes over."""
    after = {**before, **{key: want.value for key, want in wanted.items()}}
    subjects = (key.subject.split("/") for key in sorted(after) if key.setting == ASSOCIATION and after[key])
    accounts_of = map_reduce(subjects, lambda parts: parts[2], lambda parts: parts[1])
    defaults = {}
    for login in {key.subject.split("/")[2] for key in wanted if key.setting == ASSOCIATION}:
        key, accounts = Key(f"{prefix}/{login}", DEFAULT), accounts_of.get(login, [""])
        if before.get(key, "") not in accounts:
            chosen = default_projects.get(login, "").lower()
            account = min(accounts, key=lambda name: name.partition("@")[0] != chosen)
            defaults[key] = Wanted(account, "it must be one of their accounts", mends=not account)
    return defaults
