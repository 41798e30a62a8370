"""Reads an allocation committee's sheet: a row for each project, and a column of hours for each category."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from gridtally.spreadsheets.columns import AWARDS, HOURS, LABEL, Layout, label_column
from gridtally.spreadsheets.tables import CsvTable
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError
from gridtally_probe.wire.query_pb2 import GrantInfo

_HOUR_WORDS = frozenset({"h", "hr", "hrs", "hour", "hours", "heures"})
_FILLERS = _HOUR_WORDS | {"granted", "awarded", "allocated", "allocation", "approved", "core", "in", "of"}
_NOT_GRANTED = frozenset({"requested", "request", "asked", "applied", "used", "total", "previous", "last"})
_ACCEPTED = ("", "accepted", "approved", "granted", "awarded", "active", "yes", "ok")
_DECLINED = ("rejected", "declined", "refused", "withdrawn", "pending", "no")
_TERMS = ("project", "from", "to", "priority", "sites", "ceiling")
_FACTS = ("project", "leaders", "title", "number", "group", "experiment", "labels")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text[:100].casefold())


def awards_layout(categories: Sequence[str], labels: Sequence[str], defaults: Mapping[str, str]) -> Layout:
    """Columns such as `CPU`, `GPU hours` and `Granted CPU (h)` are hours. `Requested CPU` is not."""

    def column(title: str) -> str | None:
        words = set(_words(title))
        for category in sorted(categories, key=len, reverse=True):
            own = set(_words(category))
            if (own and own <= words <= own | _FILLERS) or "".join(_words(title)) in {
                "".join([*_words(category), unit]) for unit in ("", *_HOUR_WORDS)
            }:
                return HOURS + category
        return label_column(title, labels)

    return AWARDS._replace(
        required=[name for name in AWARDS.required if name not in defaults], open_columns=column
    )


def check_ignored(table: CsvTable, categories: Sequence[str]) -> None:
    """Refuses a column that looks like granted hours but names no category, so that no hours get lost."""
    category_words = {word for category in categories for word in _words(category)}
    for title in table.ignored:
        words = set(_words(title))
        bare = " ".join(word for word in _words(title) if word not in _FILLERS)
        if bare and words & (_HOUR_WORDS | category_words) and not words & _NOT_GRANTED:
            hint = suggestion(bare, categories) or f"; the categories are {', '.join(categories)}"
            raise InputError(
                f"{table.name}: the column {title[:100]!r} is not plain hours of a category{hint} "
                "(if it holds no hours, remove it or keep it with --label)"
            )


def split_awards(
    table: CsvTable, defaults: Mapping[str, str], booked: Sequence[GrantInfo]
) -> tuple[CsvTable, CsvTable]:
    """Returns a table of grants, with any warnings, and a table of projects.

    A grant's id does not depend on its hours, so that a corrected sheet corrects the grants.
    """
    ids = {info.id for info in booked}
    others = {(info.project, info.category, info.from_date, info.to_date): info.id for info in booked}
    facts = [name for name in table.columns if name in _FACTS or name.startswith(LABEL)]
    grants = CsvTable(table.name, "grants", [*_TERMS, "id", "category", "hours"], [], [])
    projects = CsvTable(table.name, "projects", facts, [], [])
    for line, cells in table.rows:
        place = f"{table.name}:{line}"
        row = {**defaults, **{name: cell for name, cell in zip(table.columns, cells, strict=True) if cell}}
        if (status := row.get("status", "").lower()) in _DECLINED:
            grants.warnings.append(f"{place}: not read: it is {status}")
            continue
        if status not in _ACCEPTED:
            raise InputError(f"{place}: status: {status[:40]!r} is neither accepted nor rejected")
        for name in AWARDS.required:
            if name not in row:
                raise InputError(f"{place}: {name}: a value is required")
        projects.rows.append((line, [row.get(name, "") for name in facts]))
        for column in (name for name in table.columns if name.startswith(HOURS) and name in row):
            category = column.removeprefix(HOURS)
            name = f"{row.get('id', row['project'])[:50]}-{category[:27]}-{row['from']}-{row['to']}"
            if Decimal(row[column]) or name in ids:
                grants.rows.append(
                    (line, [*(row.get(term, "") for term in _TERMS), name, category, row[column]])
                )
                if name not in ids and (
                    other := others.get((row["project"], category, row["from"], row["to"]))
                ):
                    grants.warnings.append(f"{place}: this adds to grant {other}")
    return grants, projects
