"""The registry of a centre's people, projects and machines. It comes from site files, CSV or a database."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally.values.parsing import AnyCase, Date, Name, Names, Number, Text
from gridtally_probe.hostlists import expand_hosts

Count = Annotated[int, Field(ge=0, le=10**6)]


class Dated(StrictModel):
    """Both dates are included; one that is left out is no limit."""

    start: Date = Field(default=date(1970, 1, 1), alias="from")
    end: Date = Field(default=date.max, alias="to")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end < self.start:
            raise InvalidKeyError(["to"], f"{self.end} is before `from`, {self.start}")
        return self

    def covers(self, day: date) -> bool:
        return self.start <= day <= self.end


class Score(Dated):
    score: Number
    """This is the benchmark score of one core."""


def score_on(scores: Sequence[Score], day: date) -> Score | None:
    return max((score for score in scores if score.covers(day)), key=lambda score: score.start, default=None)


class Hardware(StrictModel):
    """This describes one node of a type of hardware."""

    cores: Annotated[Count, Field(ge=1)]
    """A node has this many physical cores."""
    cpus_per_core: Annotated[Count, Field(ge=1)] = 1
    """The scheduler counts this many CPUs for one physical core."""
    gpus: Count = 0
    memory_gib: Number | None = None
    scores: tuple[Score, ...] = ()
    watts: Annotated[Number, Field(le=10**6)] | None = None
    """A busy node draws this many watts, with its GPUs. It gives the energy of jobs that measure none."""
    gpu_watts: Number | None = None
    """Each GPU draws this many of the `watts`. By default the GPUs together draw half."""

    @model_validator(mode="after")
    def _gpus_within_watts(self) -> Self:
        if self.gpu_watts and self.gpus * self.gpu_watts > (self.watts or 0):
            raise InvalidKeyError(["watts"], "should be the power of the whole node, including all its GPUs")
        return self


def _host_list(text: str) -> str:
    expand_hosts(text)
    return text


class Hosts(StrictModel):
    names: Annotated[str, Field(min_length=1), AfterValidator(_host_list)]
    """This is a host list, such as n[001-064].example.org."""
    site: Name | None = None
    """By default this is the site file's own site. Hosts from another source count at every site."""
    hardware: Name | None = None
    scores: tuple[Score, ...] = ()
    """These scores are used in place of the hardware's."""
    owner: Name | None = None
    """This group or project owns the hosts' slots."""
    shared: bool = False


class VirtualMachine(StrictModel):
    name: Name
    host: Name
    start: datetime | None = Field(default=None, alias="from")
    """The machine was on the host from this time. A time without a zone is in the site's zone."""
    end: datetime | None = Field(default=None, alias="until")
    """From this time on, the machine was no longer on the host."""


class User(StrictModel):
    name: Text = ""
    email: Text = ""
    group: Name | None = None
    default_project: Name | None = None


class Experiment(StrictModel):
    title: Text = ""
    administrators: Names = ()
    """These logins see the projects, usage and invoices of the experiment and of all its groups."""


class Group(StrictModel):
    title: Text = ""
    experiment: Name | None = None
    administrators: Names = ()
    """These logins see the group's projects, usage and invoices."""
    job_defaults: dict[Name, Text] = Field(default_factory=dict)
    """The submit checks fill in these job attributes."""


class Alias(Dated):
    name: Name
    """Jobs under this account name belong to the project, if they start within the dates."""


def label_name(text: str) -> str:
    """Returns the one spelling of a label's name, so that `Cost centre` and `cost_centre` are the same."""
    if name := "_".join(re.findall(r"[^\W_]+", text.lower())):
        return name
    raise ValueError("a label's name needs a letter or a digit")


Labels = Annotated[dict[Annotated[Name, AfterValidator(label_name)], Text], Field(max_length=50)]


