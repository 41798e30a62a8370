"""A file of `sacct -P` output: finds its columns, and refuses what cannot be charged rightly."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns
from gridtally_probe.slurm.columns import ADVICE
from gridtally_probe.slurm.layout import Layout
from gridtally_probe.slurm.rows import JOB_ID
from gridtally_probe.slurm.table import Table

MAX_TITLE_LINES = 30
_RULE = re.compile(r"-+( -+)+ *")
_STATE = re.compile(r"\b(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING|PENDING|NODE_FAIL|OUT_OF_ME)")

log = logging.getLogger(__name__)


def recognises(top: list[str], options: ReadOptions) -> bool:
    return has_columns(top, options) or _is_aligned(top) or _is_headerless(top, options)


def has_columns(top: list[str], options: ReadOptions) -> bool:
    given = options.fields and any(_delimiter(options) in line for line in top)
    return bool(given or _find_header(top, options))


def read(lines: Iterator[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    top = list(islice(lines, MAX_TITLE_LINES))
    if not "".join(top).strip() and len(top) < MAX_TITLE_LINES:
        return
    if found := _find_header(top, options):
        at, names, delimiter = found
        # What stands above the header is a title, unless it has the width of a row.
        top[:at] = [
            line if sum(map(bool, line.split(delimiter))) * 2 > len(names) else "" for line in top[:at]
        ]
    elif options.fields and any(_delimiter(options) in line for line in top):
        names, delimiter = [columns.column(field) for field in options.fields], _delimiter(options)
    elif _is_aligned(top):
        raise InputError(f"{name}: without -P, sacct cuts values to the width of their column. {ADVICE}")
    else:
        raise InputError(f"{name}: sacct output with no header. Name its columns with --fields. Or: {ADVICE}")
    if lacking := columns.missing(names):
        raise InputError(f"{name}: jobs cannot be charged without the columns {', '.join(lacking)}. {ADVICE}")
    layout = Layout(names, delimiter, options)
    if "alloctres" not in names and "allocgres" not in names:
        log.warning("%s has no AllocTRES column, so it does not say which GPUs and memory jobs held.", name)
    if layout.free:
        log.warning(
            "%s has columns that users write (%s), where they could imitate rows. Bill without them.",
            name,
            ", ".join(names[index] for index in layout.free),
        )
    yield from Table(layout, name).read(chain(top, lines))


def _delimiter(options: ReadOptions) -> str:
    return options.delimiter or "|"


def _find_header(top: list[str], options: ReadOptions) -> tuple[int, list[str], str] | None:
    found = [
        (at, *header) for at, line in enumerate(top) if (header := columns.header(line, options.delimiter))
    ]
    return found[0] if found else None


def _is_aligned(top: list[str]) -> bool:
    return any(
        _RULE.fullmatch(rule) and columns.KNOWN.intersection(line.lower().split())
        for line, rule in pairwise(top)
    )


def _is_headerless(top: list[str], options: ReadOptions) -> bool:
    for line in top[:5]:
        fields = line.split(_delimiter(options))
        if len(fields) > 3 and any(map(JOB_ID.fullmatch, fields)):
            return True
        if (words := line.split()) and JOB_ID.fullmatch(words[0]) and _STATE.search(line):
            return True
    return False
