"""Settings of Slurm accounts, through sacctmgr."""

from collections.abc import Sequence
from functools import cached_property

from more_itertools import chunked, map_reduce

from gridtally.scheduling.control.quoting import slurm_name
from gridtally.scheduling.control.rules import Key, PlanStep
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally_probe.errors import InputError
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.settings import SlurmSettings

ACCOUNTS_PER_CALL = 200


class SlurmAccounts:
    """A key's setting is a field of sacctmgr with one number or name, such as Fairshare or GrpSubmitJobs."""

    takes_over = True

    def __init__(self, settings: SlurmControlSettings) -> None:
        self._settings = settings
        self.commands = SlurmCommands(
            SlurmSettings(
                bin_directory=settings.bin_directory,
                slurm_conf=settings.slurm_conf,
                timeout_seconds=settings.timeout_seconds,
            )
        )

    @cached_property
    def configuration(self) -> dict[str, str]:
        return self.commands.configuration("scontrol")

    @cached_property
    def cluster(self) -> str:
        return slurm_name(self._settings.cluster or self.configuration["ClusterName"]).lower()

    def key(self, account: str, setting: str) -> Key:
        return Key(f"{self.cluster}/{slurm_name(account).lower()}", setting)

    def parents(self) -> dict[str, str]:
        """Every account of the cluster, with its parent. Slurm keeps names in lower case."""
        found = {row[0]: row[1] for row in self._accounts(self.cluster, ["ParentName"])}
        if not found:
            raise InputError(f"slurm.cluster: slurmdbd has no cluster {self.cluster}")
        return found

    def read(self, keys: Sequence[Key]) -> dict[Key, str]:
        fields = sorted({key.setting for key in keys})
        found = {
            Key(f"{cluster}/{account}", field): value
            for cluster in {key.subject.partition("/")[0] for key in keys}
            for account, *values in self._accounts(cluster, fields)
            for field, value in zip(fields, values, strict=True)
        }
        return {key: found[key] for key in keys if key in found}

    def write(self, steps: Sequence[PlanStep]) -> None:
        alike = map_reduce(
            steps,
            lambda step: (step.key.subject.partition("/")[0], step.key.setting, step.then),
            lambda step: slurm_name(step.key.subject.partition("/")[2]),
        )
        for (cluster, field, value), accounts in alike.items():
            change = f"{slurm_name(field)}={slurm_name(value) if value else -1}"
            for some in chunked(accounts, ACCOUNTS_PER_CALL):
                where = [f"cluster={slurm_name(cluster)}", f"name={','.join(some)}"]
                list(
                    self.commands.lines("sacctmgr", "-i", "modify", "account", "where", *where, "set", change)
                )

    def _accounts(self, cluster: str, fields: Sequence[str]) -> list[list[str]]:
        return [row for user, *row in self.associations(cluster, fields) if not user]

    def associations(self, cluster: str, fields: Sequence[str]) -> list[list[str]]:
        """User (empty for the account itself), account and the fields."""
        # Without WOPLimits, an inherited value would be taken for the account's own, and restored as such.
        rows = self.commands.table(
            len(fields) + 2,
            *("sacctmgr", "-nP", "show", "assoc", f"cluster={slurm_name(cluster)}", "WOPLimits"),
            f"format=User,Account,{','.join(map(slurm_name, fields))}",
        )
        return list(rows)
