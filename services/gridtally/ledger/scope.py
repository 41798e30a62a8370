"""A scope says which runs or totals a query is about."""

from dataclasses import dataclass, replace

from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally_probe.wire.charges_pb2 import Price, Run


@dataclass(frozen=True)
class Scope:
    """An empty tuple filters nothing. A run is within the days if any of its own is."""

    sites: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    first_day: int = FIRST_DAY
    last_day: int = LAST_DAY
    details: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """These limit further dimensions of the totals. Runs can be limited by those of JOB_DETAILS."""
    job_ids: tuple[str, ...] = ()
    """This filter and those after it apply to runs only."""
    job_id_prefixes: tuple[str, ...] = ()
    """A run that is none of `job_ids` is within the scope too if its id begins with one of these."""
    standing: tuple[str, ...] = ()
    """A run is `charged`, `flagged`, `not a job`, `set aside` or `void`."""

    @property
    def owners(self) -> dict[str, tuple[str, ...]]:
        """Returns the filters that apply to both runs and totals, under the names of their fields."""
        return {"site": self.sites, "cluster": self.clusters, "project": self.projects, "user": self.users}

    def with_parts(self) -> "Scope":
        """Lets the number of an array, a heterogeneous job or an HTCondor cluster find 28_3, 44+1 or 8.0."""
        numbers = [job_id for job_id in self.job_ids if job_id.isdecimal()]
        return replace(self, job_id_prefixes=tuple(number + mark for number in numbers for mark in "_+."))

    def holds(self, run: Run) -> bool:
        record, price = run.record, run.price
        facts = (
            (self.sites, record.site),
            (self.clusters, record.cluster),
            (self.projects, price.project),
            (self.users, record.user),
            (() if record.job_id.startswith(self.job_id_prefixes) else self.job_ids, record.job_id),
            *((wanted, getattr(record, name)) for name, wanted in self.details),
            (self.standing, JOINED if run.joined_to else standing_of(price)),
        )
        return (
            all(not wanted or value in wanted for wanted, value in facts)
            and (not self.categories or any(part.category in self.categories for part in price.slices))
            and price.first_day <= self.last_day
            and price.last_day >= self.first_day
        )


JOB_DETAILS = ("account", "partition", "qos", "state")
CHARGED = ("charged", "flagged")
NOT_A_JOB = "not a job"
NOT_JOBS = ("storage", "manual")
"""Runs whose price is of these kinds are charged, but no list of jobs shows them."""
JOINED = "joined"
"""A run has this standing once another has taken over its reports. No search finds it."""


def standing_of(price: Price) -> str:
    if price.void:
        return "void"
    if price.set_aside:
        return "set aside"
    if price.kind in NOT_JOBS:
        return NOT_A_JOB
    return "flagged" if price.flags else "charged"
