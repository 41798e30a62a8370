"""The `slurm` and `htcondor` sections of the settings, for the schedulers that this host may change."""

from typing import Annotated, Literal

from pydantic import Field

from gridtally.values.models import StrictModel
from gridtally.values.parsing import AnyCase, Name, Names


class EnforcementRules(StrictModel):
    exempt: Names = ()
    """Accounts that match one of these patterns are never limited."""
    ungranted: Annotated[Literal["leave", "block"], AnyCase] = "leave"
    """This says what happens to an account that was never granted any hours."""
    mixed: Annotated[Literal["lower", "block"], AnyCase] = "lower"
    """With `block`, a plain account is limited as a whole once one of its categories is used up."""
    hold_queued: bool = True
    """If true, a job that does not fit in the hours left waits. If false, queued jobs still start."""


Admission = Annotated[Literal["allow", "refuse"], AnyCase]


class SubmitCheckRules(StrictModel):
    snapshot: str | None = None
    """The scheduler reads members from this file. By default it is beside the scheduler's configuration."""
    exempt_logins: Names = ("root",)
    unknown_accounts: Admission = "allow"
    """This applies to a job whose account or group is not a known project."""
    logins_without_project: Admission = "allow"
    """This applies to a job that names no account, from a user who is in no project."""


class SlurmEnforcement(EnforcementRules):
    low_priority: int = Field(default=0, ge=0, lt=2**31)
    """An overdrawn account gets this association Priority."""


class SlurmSubmitChecks(SubmitCheckRules):
    plugin: str | None = None
    """The plugin is written to this path. The default is job_submit.lua, beside slurm.conf."""


class SlurmControlSettings(StrictModel):
    site: Name | None = None
    """The cluster belongs to this site. It may be left out if there is only one site."""
    cluster: Name | None = None
    """This is the cluster to change. The default is the controller's ClusterName."""
    bin_directory: str | None = None
    """This folder has sacctmgr and scontrol. By default they are looked up on the PATH."""
    slurm_conf: str | None = None
    timeout_seconds: int = Field(default=120, ge=1, le=3600)
    enforcement: SlurmEnforcement = Field(default_factory=SlurmEnforcement)
    submit_checks: SlurmSubmitChecks = Field(default_factory=SlurmSubmitChecks)


class HTCondorSubmitChecks(SubmitCheckRules):
    unknown_accounts: Admission = "refuse"
    """This applies to a job whose group is not a known project. HTCondor itself accepts any name."""
    group_prefix: str = "group_"
    """A job without a group gets the name or alias of its project that starts with this prefix."""


class HTCondorControlSettings(StrictModel):
    site: Name | None = None
    """The pool belongs to this site. It may be left out if there is only one site."""
    config_directory: str = "/etc/condor/config.d"
    """Generated files go into this folder, which must be a LOCAL_CONFIG_DIR."""
    reconfig: bool = True
    """If false, no HTCondor tool is run. Use that where Puppet or the like takes the files to the pool."""
    bin_directory: str | None = None
    """This folder has condor_config_val. By default it is looked up on the PATH."""
    condor_config: str | None = None
    timeout_seconds: int = Field(default=120, ge=1, le=3600)
    enforcement: EnforcementRules = Field(default_factory=EnforcementRules)
    submit_checks: HTCondorSubmitChecks = Field(default_factory=HTCondorSubmitChecks)


SECTIONS = {"slurm": SlurmControlSettings, "htcondor": HTCondorControlSettings}
