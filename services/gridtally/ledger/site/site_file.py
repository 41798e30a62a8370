"""The model of a site file: its categories, charging rules, grants, alerts and sharing rules."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date
from decimal import ROUND_UP, Context, Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ModelWrapValidatorHandler, model_validator

from gridtally.ledger.site.invoicing import Invoicing
from gridtally.ledger.site.registry import Dated, Registry, label_name
from gridtally.values.amounts import HOURS_PER_MONTH, MAX_GRANT_HOURS, TIB_HOURS
from gridtally.values.models import InvalidKeyError, Path, StrictModel, suggestion
from gridtally.values.parsing import (
    AnyCase,
    CommaSeparated,
    Date,
    Name,
    Names,
    Number,
    Percent,
    Text,
    from_text,
    parse_hours,
    parse_percent,
)

SITE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
DEFAULT_THRESHOLDS = (Decimal(75), Decimal(90), Decimal(100))
STORAGE = "STORAGE"
RESOURCES = ("cores", "cpus", "gpus", "nodes", "memory_gib", "disk_gib")


Share = Annotated[Number, Field(le=100), from_text(parse_percent)]
"""Unlike a Percent, a share may be 0."""


def _resource(name: str) -> str:
    name = name.lower()
    if name not in RESOURCES and not name.startswith("gpus:"):
        raise ValueError(f"unknown resource; use {', '.join(RESOURCES)} or gpus:TYPE")
    return name


def known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        hint = suggestion(name, sorted(available_timezones())) or "; use a name such as Europe/Paris"
        raise ValueError(f"unknown time zone {name!r}{hint}") from None


Weights = Annotated[dict[Annotated[str, AfterValidator(_resource)], Number], Field(min_length=1)]


class Rate(Dated):
    """A price for a project beats one for a group, for labels and for all. Then the latest `from` wins."""

    per_hour: Number = Decimal(0)
    per_tib_month: Number | None = Field(default=None, exclude=True)
    """Storage may be priced with this key instead. A TiB-month is 730 TiB-hours, a twelfth of a year."""
    project: Names = ()
    """The price is only for these projects. Every key given must match."""
    group: Names = ()
    labels: dict[Annotated[Name, AfterValidator(label_name)], Names] = Field(default_factory=dict)
    """The price is only for projects that have one of these values under each label."""

    @model_validator(mode="wrap")
    @classmethod
    def _by_the_hour(cls, keys: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        rate = validate(keys)
        if ("per_hour" in rate.model_fields_set) == (rate.per_tib_month is not None):
            raise InvalidKeyError(["per_hour"], "give either this key or, for storage, `per_tib_month`")
        if rate.per_tib_month is None:
            return rate
        # Rounding up keeps an amount that ends on half a cent from falling just below it.
        per_hour = Context(prec=24, rounding=ROUND_UP).divide(rate.per_tib_month, HOURS_PER_MONTH)
        return rate.model_copy(update={"per_hour": per_hour, "per_tib_month": None})


class NormalisedFactor(Dated):
    """Where the dates of two factors overlap, the one that starts later applies."""

    factor: Number


def _as_factors(value: object) -> object:
    return (
        value
        if isinstance(value, list | tuple)
        else [value if isinstance(value, dict) else {"factor": value}]
    )


NormalisedFactors = Annotated[
    tuple[NormalisedFactor, ...],
    Field(max_length=100),
    BeforeValidator(_as_factors, json_schema_input_type=Number | tuple[NormalisedFactor, ...]),
]


def factor_on(factors: Iterable[NormalisedFactor], day: date) -> Decimal | None:
    valid = sorted((factor for factor in factors if factor.covers(day)), key=lambda factor: factor.start)
    return valid[-1].factor if valid else None


class Category(StrictModel):
    unit: Name = "h"
    normalised: dict[Name, NormalisedFactors] = Field(default_factory=dict)
    """One hour is worth this much in units that compare categories and sites, such as {GPU: 2}, or with
    dates {GPU: [{factor: 2}, {factor: 1.5, from: 2027-01-01}]}."""
    prices: tuple[Rate, ...] = ()
    """Invoices use these prices, which are in the site's currency."""

    def normalised_on(self, day: date) -> dict[str, Decimal]:
        factors = {unit: factor_on(dated, day) for unit, dated in self.normalised.items()}
        return {unit: factor for unit, factor in factors.items() if factor is not None}


