"""A file of `sacct -P` output: finds its columns and its delimiter."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns
from gridtally_probe.slurm.layout import Layout
from gridtally_probe.slurm.rows import JOB_ID
from gridtally_probe.slurm.table import Table
from gridtally_probe.slurm.text import MAX_BANNER_LINES

_FEWEST_COLUMNS = 4
"""A line of a banner may look like a header of two or three."""
_STATE = re.compile(r"\b(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING|PENDING|NODE_FAIL|OUT_OF_ME)")

log = logging.getLogger(__name__)


def opening(top: list[str], options: ReadOptions) -> int | None:
    """The header, or else the first row that has the columns of --fields."""
    if header := _find_header(top, options, _FEWEST_COLUMNS):
        return header[0]
    width = len(options.fields or ())
    rows = (at for at, line in enumerate(top) if 0 < width <= line.count(_delimiter(options)) + 1)
    return next(rows, None)


def resembles(top: list[str], options: ReadOptions) -> bool:
    """For output without an opening: it has no header, or too few columns."""
    if _has_given_columns(top, options) or _find_header(top, options, 2):
        return True
    for line in top[:5]:
        fields = line.split(_delimiter(options))
        if len(fields) > 3 and any(map(JOB_ID.fullmatch, fields)):
            return True
        if (words := line.split()) and JOB_ID.fullmatch(words[0]) and _STATE.search(line):
            return True
    return False


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    lines = iter(lines)
    top = list(islice(lines, MAX_BANNER_LINES))
    if not "".join(top).strip() and len(top) < MAX_BANNER_LINES:
        return
    fewest = _FEWEST_COLUMNS if _has_given_columns(top, options) else 2
    if header := _find_header(top, options, _FEWEST_COLUMNS) or _find_header(top, options, fewest):
        at, names, delimiter = header
        quoted = '"' in top[at]
    elif _has_given_columns(top, options):
        names, delimiter = [columns.column(field) for field in options.fields or ()], _delimiter(options)
        at = opening(top, options) or 0
        quoted = top[at].startswith('"') and names[0] not in columns.FREE_TEXT
    else:
        raise InputError(
            f"{name}: sacct output with no header. If it is from sacct -P, name its columns with --fields. "
            f"Or: {columns.ADVICE}"
        )
    columns.require(names, name)
    layout = Layout(names, delimiter, options, quoted=quoted)
    # What stands above is a banner, up to the first line that may be a row.
    for number, line in enumerate(top[:at]):
        if sum(map(bool, line.split(delimiter))) * 2 > len(names) or (not header and layout.has_id(line)):
            break
        top[number] = ""
    if layout.free:
        log.warning(
            "%s has columns that users write (%s), where they could imitate rows. Bill without them.",
            name,
            ", ".join(names[index] for index in layout.free),
        )
    yield from Table(layout, name).read(chain(top, lines))


def _delimiter(options: ReadOptions) -> str:
    return options.delimiter or "|"


def _has_given_columns(top: list[str], options: ReadOptions) -> bool:
    return bool(options.fields) and any(_delimiter(options) in line for line in top)


def _find_header(top: list[str], options: ReadOptions, fewest: int) -> tuple[int, list[str], str] | None:
    for at, line in enumerate(top):
        if (header := columns.header(line, options.delimiter)) and len(header[0]) >= fewest:
            return at, *header
    return None