class ProjectPeriod(Dated):
    """Within these dates, the values given here replace the project's own. The latest `from` wins."""

    group: Name | None = None
    experiment: Name | None = None
    labels: Labels = Field(default_factory=dict)


Role = Annotated[Literal["member", "leader"], AnyCase]


class MemberPeriod(Dated):
    """The login belongs to the project within these dates."""

    login: Name
    role: Role = "member"


class Project(StrictModel):
    title: Text = ""
    number: Text = ""
    group: Name | None = None
    """A change of group, experiment or label counts from the day on which it is booked."""
    experiment: Name | None = None
    """By default this is the group's experiment."""
    labels: Labels = Field(default_factory=dict)
    """These are free facts, such as {funder: ERC, cost_centre: 4711}."""
    history: tuple[ProjectPeriod, ...] = ()
    """This gives a change another date than that of its booking, or corrects the past."""
    members: Names = ()
    leaders: Names = ()
    memberships: tuple[MemberPeriod, ...] = ()
    """These members have dates. If only leaders are listed, and only here, anybody may still run jobs."""
    aliases: tuple[Alias, ...] = ()
    job_defaults: dict[Name, Text] = Field(default_factory=dict)
    """These job attributes override the group's."""

    @property
    def logins(self) -> frozenset[str]:
        """Returns every login that is named, whatever its dates."""
        return frozenset((*self.members, *self.leaders, *(period.login for period in self.memberships)))

    @property
    def lists_members(self) -> bool:
        """A project that does not list its members takes anybody's jobs."""
        return bool(self.members or self.leaders) or any(one.role == "member" for one in self.memberships)

    def roles_on(self, day: date) -> dict[str, Role]:
        current = [period for period in self.memberships if period.covers(day)]
        leaders = (*self.leaders, *(period.login for period in current if period.role == "leader"))
        roles: dict[str, Role] = dict.fromkeys((*self.members, *(one.login for one in current)), "member")
        return roles | dict.fromkeys(leaders, "leader")


class Registry(StrictModel):
    users: dict[Name, User] = Field(default_factory=dict)
    experiments: dict[Name, Experiment] = Field(default_factory=dict)
    groups: dict[Name, Group] = Field(default_factory=dict)
    projects: dict[Name, Project] = Field(default_factory=dict)
    hardware: dict[Name, Hardware] = Field(default_factory=dict)
    hosts: tuple[Hosts, ...] = ()
    virtual_machines: tuple[VirtualMachine, ...] = ()

    def group_and_experiment(self, project: str, login: str) -> tuple[str, str]:
        """Returns the group and the experiment of some usage: those of its project, or else of its user."""
        registered = self.projects.get(project) or Project()
        group = registered.group or (self.users[login].group if login in self.users else None) or ""
        experiment = registered.experiment or (
            self.groups[group].experiment if group in self.groups else None
        )
        return group, experiment or ""


def combine(sources: Iterable[Registry]) -> Registry:
    """Merges registries. A later one wins key by key, but members, leaders, aliases and machines add up."""
    merged: dict[str, dict[str, StrictModel]] = {
        part: {} for part in ("users", "experiments", "groups", "projects", "hardware")
    }
    hosts: list[Hosts] = []
    machines: list[VirtualMachine] = []
    for source in sources:
        for part, known in merged.items():
            for name, item in getattr(source, part).items():
                known[name] = _overlay(known[name], item) if name in known else item
        hosts += source.hosts
        machines += source.virtual_machines
    return Registry().model_copy(
        update={**merged, "hosts": tuple(hosts), "virtual_machines": tuple(machines)}
    )


def _overlay(under: StrictModel, over: StrictModel) -> StrictModel:
    update = {
        key: tuple(dict.fromkeys((*getattr(under, key), *value))) if isinstance(value, tuple) else value
        for key, value in over
        if value and value != type(over).model_fields[key].default
    }
    if isinstance(under, Project) and isinstance(over, Project):
        update["labels"] = under.labels | over.labels
    return under.model_copy(update=update)