class Match(StrictModel):
    """Each key takes one pattern (`*`, `?`) or a list of them. Every key given must match."""

    cluster: Names = ()
    partition: Names = ()
    qos: Names = ()
    account: Names = ()
    gpu_type: Names = ()
    kind: Annotated[
        tuple[Annotated[Literal["slurm", "htcondor", "vm", "other"], AnyCase], ...], CommaSeparated
    ] = ()
    attributes: dict[Name, Names] = Field(default_factory=dict)


class Speed(StrictModel):
    reference: Annotated[Number, Field(gt=0)]
    """A core with this score is charged at the plain weight."""
    default: Number | None = None
    """A host without a score gets this one. Without a default, its jobs are set aside."""


class Rule(Dated):
    """A rule applies to the attempts that start within its dates."""

    name: Name
    match: Match = Field(default_factory=Match)
    hardware: Name | None = None
    """By default the rule uses the size of node that the probe reports."""
    whole_nodes: Annotated[Literal["exclusive", "multi_node", "always", "never"], AnyCase] = "exclusive"
    """This says which jobs pay for the whole of their nodes. Exclusive jobs do, except with `never`."""
    gpus_follow_cores: bool = False
    speed: Speed | None = None
    combine: Annotated[Literal["sum", "max", "max_plus_gpus"], AnyCase] = "sum"
    """This says how the weighted resources make one rate. `max_plus_gpus` adds GPUs to the largest other."""
    round_down: bool = False
    """The rate is cut to a whole number before any factor, as Slurm's `billing` is."""
    charge: Annotated[dict[Name, Weights], Field(min_length=1, max_length=8)]
    """This gives, for each category, the weight of each resource, such as {CPU: {cores: 1}}."""


class Factor(Dated):
    """A factor multiplies the charge of the attempts that it matches and that start within its dates."""

    name: Name
    match: Match = Field(default_factory=Match)
    times: Annotated[Number, Field(le=10**6)]
    """The rule's charge is multiplied by this: 2 doubles it, and 0 makes the job free."""
    categories: Names = ()
    """Only the charges in these categories are multiplied. By default all are."""


class StorageRule(Dated):
    """A storage rule applies to the days within its dates."""

    name: Name
    filesystem: Names = ()
    """The rule is for the file systems that match one of these patterns. By default it is for all."""
    category: Name = STORAGE
    weight: Annotated[Number, Field(le=10**6)] = Decimal(1)
    """A stored TiB is charged as this many. With 0 it is free."""


class Grant(Dated):
    id: Name
    project: Name
    category: Name
    hours: Annotated[Number, Field(le=MAX_GRANT_HOURS), from_text(parse_hours)]
    """For storage these are TiB-hours, or text such as `120 TiB-months`."""
    start: Date = Field(alias="from")
    end: Date = Field(alias="to")
    priority: int = Field(default=0, ge=-1000, le=1000)
    """The grant with the highest priority is spent first."""
    sites: Names = ()
    """The grant is valid only at these sites. By default it is valid at all."""
    ceiling: Annotated[Percent, Field(ge=100, le=1000)] | None = None
    """Usage may reach this percentage of the grant's hours. By default the site's ceiling applies."""


class Cutover(StrictModel):
    """Two sources report the same jobs: those that end before the date count from the old one."""

    on: Date
    old: Annotated[Names, Field(min_length=1)]
    """These are patterns of the old source's cluster names, as `new` is for the new source."""
    new: Annotated[Names, Field(min_length=1)]


