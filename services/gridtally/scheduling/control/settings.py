"""The `slurm` section: the cluster that commands on this host may change."""

from typing import Annotated, Literal

from pydantic import Field

from gridtally.values.models import StrictModel
from gridtally.values.parsing import AnyCase, Name, Names


class EnforcementRules(StrictModel):
    exempt: Names = ()
    """Patterns of accounts that are never limited."""
    ungranted: Annotated[Literal["leave", "block"], AnyCase] = "leave"
    """For an account that the books have never granted anything."""
    mixed: Annotated[Literal["lower", "block"], AnyCase] = "lower"
    """For a plain account that is past its ceiling in one category, and has hours in another."""
    hold_queued: bool = True
    """Whether a blocked project's queued jobs wait, or still start at low priority."""


Admission = Annotated[Literal["allow", "refuse"], AnyCase]


class SubmitCheckRules(StrictModel):
    snapshot: str | None = None
    """The file that the scheduler reads members from. Default: beside its configuration."""
    exempt_logins: Names = ("root",)
    unknown_accounts: Admission = "allow"
    """For an account or group that is no project in the books."""
    logins_without_project: Admission = "allow"
    """For their jobs that name no account."""


class SlurmEnforcement(EnforcementRules):
    low_priority: int = Field(default=0, ge=0, lt=2**31)
    """The association Priority of an overdrawn account."""


class SlurmSubmitChecks(SubmitCheckRules):
    plugin: str | None = None
    """Default: job_submit.lua, beside slurm.conf."""


class SlurmControlSettings(StrictModel):
    site: Name | None = None
    """Default: the only one."""
    cluster: Name | None = None
    """Default: the controller's ClusterName."""
    bin_directory: str | None = None
    """Where sacctmgr and scontrol are, if not on the PATH."""
    slurm_conf: str | None = None
    timeout_seconds: int = Field(default=120, ge=1, le=3600)
    enforcement: SlurmEnforcement = Field(default_factory=SlurmEnforcement)
    submit_checks: SlurmSubmitChecks = Field(default_factory=SlurmSubmitChecks)


class HTCondorSubmitChecks(SubmitCheckRules):
    unknown_accounts: Admission = "refuse"
    """HTCondor itself takes any name for a group."""
    group_prefix: str = "group_"
    """Of a project's name and aliases, the one that starts so is filled in."""


class HTCondorControlSettings(StrictModel):
    site: Name | None = None
    """Default: the only one."""
    config_directory: str = "/etc/condor/config.d"
    """Where the generated files go: a LOCAL_CONFIG_DIR."""
    reconfig: bool = True
    """False where something else, such as Puppet, takes the files to the pool: no tool is run."""
    bin_directory: str | None = None
    """Where condor_config_val is, if not on the PATH."""
    condor_config: str | None = None
    timeout_seconds: int = Field(default=120, ge=1, le=3600)
    enforcement: EnforcementRules = Field(default_factory=EnforcementRules)
    submit_checks: HTCondorSubmitChecks = Field(default_factory=HTCondorSubmitChecks)


SECTIONS = {"slurm": SlurmControlSettings, "htcondor": HTCondorControlSettings}
