"""The `htcondor` section: the pool that commands on this host may change."""

from pydantic import Field

from gridtally.core.enforcement import EnforcementRules
from gridtally.core.forms import Form
from gridtally.core.spelling import Name
from gridtally.core.submit_checks import Admission, SubmitCheckRules


class HTCondorSubmitChecks(SubmitCheckRules):
    unknown_accounts: Admission = "refuse"
    """HTCondor itself takes any name for a group."""
    group_prefix: str = "group_"
    """Of a project's name and aliases, the one that starts so is filled in."""


class HTCondorControlSettings(Form):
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
