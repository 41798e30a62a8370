"""Defines the `htcondor:` section of the probe's settings."""

from dataclasses import dataclass

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor.records import SlotAttributes


@dataclass(frozen=True)
class HTCondorSettings:
    """A path that is not set comes from condor_config_val. An empty one is not read."""

    history: str | None = None
    epoch_history: str | None = None
    per_job_directory: str | None = None
    remove_per_job_files: bool = False
    """HTCondor never empties the per-job folder. Leave this off if another tool reads it too."""
    queue_seconds: int = 300
    """Running jobs are reported this often. With 0, jobs are reported only once they end."""
    report_slots: bool = True
    """If a pool has several probes, only one of them should report its slots."""
    score_attribute: str = SlotAttributes.score
    owner_attribute: str = SlotAttributes.owner
    shared_attribute: str = SlotAttributes.shared
    bin_directory: str | None = None
    condor_config: str | None = None
    timeout_seconds: int = 300

    def __post_init__(self) -> None:
        if self.queue_seconds < 0:
            raise InputError("htcondor.queue_seconds: must be 0 or more")
        if self.timeout_seconds < 1:
            raise InputError("htcondor.timeout_seconds: must be 1 or more")

    @property
    def slot_names(self) -> SlotAttributes:
        return SlotAttributes(self.score_attribute, self.owner_attribute, self.shared_attribute)
