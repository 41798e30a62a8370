"""Reads an allocation committee's sheet: a row for each project, and a column of hours for each category."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.spreadsheets.columns import AWARDS, HOURS, LABEL, Layout, label_column, squeezed
from gridtally.spreadsheets.tables import CsvTable
from gridtally.values.amounts import TIB_HOURS
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError
from gridtally_probe.wire.query_pb2 import GrantInfo

_HOUR_WORDS = frozenset({"h", "hr", "hrs", "hour", "hours", "heures"})
_FILLERS = _HOUR_WORDS | {"granted", "awarded", "allocated", "allocation", "approved", "core", "in", "of"}
_STORAGE_UNIT_WORDS = frozenset({"tib", "mo", "month", "months"})
_SIZE_WORDS = frozenset({"tib", "tb"})
_NOT_GRANTED = frozenset({"requested", "request", "asked", "applied", "used", "total", "previous", "last"})
_ACCEPTED = ("", "accepted", "approved", "granted", "awarded", "active", "yes", "ok")
_DECLINED = ("rejected", "declined", "refused", "withdrawn", "pending", "no")
_TERMS = ("project", "from", "to", "priority", "sites", "ceiling")
_FACTS = ("project", "leaders", "title", "number", "group", "experiment", "labels")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text[:100].casefold())


def awards_layout(units: Mapping[str, str], labels: Sequence[str], defaults: Mapping[str, str]) -> Layout:
    """Columns such as `CPU`, `GPU hours` and `Granted CPU (h)` are hours. `Requested CPU` is not."""

    def column(title: str) -> str | None:
        if squeezed(title) in map(squeezed, labels):
            return label_column(title, labels)
        words = set(_words(title))
        for category in sorted(units, key=len, reverse=True):
            own = set(_words(category))
            has_tib = units[category] == TIB_HOURS and "tib" in words
            allowed = own | _FILLERS | (_STORAGE_UNIT_WORDS if has_tib else set())
            if (own and own <= words <= allowed) or "".join(_words(title)) in {
                "".join([*_words(category), unit]) for unit in ("", *_HOUR_WORDS)
            }:
                return HOURS + category
        return label_column(title)

    return AWARDS._replace(
        required=[name for name in AWARDS.required if name not in defaults],
        open_columns=column,
        storage_columns=[HOURS + category for category, unit in units.items() if unit == TIB_HOURS],
    )


def check_ignored(table: CsvTable, categories: Sequence[str]) -> None:
    """Refuses a column that looks like granted hours but names no category, so that no hours get lost."""
    category_words = {word for category in categories for word in _words(category)}
    for title in table.ignored:
        words = set(_words(title))
        bare = " ".join(word for word in _words(title) if word not in _FILLERS)
        if bare and words & (_HOUR_WORDS | _SIZE_WORDS | category_words) and not words & _NOT_GRANTED:
            hint = suggestion(bare, categories) or f"; the categories are {', '.join(categories)}"
            hint += "; storage is granted in TiB-months" if words & _SIZE_WORDS else ""
            raise InputError(
                f"{table.name}: the column {title[:100]!r} is not plain hours of a category{hint} "
                "(if it holds no hours, remove it or keep it with --label)"
            )


class _Award(NamedTuple):
    """An award is what one row says of one category."""

    line: int
    row: Mapping[str, str]
    category: str
    hours: str | None
    """An empty cell, and a row that was not accepted, decide nothing."""

    @property
    def id_start(self) -> str:
        return f"{self.row.get('id', self.row['project'])[:50]}-{self.category[:27]}-{self.row['from']}-"

    @property
    def id(self) -> str:
        return self.id_start + self.row["to"]


def split_awards(
    table: CsvTable, defaults: Mapping[str, str], booked: Sequence[GrantInfo]
) -> tuple[CsvTable, CsvTable]:
    """Returns a table of grants, with any warnings, and a table of projects."""
    facts = [name for name in table.columns if name in _FACTS or name.startswith(LABEL)]
    grants = CsvTable(table.name, "grants", [*_TERMS, "id", "category", "hours"], [], [])
    projects = CsvTable(table.name, "projects", facts, [], [])
    awards = []
    for line, cells in table.rows:
        place = f"{table.name}:{line}"
        row = {**defaults, **{name: cell for name, cell in zip(table.columns, cells, strict=True) if cell}}
        missing = [name for name in AWARDS.required if name not in row]
        if (status := row.get("status", "").lower()) in _DECLINED:
            grants.warnings.append(f"{place}: nothing is granted: it is {status}")
        elif status not in _ACCEPTED:
            raise InputError(f"{place}: status: {status[:40]!r} is neither accepted nor rejected")
        elif missing:
            raise InputError(f"{place}: {missing[0]}: a value is required")
        else:
            projects.rows.append((line, [row.get(name, "") for name in facts]))
        for column in (name for name in table.columns if name.startswith(HOURS) and not missing):
            hours = row.get(column) if status in _ACCEPTED else "0" if status == "withdrawn" else None
            awards.append(_Award(line, row, column.removeprefix(HOURS), hours))
    _add_grants(grants, awards, booked)
    return grants, projects


def _add_grants(grants: CsvTable, awards: Sequence[_Award], booked: Sequence[GrantInfo]) -> None:
    """A sheet corrects the grant that an earlier one made from the same day, whatever its hours and end."""
    stated = {award.id for award in awards if award.hours and Decimal(award.hours)}
    by_owner = map_reduce(booked, lambda info: (info.project, info.category))
    for award in awards:
        line, row, category, hours = award
        place, own = f"{grants.name}:{line}", by_owner.get((row["project"], category), [])
        unstated = [
            info for info in own if info.id not in stated and info.granted_millis + info.transferred_millis
        ]
        same_start = [info.id for info in unstated if info.id.startswith(award.id_start)]
        is_booked = any(info.id == award.id for info in own)
        name = same_start[0] if len(same_start) == 1 and not is_booked else award.id
        if hours is None:
            if name in same_start:
                grants.warnings.append(f"{place}: grant {name} stays; accept 0 hours to take it back")
        elif Decimal(hours) or name in same_start:
            grants.rows.append((line, [*(row.get(term, "") for term in _TERMS), name, category, hours]))
            overlapping = (
                info.id for info in unstated if info.from_date <= row["to"] and row["from"] <= info.to_date
            )
            if not is_booked and name == award.id and (other := next(overlapping, None)):
                grants.warnings.append(f"{place}: this adds to grant {other}")
