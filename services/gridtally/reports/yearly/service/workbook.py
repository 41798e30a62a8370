"""Writes the report's tables as an XLSX workbook, with one sheet for each."""

import io
from collections.abc import Sequence

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from gridtally.reports.yearly.rules.tables import Cell, Column, Table, cautions, notes, tables_of
from gridtally.reports.yearly.rules.year import Year
from gridtally_probe.output import printable

_MAX_WIDTH = 60
_NOT_IN_XML = {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}
"""XML cannot hold these, nor the control characters that `printable` escapes."""


def workbook_of(year: Year) -> bytes:
    book = Workbook()
    book.remove(book.worksheets[0])
    book.properties.creator = "Gridtally"
    about = [year.centre, year.subject, *cautions(year), "An empty cell is unknown.", *notes(year)]
    cover = Table("About", [Column(f"Yearly report {year.number}")], [[text] for text in about if text])
    for table in (cover, *tables_of(year).values()):
        _fill(book.create_sheet(table.name), table)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _fill(sheet: Worksheet, table: Table) -> None:
    rows: list[Sequence[Cell]] = [[column.label for column in table.columns], *table.rows]
    wrapped = Alignment(wrap_text=True, vertical="top")
    for place, (column, values) in enumerate(zip(table.columns, zip(*rows, strict=True), strict=True), 1):
        for line, value in enumerate(values, 1):
            if isinstance(value, str) and value:
                cell = sheet.cell(line, place, printable(value).translate(_NOT_IN_XML))
                cell.data_type, cell.number_format = "s", "@"  # Otherwise =1+1 would be a formula.
                cell.alignment = wrapped
            elif isinstance(value, int | float):
                sheet.cell(line, place, value).number_format = f"#,##0.{'0' * (column.decimals or 0)}".rstrip(
                    "."
                )
        sheet.cell(1, place).font = Font(bold=True)
        longest = max(len(value) for value in values if isinstance(value, str))
        sheet.column_dimensions[get_column_letter(place)].width = min(max(longest + 4, 15), _MAX_WIDTH)
    sheet.freeze_panes = "A2"
