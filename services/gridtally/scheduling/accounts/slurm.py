"""Reads, creates and removes Slurm's accounts and associations through sacctmgr."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from more_itertools import chunked, map_reduce

from gridtally.atomic_files import whole_file
from gridtally.scheduling.accounts.rules import ASSOCIATION, DEFAULT, EXISTS, PARENT
from gridtally.scheduling.control.quoting import slurm_name
from gridtally.scheduling.control.rules import Key, PlanStep
from gridtally.scheduling.control.slurm import ACCOUNTS_PER_CALL, SlurmAccounts
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import PRIVATE_FILE

_SETTINGS = (
    *("Fairshare", "Priority", "QOS", "DefaultQOS", "GrpJobs", "GrpJobsAccrue", "GrpSubmitJobs", "GrpWall"),
    *("GrpTRES", "GrpTRESMins", "GrpTRESRunMins", "MaxJobs", "MaxJobsAccrue", "MaxSubmitJobs", "MaxWall"),
    *("MaxTRES", "MaxTRESPerNode", "MaxTRESMins", "MinPrioThreshold"),
)


class SlurmAssociations:
    takes_over = True

    def __init__(self, slurm: SlurmAccounts, home: Path) -> None:
        self._commands, self._aside_file = slurm.commands, home / "control" / "accounts-aside.moves"

    def listed(self, cluster: str) -> dict[Key, str]:
        """Returns all that a cluster has. Settings are an association's own, without those it inherits."""
        where, fields = (
            f"cluster={slurm_name(cluster)}",
            ("Account", "User", "Partition", "ParentName", *_SETTINGS),
        )
        values = {}
        for account, login, partition, parent, *settings in self._commands.table(
            len(fields),
            "sacctmgr",
            "-nP",
            "show",
            "assoc",
            "woplimits",
            "withrawqoslevel",
            where,
            f"format={','.join(fields)}",
        ):
            if login:
                own = [f"{name}={value}" for name, value in zip(_SETTINGS, settings, strict=True) if value]
                subject = f"{cluster}/{account}/{login}/{partition}".removesuffix("/")
                values[Key(subject, ASSOCIATION)] = " ".join(
                    [EXISTS, *(text for text in own if text != "Fairshare=1")]
                )
            else:
                values[Key(f"{cluster}/{account}", PARENT)] = parent
        if not values:
            raise InputError(f"slurm.cluster: slurmdbd has no cluster {cluster}")
        for login, account in self._commands.table(
            2, "sacctmgr", "-nP", "show", "assoc", "onlydefaults", where, "format=User,Account"
        ):
            values[Key(f"{cluster}//{login}", DEFAULT)] = account
        return values

    def coordinators(self) -> dict[str, list[str]]:
        rows = self._commands.table(
            2, "sacctmgr", "-nP", "show", "account", "withcoord", "format=Account,Coord"
        )
        return {account: logins.split(",") for account, logins in rows}

    def read(self, keys: Sequence[Key]) -> dict[Key, str]:
        values: dict[Key, str] = {}
        for cluster in {key.subject.partition("/")[0] for key in keys}:
            values |= self.listed(cluster)
        return {key: values.get(key, "") for key in keys}

    def write(self, steps: Sequence[PlanStep]) -> None:
        refusals = []
        for cluster, own in map_reduce(steps, lambda step: step.key.subject.partition("/")[0]).items():
            # Each project has other members, and so needs a command of its own, but one sacctmgr runs many.
            for batch in chunked(_additions(own), ACCOUNTS_PER_CALL):
                script = "".join(f"{' '.join(words)} cluster={slurm_name(cluster)}\n" for words in batch)
                list(self._commands.lines("sacctmgr", "-i", standard_input=f"{script}exit\n".encode()))
            self._move_accounts(cluster, own)
            for words in self._changes(cluster, own):
                try:
                    self._change(cluster, *words)
                except UnavailableError as error:
                    # Slurm keeps whoever still has jobs, and that must not hold up the other removals.
                    if words[0] != "delete":
                        raise
                    refusals.append(f"{' '.join(words)}: {error}")
        if refusals:
            raise UnavailableError(
                f"all is done but this; try again once their jobs have ended: {refusals[0]}"
            )

    def _change(self, cluster: str, *words: str) -> None:
        list(self._commands.lines("sacctmgr", "-i", *words, f"cluster={slurm_name(cluster)}"))

    def _move_accounts(self, cluster: str, steps: Sequence[PlanStep]) -> None:
        """Moves each account without its sub-accounts, which step aside and then return.

        Slurm 23.11 to 24.11 tells only an account's children of a move. Users further down would drop out
        of its fair-share tree.
        """
        for step in steps:
            if step.key.setting == PARENT and step.planned and step.current not in ("", step.planned):
                account, parents = _names(step)[0], self._parents(cluster)
                below = _sub_accounts(parents, account)
                with whole_file(self._aside_file, PRIVATE_FILE) as stream:
                    stream.write(json.dumps([cluster, below[::-1]]).encode())
                try:
                    for name, _ in below:
                        self._move(cluster, name, parents[account])
                    self._move(cluster, account, step.planned)
                finally:
                    self.bring_back()

    def bring_back(self) -> None:
        """Returns the sub-accounts that have stepped aside, also after a move that was cut short."""
        if self._aside_file.exists():
            cluster, places = json.loads(self._aside_file.read_bytes())
            parents = self._parents(cluster)
            for name, parent in places:
                if parent in parents and parents.get(name, parent) != parent:
                    self._move(cluster, name, parent)
            self._aside_file.unlink()

    def _parents(self, cluster: str) -> dict[str, str]:
        listed = self.listed(cluster)
        return {key.subject.split("/")[1]: value for key, value in listed.items() if key.setting == PARENT}

    def _move(self, cluster: str, account: str, parent: str) -> None:
        new, where = f"parent={slurm_name(parent)}", f"name={slurm_name(account)}"
        self._change(cluster, "modify", "account", "set", new, "where", where)

    def _changes(self, cluster: str, steps: Sequence[PlanStep]) -> Iterator[list[str]]:
        """Yields the commands that follow the additions and moves. Each sees what earlier ones did."""
        by_setting = map_reduce(steps, lambda step: step.key.setting)
        accounts = {_names(step)[0]: step for step in by_setting.get(PARENT, ())}
        associations = by_setting.get(ASSOCIATION, ())
        defaults = {step.key.subject.split("/")[2]: step.planned for step in by_setting.get(DEFAULT, ())}
        if any(defaults.values()):
            now = self.listed(cluster)
            moving = [
                name
                for name in defaults
                if defaults[name] not in ("", now.get(Key(f"{cluster}//{name}", DEFAULT)))
            ]
            for account, logins in map_reduce(moving, defaults.__getitem__).items():
                for batch in _batches(logins):
                    yield [
                        "modify",
                        "user",
                        "set",
                        f"defaultaccount={slurm_name(account)}",
                        "where",
                        f"name={batch}",
                    ]
        if leaving := [step for step in associations if step.current and not step.planned]:
            now = self.listed(cluster)
            # A default account can only go last.
            is_default = {
                step: now.get(Key(f"{cluster}//{_names(step)[1]}", DEFAULT)) == _names(step)[0]
                for step in leaving
            }
            for last in (False, True):
                for words, logins in _grouped([step for step in leaving if is_default[step] == last]):
                    yield from (
                        ["delete", "user", "where", f"name={batch}", *words] for batch in _batches(logins)
                    )
        gone = {name for name, step in accounts.items() if step.current and not step.planned}
        while gone:
            # Removing an account removes all below it, so one that others have added to stays.
            now = self.listed(cluster)
            in_use = {
                value if key.setting == PARENT else key.subject.split("/")[1] for key, value in now.items()
            }
            if not (empty := sorted(gone - in_use)):
                break
            yield from (["delete", "account", "where", f"name={batch}"] for batch in _batches(empty))
            gone -= set(empty)


