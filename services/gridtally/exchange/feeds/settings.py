"""The `feeds` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gridtally.ledger.site.site_file import SITE_NAME
from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally.values.parsing import AnyCase, Date, Name, Names, Number

Format = Literal[
    "apel-jobs", "apel-summary", "apel-normalised", "apel-sync", "gratia", "auditor", "csv", "parquet"
]
Spellings = Annotated[Names, Field(min_length=1)]


class AuditorNames(StrictModel):
    """Each site names these for itself. The first name is written; any is read, in any letter case."""

    site: Spellings = ("site_id",)
    cluster: Spellings = ("cluster",)
    user: Spellings = ("user_id", "user")
    project: Spellings = ("group_id", "group")
    partition: Spellings = ("partition", "queue")
    cpus: Spellings = ("Cores", "NumCPUs", "NCPUS", "CPUs", "CPU")
    gpus: Spellings = ("GPUs", "GPU")
    nodes: Spellings = ("NNodes", "Nodes")
    memory_mib: Spellings = ("Memory",)
    cpu_time: Spellings = ("TotalCPU", "CPUTime")
    cpu_time_unit: Literal["seconds", "milliseconds"] = "seconds"


class Destination(StrictModel):
    folder: str | None = None
    layout: Literal["dirq", "directory"] = "dirq"
    """Of the folder, for APEL messages: `path_type` in SSM's sender.cfg."""
    url: str | None = None
    url_file: str | None = None
    """Holds the URL, where that has a secret in it."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    probe_name: Name = "gridtally"
    """How a Gratia collector knows this sender."""


class Target(Destination):
    format: Format
    every_seconds: int = Field(default=3600, ge=1)
    since: Date | None = None
    """The first day of job ends to send. Default: the start of the month of the first round."""
    sites: Names = ()
    clusters: Names = ()
    projects: Names = ()
    withhold_users: bool = False

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if [bool(each) for each in (self.folder, self.url, self.url_file)].count(True) != 1:
            raise ValueError("give one of `folder`, `url` and `url_file`")
        if not self.folder and self.format not in ("gratia", "auditor"):
            raise InvalidKeyError(
                ["format"], f"{self.format} goes to a `folder`; only gratia and auditor go to a URL"
            )
        return self


class GratiaProbe(StrictModel):
    """It proves itself by a secret or a certificate, and must meet every condition that is given."""

    site: Annotated[str, Field(pattern=SITE_NAME)]
    cluster: Name | None = None
    """Its jobs are held under gratia:CLUSTER. Default: the probe's name."""
    secret_file: str | None = None
    """The probe posts to /SECRET/gratia-servlets/rmi."""
    certificate_name: Name | None = None
    """The common name of its client certificate."""
    loopback: bool = False
    """It must also connect from this host. That proves nothing, since any local user can."""

    @model_validator(mode="after")
    def _not_open(self) -> Self:
        if not (self.secret_file or self.certificate_name):
            raise ValueError(
                "say how the probe is known: `secret_file` or `certificate_name`. `loopback` alone would let "
                "any local user pose as it. Write a secret to a file, name that file in `secret_file`, and "
                'give the probe CollectorService="/SECRET/gratia-servlets/rmi"'
            )
        return self


class CollectorSettings(StrictModel):
    listen: str = "127.0.0.1:8880"
    probes: Annotated[dict[Name, GratiaProbe], Field(min_length=1)]
    """By ProbeName."""


class FeedSettings(StrictModel):
    site_names: dict[Name, Name] = Field(default_factory=dict)
    """A site's name on the grid, where it differs."""
    vos: dict[Name, Name] = Field(default_factory=dict)
    """A project's VO, where it differs."""
    infrastructure: Literal["grid", "local"] = "grid"
    benchmark: Annotated[Literal["hepscore23", "hepspec", "si2k"], AnyCase] = "hepscore23"
    """What the scores in the registry measure."""
    default_score: Annotated[Number, Field(gt=0, le=10**6)] | None = None
    """Of one CPU of a host that has no score."""
    unknown_cpu_time: Literal["zero", "allocated"] = "zero"
    """What APEL, which demands a CPU time, is told where the scheduler gave none."""
    auditor: AuditorNames = Field(default_factory=AuditorNames)
    send: dict[Annotated[str, Field(pattern=SITE_NAME)], Target] = Field(default_factory=dict)
    """By a name of your choice, under which the server remembers what it has sent."""
    collector: CollectorSettings | None = None


SECTIONS = {"feeds": FeedSettings}
