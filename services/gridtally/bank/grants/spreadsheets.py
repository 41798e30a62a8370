"""Works out which rows of a spreadsheet of grants are not booked yet."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from gridtally.spreadsheets.tables import CsvTable
from gridtally.values.amounts import MILLIS_PER_HOUR, hours_to_millis
from gridtally.values.parsing import number_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire.admin_pb2 import GrantFields
from gridtally_probe.wire.query_pb2 import GrantInfo

ROUNDING_MILLIS = 4
"""Hours may differ by this much and still match, because `grant list` rounds them to a millionth."""


def new_grants(
    table: CsvTable, defaults: Mapping[str, str], booked: Sequence[GrantInfo]
) -> tuple[list[GrantFields], list[str]]:
    """Returns the rows to book, each with an id, and the warnings for the operator."""
    by_id = {info.id: info for info in booked}
    by_period = {(info.project, info.category.lower(), info.from_date, info.to_date): info for info in booked}
    granted = {info.project for info in booked}
    spellings = {name.casefold(): name for name in granted}
    new, warnings = [], []
    lines: dict[str, int] = {}
    for line, cells in table.rows:
        place = f"{table.name}:{line}"
        fields = {**defaults, **{name: cell for name, cell in zip(table.columns, cells, strict=True) if cell}}
        for name in ("project", "category", "hours"):
            if name not in fields:
                raise InputError(f"{place}: {name}: a value is required")
        project = fields["project"]
        if not project.isprintable():
            raise InputError(f"{place}: project: {project[:100]!r} holds a character that does not print")
        if project not in granted and spellings.setdefault(project.casefold(), project) != project:
            other = spellings[project.casefold()]
            raise InputError(f"{place}: project: {project} differs only in case from the project {other}")
        listed_transfers = Decimal(fields.pop("transferred_hours", 0))
        has_id = "id" in fields
        name = fields.setdefault("id", _derived_id(fields))
        if lines.setdefault(name, line) != line:
            raise InputError(f"{place}: the same grant as on line {lines[name]}; give each its own `id`")
        if known := by_id.get(name):
            # `grant list` shows a grant's hours after transfers, but the journal has them before.
            transferred = min(listed_transfers, round(Decimal(known.transferred_millis) / MILLIS_PER_HOUR, 9))
            fields["hours"] = number_text(Decimal(fields["hours"]) + transferred)
            if not has_id or _has_same_terms(fields, known):
                continue
            fields = {"from": known.from_date, "to": known.to_date} | fields
            warnings.append(f"{place}: this corrects grant {name}")
        elif not has_id:
            period = (project, fields["category"].lower(), fields.get("from", ""), fields.get("to", ""))
            if similar := by_period.get(period):
                warnings.append(f"{place}: this adds to grant {similar.id}; to correct that, give its `id`")
        new.append(GrantFields(fields=fields, place=place))
    return new, warnings


def _sites(fields: Mapping[str, str]) -> list[str]:
    return sorted(set(re.findall(r"[^,;\s]+", fields.get("sites", ""))))


def _derived_id(fields: Mapping[str, str]) -> str:
    """Derives an id from the terms alone, so that the reason, file name and line make no difference.

    The books store these ids, so a change here would make an old file grant its hours again.
    """
    project, category = fields["project"], fields["category"].lower()
    terms = [project, category, fields["hours"], fields.get("from", ""), fields.get("to", "")]
    terms += [fields.get("priority", "0"), *_sites(fields)]
    digest = hashlib.sha256("\n".join(terms).encode()).hexdigest()[:10]
    return f"{project[:50]}-{category[:30]}-{digest}"


def _has_same_terms(fields: Mapping[str, str], known: GrantInfo) -> bool:
    face_millis = known.granted_millis + known.transferred_millis
    return (
        (fields["project"], fields["category"].lower()) == (known.project, known.category.lower())
        and abs(hours_to_millis(Decimal(fields["hours"])) - face_millis) <= ROUNDING_MILLIS
        and fields.get("from", known.from_date) == known.from_date
        and fields.get("to", known.to_date) == known.to_date
        and fields.get("priority", "0") == str(known.priority)
        and _sites(fields) == sorted(set(known.sites))
        and float(fields.get("ceiling", known.ceiling_percent)) == known.ceiling_percent
    )
