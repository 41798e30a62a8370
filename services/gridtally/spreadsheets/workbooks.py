"""Turns the sheets of an XLSX workbook into CSV text, so that one reader serves both formats."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl

from gridtally_probe.errors import InputError

MAX_UNPACKED_BYTES = 100 * 2**20
MAX_SHEETS = 100
MAX_CELLS = 5_000_000
"""All sheets count together, and so do empty cells: one far corner can make a small file span billions."""
MAX_CHARACTERS = 32 * 2**20
"""A workbook stores a text once, however many cells show it."""


@dataclass
class _Size:
    cells: int = 0
    characters: int = 0


def sheets_as_csv(content: bytes, name: str, max_rows: int, max_columns: int) -> dict[str, str]:
    """Returns the text of each sheet that is not hidden. Its lines are numbered as the sheet's rows."""
    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > MAX_UNPACKED_BYTES
        ):
            raise InputError(f"{name}: larger than the limit of {MAX_UNPACKED_BYTES >> 20} MiB when unpacked")
        with warnings.catch_warnings(action="ignore"):  # They are about styles and other things not read.
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed)
                for computed in (True, False)
            )
            if len(values.worksheets) > MAX_SHEETS:
                raise InputError(f"{name}: more than {MAX_SHEETS} sheets")
            texts, size = {}, _Size()
            for sheet in values.worksheets:
                if sheet.sheet_state == "visible":
                    text = io.StringIO()
                    rows = _rows(
                        sheet, formulas[sheet.title], f"{name}[{sheet.title}]", max_rows, max_columns, size
                    )
                    csv.writer(text).writerows(rows)
                    texts[sheet.title] = text.getvalue()
            return texts
    except InputError:
        raise
    except Exception as error:  # A damaged file raises whatever its zip or XML parser does.
        raise InputError(f"{name}: not a whole XLSX workbook; save it again as XLSX or CSV") from error


def _rows(
    values: Any, formulas: Any, name: str, max_rows: int, max_columns: int, size: _Size
) -> Iterator[list[str]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the sheet short.
    for number, (cells, typed) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        size.cells += len(cells) + 1
        if size.cells > MAX_CELLS:
            raise InputError(f"{name}: spans more than {MAX_CELLS:,} cells; copy the table to a new workbook")
        if any(
            cell.value is not None for cell in islice(cells, max_columns if number <= max_rows else 0, None)
        ):
            raise InputError(f"{name}:{number}: more than {max_rows:,} rows or {max_columns} columns")
        size.characters += sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
        if size.characters > MAX_CHARACTERS:
            raise InputError(f"{name}: more text than the limit of {MAX_CHARACTERS:,} characters")
        yield [_text(cell, source) for cell, source in zip(cells[:max_columns], typed, strict=False)]


def _text(cell: Any, source: Any) -> str:
    match value := cell.value:
        case None:
            # A program that writes a formula may leave out its result, which must not pass for an empty cell.
            return "#FORMULA WITHOUT A RESULT" if source.data_type == "f" and cell.data_type != "str" else ""
        case bool():
            return "yes" if value else "no"
        case datetime():
            return str(value.date() if value.time() == time.min else value)
        case int() | float():
            number, style = Decimal(f"{value:.15g}"), cell.number_format or ""
            if style.endswith("%"):
                return f"{(number * 100).normalize():f}%"
            return f"{number:f}".zfill(0 if style.strip("0") else len(style))
    return " ".join(str(value).splitlines())
