"""Who and what a centre has: people, projects and machines. It comes from site files, CSV or a database."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from gridtally.values.models import InvalidKeyError, StrictModel
from gridtally.values.parsing import Date, Name, Names, Number, Text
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
    """Benchmark score of one core."""


def score_on(scores: Sequence[Score], day: date) -> Score | None:
    return max((each for each in scores if each.covers(day)), key=lambda each: each.start, default=None)


class Hardware(StrictModel):
    """One node."""

    cores: Annotated[Count, Field(ge=1)]
    """Physical cores."""
    cpus_per_core: Annotated[Count, Field(ge=1)] = 1
    """How many of the scheduler's CPUs make one physical core."""
    gpus: Count = 0
    memory_gib: Number | None = None
    scores: tuple[Score, ...] = ()


def _host_list(text: str) -> str:
    expand_hosts(text)
    return text


class Hosts(StrictModel):
    names: Annotated[str, Field(min_length=1), AfterValidator(_host_list)]
    """A host list: n[001-064].example.org"""
    site: Name | None = None
    """Default: the site whose file this is; every site for another source."""
    hardware: Name | None = None
    scores: tuple[Score, ...] = ()
    """They outrank those of the hardware."""
    owner: Name | None = None
    """The group or project that owns their slots."""
    shared: bool = False


class VirtualMachine(StrictModel):
    name: Name
    host: Name
    start: datetime | None = Field(default=None, alias="from")
    """A moment; without a zone, in the site's."""
    end: datetime | None = Field(default=None, alias="until")
    """The first moment at which it was no longer there."""


class User(StrictModel):
    name: Text = ""
    email: Text = ""
    group: Name | None = None
    default_project: Name | None = None


class Experiment(StrictModel):
    title: Text = ""


class Group(StrictModel):
    title: Text = ""
    experiment: Name | None = None
    job_defaults: dict[Name, Text] = Field(default_factory=dict)
    """Job attributes that the submit checks fill in."""


class Alias(Dated):
    name: Name
    """An account name whose jobs, if they start within the dates, belong to this project."""


class Project(StrictModel):
    title: Text = ""
    number: Text = ""
    group: Name | None = None
    experiment: Name | None = None
    """Default: the group's."""
    members: Names = ()
    leaders: Names = ()
    aliases: tuple[Alias, ...] = ()
    job_defaults: dict[Name, Text] = Field(default_factory=dict)
    """They outrank the group's."""

    @property
    def logins(self) -> frozenset[str]:
        return frozenset((*self.members, *self.leaders))


class Registry(StrictModel):
    users: dict[Name, User] = Field(default_factory=dict)
    experiments: dict[Name, Experiment] = Field(default_factory=dict)
    groups: dict[Name, Group] = Field(default_factory=dict)
    projects: dict[Name, Project] = Field(default_factory=dict)
    hardware: dict[Name, Hardware] = Field(default_factory=dict)
    hosts: tuple[Hosts, ...] = ()
    virtual_machines: tuple[VirtualMachine, ...] = ()

    def group_and_experiment(self, project: str, login: str) -> tuple[str, str]:
        """Where usage stands in the hierarchy: by its project, else by its user."""
        found = self.projects.get(project) or Project()
        group = found.group or (self.users[login].group if login in self.users else None) or ""
        experiment = found.experiment or (self.groups[group].experiment if group in self.groups else None)
        return group, experiment or ""


def combine(sources: Iterable[Registry]) -> Registry:
    """Later sources win key by key; lists of members, leaders, aliases and machines add up."""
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
    return under.model_copy(update=update)
