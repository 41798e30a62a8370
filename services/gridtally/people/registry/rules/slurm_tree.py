"""Works out projects, groups and members from Slurm's tree of accounts."""

from collections.abc import Iterable, Iterator, Sequence

from more_itertools import map_reduce

from gridtally.people.registry.rules.sacctmgr import Record
from gridtally.spreadsheets.columns import LABEL
from gridtally.spreadsheets.tables import CsvTable
from gridtally_probe.errors import InputError

MAX_DEPTH = 100


def project_of(account: str) -> str:
    return account.partition("@")[0]


def slurm_trees(records: Sequence[Record]) -> list["SlurmTree"]:
    """Returns a tree for each cluster. Accounts, users and QOS are common to all clusters."""
    common = [record for record in records if record.kind != "association"]
    associations = [record for record in records if record.kind == "association"]
    by_cluster = map_reduce(associations, lambda record: record.fields.get("cluster", "").lower())
    if "" in by_cluster and len(by_cluster) == 2:
        by_cluster = {max(by_cluster): associations}
    return [SlurmTree(cluster, [*listed, *common]) for cluster, listed in sorted(by_cluster.items())]


class SlurmTree:
    """An account that has users, or nothing below it, is a project. Above it are its group and experiment."""

    def __init__(self, cluster: str, records: Sequence[Record]) -> None:
        self.cluster = cluster
        self.source = f"slurm-{cluster}" if cluster else "slurm"
        self.associations = [record for record in records if record.kind == "association"]
        self._parents: dict[str, str] = {}
        self._logins: dict[str, set[str]] = {}
        self._details: dict[str, dict[str, str]] = {}
        self._coordinators: dict[str, set[str]] = {}
        self._defaults: dict[str, str] = {}
        for record in records:
            self._add(record)
        self._logins.pop("root", None)
        self.projects = {project_of(account) for account, logins in self._logins.items() if logins}
        inner = set(self._parents.values())
        self.projects |= {project_of(name) for name in self._logins if "@" in name}
        self.projects |= {project_of(name) for name in self._parents if name not in inner}

    def _add(self, record: Record) -> None:
        fields = record.fields
        account, login = fields.get("account", "").lower(), fields.get("user", "")
        coordinators = [name.strip() for name in fields.get("coordinator", "").split(",") if name.strip()]
        if record.kind == "association" and (account or not login):
            if not project_of(account):
                raise InputError(f"{record.place}: the account has no name")
            self._logins.setdefault(account, set()).update([login] if login else [])
            if fields.get("parent") and not login:
                self._parents[account] = fields["parent"].lower()
        if record.kind == "account":
            self._details[account] = self._details.get(account, {}) | fields
            self._coordinators.setdefault(account, set()).update(coordinators)
        elif login:
            if default := fields.get("defaultaccount"):
                self._defaults[login] = project_of(default.lower())
            for name in coordinators if record.kind == "user" else ():
                self._coordinators.setdefault(name.lower(), set()).add(login)

    def _lineage(self, account: str) -> Iterator[str]:
        """Yields the account and those above it, without root."""
        for _ in range(MAX_DEPTH):
            if account == "root":
                return
            yield account
            account = self._parents.get(account, "root")
        raise InputError(f"the account {account} is its own parent, or lies more than {MAX_DEPTH} deep")

    def warnings(self) -> Iterator[str]:
        unplaced = sorted({project_of(name) for name in self._logins} - self.projects)
        if unplaced and not self._parents:
            yield (
                f"left out, as they have no users and may be groups: {', '.join(unplaced)[:300]}; "
                "`sacctmgr dump` shows which are"
            )

    def tables(self) -> list[CsvTable]:
        """Returns only the tables that the records can fill, so that a listing takes nothing from a dump."""
        accounts = map_reduce(sorted(self._logins), project_of)
        has_roles = any("coordinator" in details for details in self._details.values())
        projects, memberships, groups = [], [], {}
        for name in sorted(self.projects):
            lineage = dict.fromkeys(above for account in accounts[name] for above in self._lineage(account))
            group, experiment, *_ = [*(above for above in lineage if project_of(above) != name), "", ""]
            details = self._details.get(name) or self._details.get(accounts[name][0], {})
            # Slurm fills in a missing description or organization with a name from the tree.
            title, organisation = (
                self._own(details.get(key, ""), lineage) for key in ("description", "organization")
            )
            projects.append([name, title, group, organisation])
            if group:
                groups[group] = [
                    group,
                    self._own(self._details.get(group, {}).get("description", ""), [group]),
                    experiment,
                ]
            leaders = {login for above in lineage for login in self._coordinators.get(above, ())}
            logins = leaders.union(*(self._logins[account] for account in accounts[name]))
            memberships += [
                [name, login, "leader" if login in leaders else "member"] for login in sorted(logins)
            ]
        tables = [
            self._table("memberships", ["project", "login", "role"][: 3 if has_roles else 2], memberships)
        ]
        if self._parents or self._details:
            tables.append(
                self._table("projects", ["project", "title", "group", f"{LABEL}organisation"], projects)
            )
        if self._parents:
            tables.append(self._table("groups", ["group", "title", "experiment"], sorted(groups.values())))
        if self._defaults:
            users = [
                [login, default if (default := self._defaults.get(login, "")) in self.projects else ""]
                for login in sorted({login for _, login, _ in memberships})
            ]
            tables.append(self._table("users", ["login", "default_project"], users))
        return tables

    @staticmethod
    def _own(text: str, names: Iterable[str]) -> str:
        return "" if text.lower() in (*names, "root") else text

    def _table(self, kind: str, columns: list[str], rows: list[list[str]]) -> CsvTable:
        numbered = [(number, row[: len(columns)]) for number, row in enumerate(rows, 1)]
        return CsvTable(f"the {kind} of {self.source}", kind, columns, numbered, [])
