"""Writes the files of HTCondor's configuration that Gridtally manages, one for each purpose."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gridtally.scheduling.control.rules import Key, PlanStep, Wanted
from gridtally.scheduling.control.service import Files, wanted_file
from gridtally.scheduling.control.settings import HTCondorControlSettings
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.htcondor.commands import CondorCommands
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.wire.enforcement_pb2 import Place

REQUESTED_GROUP = (
    '(isString(AcctGroup) && AcctGroup != "" ? AcctGroup : '
    "isString(AccountingGroup) && AccountingGroup =!= AcctGroupUser ? "
    'replace("[.][^.]*$", AccountingGroup, "") : "")'
)
"""This ClassAd expression gives a job's group, or "". Some jobs set only AccountingGroup (group.user)."""


def submit_requirement(name: str, condition: str, reason: str) -> Iterator[str]:
    yield f"SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) {name}"
    yield f"SUBMIT_REQUIREMENT_{name} = {condition}"
    yield f"SUBMIT_REQUIREMENT_{name}_REASON = {reason}"


class ConfigFiles(Files):
    """Manages generated files, which HTCondor reads in the order of their names, after the site's own."""

    def __init__(self, settings: HTCondorControlSettings) -> None:
        self._settings = settings
        self.place = Place(scheduler="htcondor", site=settings.site)
        options = settings.model_dump(include={"bin_directory", "condor_config", "timeout_seconds"})
        self.tools = CondorCommands(HTCondorSettings(**options))

    def wanted(self, name: str, command: str, lines: Iterable[str], why: str = "") -> dict[Key, Wanted]:
        """Describes a wanted file. The lines must have no timestamp, or every run would reconfigure."""
        heading = f"# Written by `gridtally {command}`. Once edited by hand, it is no longer kept up to date."
        text = "".join(f"{line}\n" for line in (heading, *lines))
        return wanted_file(Path(self._settings.config_directory, name), text, why)

    def group_names(self) -> list[str]:
        """Returns the pool's accounting groups, as far as this host's configuration lists them."""
        return self.tools.config("GROUP_NAMES").replace(",", " ").split() if self._settings.reconfig else []

    def write(self, steps: Sequence[PlanStep]) -> None:
        super().write(steps)
        try:
            written = [step.key.subject for step in steps if step.action == "set"]
            self._check([path for path in written if path.endswith(".conf")])
        except GridtallyError:
            # A daemon that cannot read its configuration exits, so the files must not stay.
            super().write([step._replace(planned=step.current or "") for step in steps])
            raise
        if self._settings.reconfig:
            list(self.tools.run(str(Path(self.tools.config("SBIN"), "condor_reconfig"))))

    def _check(self, paths: list[str]) -> None:
        if paths and self._settings.reconfig:
            listed = b"".join(self.tools.run("condor_config_val", "-config")).decode(errors="replace")
            read = {Path(line.strip()).resolve() for line in listed.splitlines()}
            for path in paths:
                if Path(path).resolve() not in read:
                    raise InputError(
                        f"{path} is not read: htcondor.config_directory must be a LOCAL_CONFIG_DIR"
                    )
