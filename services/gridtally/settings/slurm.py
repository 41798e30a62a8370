"""The `slurm` section: the cluster that commands on this host may change."""

from pydantic import Field

from gridtally.core.forms import Form
from gridtally.core.spelling import Name


class SlurmControlSettings(Form):
    site: Name | None = None
    """Default: the only one."""
    cluster: Name | None = None
    """Default: the controller's ClusterName."""
    bin_directory: str | None = None
    """Where sacctmgr and scontrol are, if not on the PATH."""
    slurm_conf: str | None = None
    timeout_seconds: int = Field(default=120, ge=1, le=3600)
