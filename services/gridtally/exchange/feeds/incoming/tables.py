"""Reads the CSV and Parquet that `gridtally export` writes."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import IO, BinaryIO, cast

from gridtally.exchange.feeds.incoming import drafts, parquet
from gridtally.exchange.feeds.outgoing.tables import COLUMNS, TABLE_FORMAT
from gridtally.exchange.feeds.rules import MAX_CELL
from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions

NEEDED = ("feed_id", "project", "start_time", "end_time", "wall_seconds", "cpus", "gpus", "format_version")

_PARQUET = b"PAR1"
_HEADER = re.compile(r"""(?i)(?:^|[,;\t])[ "]*feed[_ ]id[ "]*(?:[,;\t]|$)""")
_TITLE_LINES = 20


def recognises(head: bytes, options: ReadOptions) -> bool:
    top = head.decode("utf-8-sig", "replace").splitlines()[:_TITLE_LINES]
    # In sacct's output and in ads, a job's name could imitate the header.
    has_header = any(_HEADER.search(line) and not re.search("[=:|]", line) for line in top)
    return head.startswith(_PARQUET) or (has_header and "|" not in top[0])


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    buffered = io.BufferedReader(cast(io.RawIOBase, stream))
    rows = _parquet_rows if buffered.peek(4).startswith(_PARQUET) else _csv_rows
    for place, row in rows(buffered, name):
        yield read_row(row, place, options)


def read_row(row: Mapping[str, str], place: str, options: ReadOptions) -> Reading:
    # A row that is set aside is known by these bytes, and msgspec would spell them otherwise.
    return drafts.reading("table", options, place, json.dumps(row).encode(), partial(_fill, row))


def _fill(row: Mapping[str, str], draft: drafts.Draft) -> None:
    def get(name: str) -> str:
        return row.get(name, "")

    def amount(name: str) -> int:
        return drafts.required(name, drafts.whole(name, get(name)))

    if not get("format_version") or get("surplus"):
        raise ValueError("it has too few or too many cells: is it cut short, or a quote lost?")
    if amount("format_version") != TABLE_FORMAT:
        raise ValueError(f"it has format {get('format_version')}; this Gridtally reads {TABLE_FORMAT}")
    start, end = (
        drafts.required(name, drafts.moment(name, get(name))) for name in ("start_time", "end_time")
    )
    draft.identify(get("feed_id"), get("site"), get("cluster"), start, is_escaped=False)
    draft.name(user=get("user"), project=get("project"), partition=get("partition"))
    draft.run(start, end, amount("wall_seconds"))
    draft.hold(amount("cpus"), amount("gpus"), drafts.whole("nodes", get("nodes")))
    draft.used(drafts.whole("used_cpu_seconds", get("used_cpu_seconds")))
    draft.scored("", drafts.number("score", get("score")))
    draft.detail(row, prefix="")
    draft.record.name = get("name").encode(errors="replace").decode()
    draft.record.exit_status, draft.attempt.hosts = get("exit_status"), get("hosts")


def _check_columns(columns: list[str], name: str) -> None:
    if missing := [column for column in NEEDED if column not in columns]:
        raise InputError(f"{name}: it lacks columns that `gridtally export` writes: {', '.join(missing)}")


def _csv_rows(stream: IO[bytes], name: str) -> Iterator[tuple[str, dict[str, str]]]:
    source, line_number = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape"), 0

    def bounded_lines() -> Iterator[str]:
        nonlocal line_number
        while line := source.readline(drafts.MAX_RECORD_BYTES + 1):
            line_number += 1
            if len(line) > drafts.MAX_RECORD_BYTES:
                raise InputError(f"{name}:{line_number}: {drafts.TOO_LARGE}")
            yield line

    lines = bounded_lines()
    header = next((line for line in lines if _HEADER.search(line)), "")
    delimiter = max(",;\t", key=header.count)
    columns = [title.strip(' "\n').lower().replace(" ", "_") for title in header.split(delimiter)]
    _check_columns(columns, name)
    for line in lines:  # No cell is written with a line break, so a lost quote costs one row.
        try:
            cells = list(map(str.strip, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
        except csv.Error as error:
            raise InputError(f"{name}:{line_number}: {error}") from error
        if any(cells) and [cell.lower() for cell in cells] != columns:
            row = dict(zip(columns, map(_unquoted, cells), strict=False))
            if any(cells[len(columns) :]):
                row["surplus"] = delimiter.join(cells[len(columns) :])
            yield f"{name}:{line_number}", row


def _unquoted(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(tuple("=+-@'")) else cell


def _parquet_rows(stream: IO[bytes], name: str) -> Iterator[tuple[str, dict[str, str]]]:
    rows = parquet.read_rows(stream, name, COLUMNS, 4 * MAX_CELL)
    columns = next(rows)
    _check_columns(columns, name)
    for row_number, cells in enumerate(rows, 1):
        yield f"{name}, row {row_number}", dict(zip(columns, cells, strict=True))