class Footprint(Dated):
    """Where two entries state a value for one day, the one that starts later applies."""

    pue: Annotated[Number, Field(ge=1, le=10)] | None = None
    """The building draws this many times the energy of its computers."""
    co2e_grams_per_kwh: Annotated[Number, Field(le=5000)] | None = None
    """This is the carbon intensity of the electricity."""


class UnderUse(StrictModel):
    after: Percent = Decimal(40)
    """Under-use is checked once this percentage of the grant's period has passed."""
    below: Percent = Decimal(20)
    """A project is warned if it has used less than this percentage of its hours."""


WarningDays = Annotated[
    int, Field(ge=0, le=3660), BeforeValidator(lambda days: 0 if days == "off" else days or 0)
]


class AlertRules(StrictModel):
    thresholds: Annotated[tuple[Percent, ...], CommaSeparated, Field(max_length=20)] = DEFAULT_THRESHOLDS
    forecast_days: WarningDays = 30
    """Warn when the hours will run out within this many days. With 0 or `off`, nobody is warned."""
    expiry_days: WarningDays = 30
    """Warn this many days before unused hours expire. With 0 or `off`, nobody is warned."""
    under_use: UnderUse | None = None
    efficiency_digest: bool = False
    """Early each month, the leaders of each project are told how efficiently it used this site."""


class BadNodeRules(StrictModel):
    detect: bool = True
    window_minutes: int = Field(default=60, ge=1, le=10_080)
    """A node is judged by the runs that ended within this many minutes."""
    quick_seconds: int = Field(default=120, ge=1, le=86_400)
    """A run that fails within this many seconds counts as a quick failure."""
    failures: int = Field(default=10, ge=2, le=10_000)
    """A node is bad only after at least this many quick failures."""
    users: int = Field(default=3, ge=2, le=1000)
    """The quick failures must come from at least this many users."""
    failing_share: Annotated[Percent, Field(le=100)] = Decimal(80)
    """At least this percentage of the node's latest runs must have failed quickly."""
    quarantine_hours: int = Field(default=24, ge=1, le=8784)
    """A bad node returns this many hours after its last failure."""
    most_excluded: Share = Decimal(10)
    """At most this percentage of the pool's nodes is excluded. With 0, bad nodes only raise alerts."""


class SharingRules(StrictModel):
    minimum_share: Share = Decimal(20)
    """Each group should share at least this percentage of its CPUs."""
    lending_reward: Share = Decimal(50)
    """This percentage of the CPUs borrowed on average moves from the borrower's quota to the lenders'."""
    recent_days: int = Field(default=14, ge=1, le=366)
    """Quotas and proposals are worked out from this many days, up to yesterday."""
    group_prefix: str = Field(default="group_", pattern=r"^[A-Za-z0-9_]{0,30}$")
    """This prefix is dropped from an account to give its group: group_juno is the group juno."""
    bad_nodes: BadNodeRules = Field(default_factory=BadNodeRules)


