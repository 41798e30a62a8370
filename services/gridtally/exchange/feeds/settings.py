"""Defines the `feeds` section of the settings."""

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
    """Lists a site's names for AUDITOR's fields. The first is written, and any is read, in any case."""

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
    """This is the folder's layout for APEL messages, as `path_type` in SSM's sender.cfg."""
    url: str | None = None
    url_file: str | None = None
    """This file holds the URL. Use it if the URL contains a secret."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    probe_name: Name = "gridtally"
    """A Gratia collector knows this sender by this name."""


class Target(Destination):
    format: Format
    every_seconds: int = Field(default=3600, ge=1)
    since: Date | None = None
    """Jobs that ended on this day or later are sent. The default is the first day of the month in which the
    feed starts.
    """
    sites: Names = ()
    clusters: Names = ()
    projects: Names = ()
    withhold_users: bool = False

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if [bool(place) for place in (self.folder, self.url, self.url_file)].count(True) != 1:
            raise ValueError("give one of `folder`, `url` and `url_file`")
        if not self.folder and self.format not in ("gratia", "auditor"):
            raise InvalidKeyError(
                ["format"], f"{self.format} goes to a `folder`; only gratia and auditor go to a URL"
            )
        return self


class GratiaProbe(StrictModel):
    """Describes a Gratia probe that may post. It must meet every condition that is set here."""

    site: Annotated[str, Field(pattern=SITE_NAME)]
    cluster: Name | None = None
    """The probe's jobs are stored under the cluster gratia:CLUSTER. The default is the probe's name."""
    secret_file: str | None = None
    """This file holds the probe's secret. Set the probe's CollectorService and SSLCollectorService to
    /SECRET/gratia-servlets/rmi.
    """
    certificate_name: Name | None = None
    """The probe's client certificate must have this common name."""
    loopback: bool = False
    """The probe must also connect from this host. That alone proves nothing, since any local user can."""

    @model_validator(mode="after")
    def _not_open(self) -> Self:
        if not (self.secret_file or self.certificate_name):
            raise ValueError(
                "say how the probe is known: `secret_file` or `certificate_name`. `loopback` alone would let "
                "any local user pose as it. Write a secret to a file, name that file in `secret_file`, and "
                'set the probe\'s CollectorService and SSLCollectorService to "/SECRET/gratia-servlets/rmi"'
            )
        return self


class CollectorSettings(StrictModel):
    listen: str = "127.0.0.1:8880"
    probes: Annotated[dict[Name, GratiaProbe], Field(min_length=1)]
    """These probes may post. The keys are their ProbeName."""


class FeedSettings(StrictModel):
    site_names: dict[Name, Name] = Field(default_factory=dict)
    """This maps a site to its name on the grid, where that differs."""
    vos: dict[Name, Name] = Field(default_factory=dict)
    """This maps a project to its virtual organisation (VO), where that differs."""
    infrastructure: Literal["grid", "local"] = "grid"
    benchmark: Annotated[Literal["hepscore23", "hepspec", "si2k"], AnyCase] = "hepscore23"
    """The scores in the registry were measured with this benchmark."""
    default_score: Annotated[Number, Field(gt=0, le=10**6)] | None = None
    """This is the benchmark score of one CPU, for hosts that have no score."""
    unknown_cpu_time: Literal["zero", "allocated"] = "zero"
    """APEL demands a CPU time, and gets this one where the scheduler gave none."""
    auditor: AuditorNames = Field(default_factory=AuditorNames)
    send: dict[Annotated[str, Field(pattern=SITE_NAME)], Target] = Field(default_factory=dict)
    """The server sends these feeds. It remembers what it has sent under the names that you choose here."""
    collector: CollectorSettings | None = None


SECTIONS = {"feeds": FeedSettings}
