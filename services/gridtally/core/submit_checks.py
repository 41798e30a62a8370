"""What the submit checks of both schedulers have in common."""

from collections.abc import Mapping
from typing import Annotated, Literal

from gridtally.core.forms import Form
from gridtally.core.spelling import AnyCase, Names

SCHEDULERS = ("slurm", "htcondor")
Admission = Annotated[Literal["allow", "refuse"], AnyCase]


class SubmitCheckRules(Form):
    snapshot: str | None = None
    """The file that the scheduler reads members from. Default: beside its configuration."""
    exempt_logins: Names = ("root",)
    unknown_accounts: Admission = "allow"
    """For an account or group that is no project in the books."""
    logins_without_project: Admission = "allow"
    """For their jobs that name no account."""


def defaults_for(scheduler: str, job_defaults: Mapping[str, str]) -> dict[str, str]:
    """A key such as `slurm.qos` is for one scheduler alone, and outranks the plain key."""
    plain, own = {}, {}
    for key, value in sorted(job_defaults.items()):
        prefix, _, name = key.partition(".")
        if prefix.lower() == scheduler:
            own[name] = value
        elif prefix.lower() not in SCHEDULERS:
            plain[key] = value
    return plain | own