class Site(Registry):
    version: int = Field(default=1, ge=1, le=1)
    """This is the version of the site file's format."""
    site: Annotated[str, Field(pattern=SITE_NAME)]
    title: Text = ""
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
    currency: Name | None = None
    ceiling: Annotated[Percent, Field(ge=100, le=1000)] = Decimal(100)
    categories: dict[Name, Category] = Field(default_factory=dict)
    rules: Annotated[tuple[Rule, ...], Field(max_length=2000)] = ()
    """The first rule that matches applies. Without rules, CPUs are charged to CPU and GPUs to GPU."""
    factors: Annotated[tuple[Factor, ...], Field(max_length=2000)] = ()
    """Every factor that matches applies, whichever rule does."""
    storage: Annotated[tuple[StorageRule, ...], Field(max_length=2000)] = ()
    """The first of these that matches applies to stored data. If none does, it is charged to STORAGE."""
    grants: tuple[Grant, ...] = ()
    cutovers: tuple[Cutover, ...] = ()
    energy: Annotated[tuple[Footprint, ...], Field(max_length=5000)] = ()
    """These values turn the energy of jobs into CO2e."""
    alerts: AlertRules = Field(default_factory=AlertRules)
    sharing: SharingRules = Field(default_factory=SharingRules)
    invoicing: Invoicing = Field(default_factory=Invoicing)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for path, name, kind, known in self._references():
            if name is not None and name not in known:
                raise InvalidKeyError(path, f"{name} is not under `{kind}`{suggestion(name, list(known))}")
        for index, rule in enumerate(self.storage):
            if rule.category in self.job_categories:
                raise InvalidKeyError(["storage", index, "category"], f"jobs are charged to {rule.category}")
        seen = set()
        for index, grant in enumerate(self.grants):
            if grant.id in seen:
                raise InvalidKeyError(["grants", index, "id"], f"{grant.id} is the id of an earlier grant")
            seen.add(grant.id)
        for name, category in self.categories.items():
            if category.prices and not self.currency:
                raise InvalidKeyError(["categories", name, "prices"], "prices need the site's `currency`")
        return self

    def _references(self) -> Iterator[tuple[Path, str | None, str, Collection[str]]]:
        for index, rule in enumerate(self.rules):
            yield ["rules", index, "hardware"], rule.hardware, "hardware", self.hardware
            for name in rule.charge:
                yield ["rules", index, "charge", name], name, "categories", self.categories
        all_categories = self.all_categories
        for index, factor in enumerate(self.factors):
            for name in factor.categories:
                yield ["factors", index, "categories"], name, "categories", all_categories
        for index, storage in enumerate(self.storage):
            yield ["storage", index, "category"], storage.category, "categories", {*self.categories, STORAGE}
        for index, hosts in enumerate(self.hosts):
            yield ["hosts", index, "hardware"], hosts.hardware, "hardware", self.hardware
        for index, grant in enumerate(self.grants):
            yield ["grants", index, "category"], grant.category, "categories", all_categories

    @property
    def rules_and_factors(self) -> tuple[Rule | Factor, ...]:
        return (*self.rules, *self.factors)

    @property
    def job_categories(self) -> set[str]:
        return {name for rule in self.rules or [DEFAULT_RULE] for name in rule.charge}

    @property
    def all_categories(self) -> dict[str, Category]:
        declared = self.categories if self.rules else DEFAULT_CATEGORIES | self.categories
        of_jobs, of_storage = self.job_categories, [STORAGE, *(rule.category for rule in self.storage)]
        return declared | {
            name: declared.get(name, DEFAULT_CATEGORIES[STORAGE]).model_copy(update={"unit": TIB_HOURS})
            for name in of_storage
            if name not in of_jobs
        }

    @property
    def registry(self) -> Registry:
        parts = {key: getattr(self, key) for key in Registry.model_fields}
        hosts = tuple(
            hosts_entry.model_copy(update={"site": hosts_entry.site or self.site})
            for hosts_entry in self.hosts
        )
        return Registry().model_copy(update=parts | {"hosts": hosts})


# Validating these would build pydantic's validators at the start of every command.
DEFAULT_CATEGORIES = {name: Category.model_construct(unit=f"h.{name.lower()}") for name in ("CPU", "GPU")}
DEFAULT_RULE = Rule.model_construct(
    name="default",
    match=Match.model_construct(),
    charge={"CPU": {"cpus": Decimal(1)}, "GPU": {"gpus": Decimal(1)}},
)
DEFAULT_CATEGORIES[STORAGE] = Category.model_construct(unit=TIB_HOURS)
DEFAULT_STORAGE_RULE = StorageRule.model_construct(name="default")
