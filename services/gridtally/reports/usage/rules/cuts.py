"""Reads what a request asks for, and ranks the rows of the answer."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from gridtally.reports.usage.rules.dimensions import CALENDAR, dimension
from gridtally.reports.usage.rules.measures import Sort, measure_name
from gridtally_probe.errors import InputError
from gridtally_probe.wire.query_pb2 import Filter, GetUsageRequest

OTHERS = "(others)"
MAX_DIMENSIONS = 30
Key = tuple[str, ...]


class Cut(NamedTuple):
    by: Key
    filters: Mapping[str, frozenset[str]]
    measures: tuple[str, ...]
    sort: Sort | None
    top: int
    shows_charges: bool
    """Each row has one category. Otherwise its charges would have unlike units."""

    @classmethod
    def of(cls, request: GetUsageRequest) -> "Cut":
        if max(len(request.by), len(request.measures)) > MAX_DIMENSIONS:
            raise InputError(f"a report may have at most {MAX_DIMENSIONS} dimensions, and as many measures")
        by, filters = tuple(map(dimension, request.by)), filters_of(request.filters)
        if repeated := [name for name in by if by.count(name) > 1]:
            raise InputError(f"cannot group by {repeated[0]!r} twice")
        if request.top and not by:
            raise InputError("the top of what? Group by something, such as project")
        shows_charges = "category" in by or len(set(request.selection.categories)) == 1
        default = ("-charge" if shows_charges else "-cpu") if request.top else ""
        sort = Sort.parse(text) if (text := request.sort or default) else None
        if sort and sort.figure in ("charge", "refund") and not shows_charges:
            raise InputError("categories have unlike units: group by category, choose one, or sort by cost")
        measures = [*map(measure_name, request.measures), *([sort.measure] if sort and sort.measure else [])]
        return cls(by, filters, tuple(dict.fromkeys(measures)), sort, request.top, shows_charges)


def filters_of(filters: Sequence[Filter]) -> dict[str, frozenset[str]]:
    """Returns the values that each dimension is limited to."""
    if len(filters) > MAX_DIMENSIONS or any(len(listed.values) > 5000 for listed in filters):
        raise InputError(f"a report may have at most {MAX_DIMENSIONS} filters, with 5,000 values each")
    wanted: dict[str, frozenset[str]] = {}
    for listed in filters:
        name = dimension(listed.dimension)
        if name in ("site", "cluster", "project", "user", "category"):
            raise InputError(f"filter by {name} in the selection")
        is_upper_case = name in ("state", "week", "quarter")
        values = {text.upper() if is_upper_case else text for text in listed.values}
        wanted[name] = wanted.get(name, frozenset()) | values
    return {name: values for name, values in wanted.items() if values}


class Row(NamedTuple):
    key: Key
    is_others: bool
    parts: list[Key]
    """The row is the sum of these."""


def ranked_rows(cut: Cut, keys: Collection[Key], figure: Callable[[list[Key]], float | None]) -> list[Row]:
    """Puts the rows in order, and joins those below the top into rows of others.

    Projects by month are ranked over the whole period, so every month shows the same ones. Each category has
    a ranking of its own, since its units may differ.
    """
    if not cut.sort:
        return [Row(key, False, [key]) for key in sorted(keys)]
    places = range(len(cut.by))
    ranked = (
        [place for place in places if cut.by[place] not in (*CALENDAR, "category")]
        or [place for place in places if cut.by[place] != "category"]
        or ([] if cut.sort.figure in ("charge", "refund") else list(places))
    )
    apart = [place for place in places if cut.by[place] == "category" and place not in ranked]
    sign, rows = -1 if cut.sort.falling else 1, []
    for _, of_category in sorted(_grouped(keys, apart).items()):
        rivals = _grouped(of_category, ranked)
        values = {name: figure(parts) for name, parts in rivals.items()}
        order = sorted(rivals, key=lambda name: (values[name] is None, sign * (values[name] or 0), name))
        count = cut.top or len(order)
        rows += [Row(key, False, [key]) for name in order[:count] for key in sorted(rivals[name])]
        others: dict[Key, list[Key]] = {}
        for key in (key for name in order[count:] for key in rivals[name]):
            joined = tuple(OTHERS if place in ranked else key[place] for place in places)
            others.setdefault(joined, []).append(key)
        rows += [Row(key, True, parts) for key, parts in sorted(others.items())]
    return rows


def _grouped(keys: Iterable[Key], places: Sequence[int]) -> dict[Key, list[Key]]:
    groups: dict[Key, list[Key]] = {}
    for key in keys:
        groups.setdefault(tuple([key[place] for place in places]), []).append(key)
    return groups
