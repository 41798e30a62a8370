"""Checks the scheduler that a probe of this host reads."""

from collections.abc import Iterator

from gridtally.operations.doctor import rules
from gridtally_probe.htcondor.commands import CondorCommands
from gridtally_probe.settings import Settings
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.wire.doctor_pb2 import Finding


def check_scheduler(probe: Settings) -> Iterator[Finding]:
    """The probe's check of its sending is left out, as it may create a topic. Heartbeats show the same."""
    for check in probe.source().check():
        remedy = check.remedy or "Run `gridtally-probe check` as the probe's user."
        yield rules.judged(f"{probe.cluster} {check.subject}", check.ok, check.detail, remedy)
    if probe.slurm and probe.slurm.controller:
        configuration = SlurmCommands(probe.slurm).configuration("scontrol")
        yield rules.version_finding("Slurm", configuration.get("SLURM_VERSION", ""))
        yield rules.enforcement_finding(configuration.get("AccountingStorageEnforce", "none"))
    if probe.htcondor:
        yield rules.version_finding("HTCondor", CondorCommands(probe.htcondor).config("CONDOR_VERSION"))
