"""A choice of runs or totals."""

from dataclasses import dataclass

from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally_probe.wire.charges_pb2 import Run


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
    job_ids: tuple[str, ...] = ()
    """For runs only, as are the following."""
    standing: tuple[str, ...] = ()
    """Of: charged, flagged, set aside, void."""

    @property
    def owners(self) -> dict[str, tuple[str, ...]]:
        """The filters that runs and totals share, by field."""
        return {"site": self.sites, "cluster": self.clusters, "project": self.projects, "user": self.users}

    def holds(self, run: Run) -> bool:
        record, price = run.record, run.price
        facts = (
            (self.sites, record.site),
            (self.clusters, record.cluster),
            (self.projects, price.project),
            (self.users, record.user),
            (self.job_ids, record.job_id),
            (self.standing, standing_of(run)),
        )
        return (
            all(not wanted or value in wanted for wanted, value in facts)
            and (not self.categories or any(part.category in self.categories for part in price.slices))
            and price.first_day <= self.last_day
            and price.last_day >= self.first_day
        )


CHARGED = ("charged", "flagged")
JOINED = "joined"
"""The standing of a pointer to the run that took over its reports. No search finds one."""


def standing_of(run: Run) -> str:
    price = run.price
    if price.void:
        return JOINED if run.joined_to else "void"
    if price.set_aside:
        return "set aside"
    return "flagged" if price.flags else "charged"
