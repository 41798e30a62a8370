"""Reads and changes the settings of Slurm accounts through sacctmgr."""

import re
from collections.abc import Sequence
from functools import cached_property

from more_itertools import chunked

from gridtally.scheduling.control.quoting import slurm_name
from gridtally.scheduling.control.rules import Key, PlanStep
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally_probe.errors import InputError
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.wire.enforcement_pb2 import Place

ACCOUNTS_PER_CALL = 200


class SlurmAccounts:
    """Manages the sacctmgr fields that have one number or name, such as Fairshare or GrpSubmitJobs.

    One resource in a list of them is a setting too, such as `GrpTRESMins=cpu`.
    """

    takes_over = True

    def __init__(self, settings: SlurmControlSettings) -> None:
        self._settings = settings
        options = settings.model_dump(include={"bin_directory", "slurm_conf", "timeout_seconds"})
        self.commands = SlurmCommands(SlurmSettings(**options))

    @cached_property
    def configuration(self) -> dict[str, str]:
        return self.commands.configuration("scontrol")

    @cached_property
    def cluster(self) -> str:
        return slurm_name(self._settings.cluster or self.configuration["ClusterName"]).lower()

    @property
    def place(self) -> Place:
        return Place(scheduler="slurm", site=self._settings.site, cluster=self.cluster)

    def key(self, account: str, setting: str, login: str = "") -> Key:
        """Names a setting of an account, or of one user under it."""
        user = f"/{slurm_name(login)}" if login else ""
        return Key(f"{self.cluster}/{slurm_name(account).lower()}{user}", setting)

    def parents(self) -> dict[str, str]:
        """Returns the parent of every account of the cluster. Slurm keeps the names in lower case."""
        parents = {name: parent for name, parent, *_ in self._accounts(self.cluster, ["ParentName"])}
        if not parents:
            raise InputError(f"slurm.cluster: slurmdbd has no cluster {self.cluster}")
        return parents

    def read(self, keys: Sequence[Key]) -> dict[Key, str]:
        fields = sorted({key.setting.partition("=")[0] for key in keys})
        rows = {
            f"{cluster}/{account}/{user}".removesuffix("/"): dict(zip(fields, values, strict=True))
            for cluster in {key.subject.partition("/")[0] for key in keys}
            for user, account, *values in self.associations(cluster, fields)
        }
        current = {}
        for key in (key for key in keys if key.subject in rows):
            field, _, resource = key.setting.partition("=")
            value = rows[key.subject][field]
            current[key] = (
                dict(re.findall(r"([^,=]+)=([^,]*)", value)).get(resource, "") if resource else value
            )
        return current

    def write(self, steps: Sequence[PlanStep]) -> None:
        alike: dict[tuple[str, str, str], list[str]] = {}
        for step in steps:
            cluster, account, login = (*map(slurm_name, step.key.subject.split("/")), "")[:3]
            change = f"{step.key.setting}={slurm_name(step.planned) if step.planned else -1}"
            alike.setdefault((cluster, login, change), []).append(account)
        for (cluster, login, change), accounts in alike.items():
            for batch in map(",".join, chunked(accounts, ACCOUNTS_PER_CALL)):
                where = (
                    ["user", "where", f"name={login}", f"account={batch}"]
                    if login
                    else ["account", "where", f"name={batch}"]
                )
                list(
                    self.commands.lines(
                        "sacctmgr", "-i", "modify", *where, f"cluster={cluster}", "set", change
                    )
                )

    def _accounts(self, cluster: str, fields: Sequence[str]) -> list[list[str]]:
        return [row for user, *row in self.associations(cluster, fields) if not user]

    def associations(self, cluster: str, fields: Sequence[str]) -> list[list[str]]:
        """Returns rows of user, account and the fields. The user is empty in the account's own row."""
        # Without WOPLimits, an inherited value would be taken for the account's own, and restored as such.
        rows = self.commands.table(
            len(fields) + 2,
            *("sacctmgr", "-nP", "show", "assoc", f"cluster={slurm_name(cluster)}", "WOPLimits"),
            f"format=User,Account,{','.join(map(slurm_name, fields))}",
        )
        return list(rows)
