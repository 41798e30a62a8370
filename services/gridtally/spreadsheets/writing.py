"""Writes one table as an XLSX workbook, in which text stays text and numbers stay numbers."""

import io
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from gridtally_probe.output import printable

_MAX_WIDTH = 50
_NOT_IN_XML = {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}
"""XML cannot hold these, nor the control characters that `printable` escapes."""


def xml_text(text: str) -> str:
    return printable(text).translate(_NOT_IN_XML)


def workbook_of(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> bytes:
    from openpyxl import Workbook  # It is slow to load, and most processes never write a workbook.
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    book.properties.creator = "Gridtally"
    sheet = book.create_sheet("Gridtally")
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{len(rows) + 1}"
    for place, values in enumerate(zip(columns, *rows[:200], strict=True), 1):
        width = max(len(str(value)) for value in values) + 3
        sheet.column_dimensions[get_column_letter(place)].width = min(width, _MAX_WIDTH)

    def cell(value: object) -> Any:
        if isinstance(value, datetime):
            return value.replace(tzinfo=None)  # A workbook knows no time zones.
        if value is None or isinstance(value, int | float | Decimal | date):
            return value
        text = WriteOnlyCell(sheet, xml_text(str(value)))
        text.data_type = "s"  # Otherwise =1+1 would be a formula.
        return text if value else None

    for row in (columns, *rows):
        sheet.append([cell(value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
