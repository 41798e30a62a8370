"""The `slurm` section: the cluster that commands on this host may change."""

from pydantic import Field

from gridtally.core.enforcement import EnforcementRules
from gridtally.core.forms import Form
from gridtally.core.spelling import Name
from gridtally.core.submit_checks import SubmitCheckRules


class SlurmEnforcement(EnforcementRules):
    low_priority: int = Field(default=0, ge=0, lt=2**31)
    """The association Priority of an overdrawn account."""


class SlurmSubmitChecks(SubmitCheckRules):
    plugin: str | None = None
    """Default: job_submit.lua, beside slurm.conf."""


class SlurmControlSettings(Form):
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
