"""Asks a running Slurm for everything that `init` reads. This needs no privilege."""

from collections.abc import Iterator

from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.settings import SlurmSettings

_ASSOCIATIONS = (
    "Cluster,Account,User,ParentName,Share,GrpTRESMins,GrpTRES,GrpJobs,GrpSubmit,GrpWall,GrpTRESRunMins,"
    "MaxJobs,MaxSubmit,MaxTRES,MaxWall,MaxTRESMins"
)
_COMMANDS = (
    "scontrol show config",
    "scontrol -a -o show partition",
    "scontrol -a show node",
    f"sacctmgr -P show assoc format={_ASSOCIATIONS}",
    "sacctmgr -P show account withcoord format=Account,Coordinators,Organization,Description",
    "sacctmgr -P show user format=User,DefaultAccount",
    "sacctmgr -P show qos format=Name,UsageFactor,GrpTRESMins",
)


def ask_slurm(settings: SlurmSettings) -> Iterator[tuple[str, str]]:
    """Yields each command with its output."""
    slurm = SlurmCommands(settings)
    for command in _COMMANDS:
        yield command.partition(" format=")[0], "\n".join(slurm.lines(*command.split()))