def _additions(steps: Sequence[PlanStep]) -> Iterator[list[str]]:
    """Yields the commands that add accounts, from the top of the tree, and then associations."""
    accounts = {_names(step)[0]: step for step in steps if step.key.setting == PARENT}
    associations = [step for step in steps if step.key.setting == ASSOCIATION]
    added = {
        name: slurm_name(step.planned) for name, step in accounts.items() if step.planned and not step.current
    }
    while added:
        ready = [name for name in added if added[name] not in added] or list(added)
        for parent, names in map_reduce(ready, added.pop).items():
            yield from (["add", "account", f"name={batch}", f"parent={parent}"] for batch in _batches(names))
    for words, logins in _grouped([step for step in associations if step.planned and not step.current]):
        yield from (["add", "user", f"name={batch}", *words] for batch in _batches(logins))


def _sub_accounts(parents: Mapping[str, str], account: str) -> list[tuple[str, str]]:
    """Returns the accounts below this one with their parents, the lowest first."""
    others = {name: parent for name, parent in parents.items() if name != account}  # This opens any loop.
    children = [name for name, parent in others.items() if parent == account]
    return [pair for child in children for pair in (*_sub_accounts(others, child), (child, account))]


def _names(step: PlanStep) -> list[str]:
    return [slurm_name(name) for name in step.key.subject.split("/")[1:]]


def _grouped(steps: Sequence[PlanStep]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yields the words that some associations share, with their logins."""

    def words(step: PlanStep) -> tuple[str, ...]:
        account, _, *partition = _names(step)
        # Unless it is told that there is no partition, a removal takes those of all partitions too.
        partitions = partition or ([] if step.planned else ['""'])
        return f"account={account}", *(f"partition={name}" for name in partitions), *step.planned.split()[1:]

    return iter(map_reduce(steps, words, lambda step: _names(step)[1]).items())


def _batches(names: Sequence[str]) -> Iterator[str]:
    return (",".join(map(slurm_name, batch)) for batch in chunked(names, ACCOUNTS_PER_CALL))
