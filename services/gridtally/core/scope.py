"""A choice of runs or totals."""

from dataclasses import dataclass

from gridtally.core.days import FIRST_DAY, LAST_DAY
from gridtally_probe.wire.charges_pb2 import Price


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


CHARGED = ("charged", "flagged")


def standing_of(price: Price) -> str:
    if price.void:
        return "void"
    if price.set_aside:
        return "set aside"
    return "flagged" if price.flags else "charged"
