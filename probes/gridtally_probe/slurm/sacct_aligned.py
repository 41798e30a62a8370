"""Reads the table that sacct prints without -P.

Its columns have a fixed width and stand under a rule of dashes. A value that is too long is cut, and ends in
+.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from gridtally_probe.reading import NotARun, Reading, ReadOptions, unpacked
from gridtally_probe.slurm import columns, measurements, values
from gridtally_probe.slurm.lines import MAX_BANNER_LINES, UnterminatedLine
from gridtally_probe.slurm.records import JOB_ID, STEP, NamedFieldReader
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

FORMAT = "sacct-aligned"
USE_PARSABLE = "; export it with -P"

_RULE = re.compile(r" *-+( +-+)+\s*")
_NUMBER = re.compile(r"[\d:.-]+[KMGTP]?")
_MAX_OVERFLOW = 12
"""sacct never cuts numbers and durations, so a row can be this much longer than the rule of dashes."""
_CHARGE_COLUMNS = frozenset({"cluster", "account", "partition", "qos", "alloctres"})
_GPU_COLUMNS = frozenset({"allocgres", "reqgres"})

log = logging.getLogger(__name__)


def find_start(first_lines: list[str]) -> int | None:
    """Returns the index of the header among a file's first lines, or None if there is none."""
    return next((index for index, lines in enumerate(pairwise(first_lines)) if _is_header(*lines)), None)


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    lines = iter(lines)
    first_lines = list(islice(lines, MAX_BANNER_LINES))
    columns.require(
        [columns.canonical_name(title) for title in first_lines[find_start(first_lines) or 0].split()], name
    )
    return unpacked(measurements.with_steps(read_rows(chain(first_lines, lines), name, options)))


def read_rows(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    """Reads one table, or several that were concatenated. Lines above the first header are skipped."""
    table = None
    numbered = enumerate(pairwise(chain(lines, [""])), 1)
    for number, (line, next_line) in numbered:
        if _is_header(line, next_line):
            next(numbered)
            if table is None or (table.header, table.rule) != (line, next_line):
                table = _AlignedTable(line, next_line, options)
        elif table and line.strip():
            while table.continues_on(line, next_line):
                line = type(next_line)(f"{line}\n{next_line}")  # This keeps an UnterminatedLine's type.
                _, (_, next_line) = next(numbered)
            yield table.read(line, f"{name}:{number}")


def _is_header(line: str, next_line: str) -> bool:
    if not _RULE.fullmatch(next_line) or len(next_line) > columns.MAX_HEADER_LENGTH:
        return False
    return len(columns.KNOWN.intersection(map(columns.canonical_name, line.split()))) >= 2


def _as_bytes(line: str) -> bytes:
    """Encodes a line again, because sacct pads its columns by bytes and not by characters."""
    return line.encode(errors="surrogateescape")


class _AlignedTable:
    def __init__(self, header: str, rule: str, options: ReadOptions) -> None:
        self.header, self.rule = (_as_bytes(line).decode(errors="replace") for line in (header, rule))
        self._spans = [dashes.span() for dashes in re.finditer("-+", rule)]
        titles = [self.header[start:end].strip() for start, end in self._spans]
        self.columns = [columns.canonical_name(title) for title in titles]
        self._titles = dict(zip(self.columns, titles, strict=True))
        self._reader = NamedFieldReader(self.columns, FORMAT, options)
        self._charge_columns = _CHARGE_COLUMNS - ({"cluster"} if options.cluster else set())
        self._charge_columns |= {"user"} if "account" not in self.columns else set()
        self._gpu_columns = _GPU_COLUMNS | ({"reqtres"} if "alloctres" not in self.columns else set())
        self._warned_columns: set[str] = set()
        self._missing_columns = ", ".join(columns.missing(self.columns))

    def continues_on(self, line: str, next_line: str) -> bool:
        """Tells whether a row continues on the next line, because a name or comment holds a line break."""
        if not next_line or len(line) + len(next_line) > len(self.rule) + _MAX_OVERFLOW:
            return False
        length = len(_as_bytes(line))
        spans = zip(self.columns, self._spans, strict=True)
        return any(start <= length < end for name, (start, end) in spans if name in columns.FREE_TEXT)

    def read(self, line: str, place: str) -> Reading:
        row: dict[str, str] = {}
        try:
            if self._missing_columns:
                raise ValueError(f"its header lacks the columns {self._missing_columns}")
            cut_values = self._fill(row, line)
        except ValueError as error:
            reading: Reading = self._reader.reject(row, line, place, str(error))
        else:
            if cut_values and not (
                row.get("jobid") or row.get("jobidraw") or row.get("user", "?") or "user" in cut_values
            ):
                return STEP  # Its id is cut before the dot, but only a step has no user.
            reading = self._reader.read(row, line, place)
            if cut_values and not isinstance(reading, NotARun):
                reason = self._why_unusable(reading, cut_values, place)
                reading = self._reader.reject(row, line, place, reason) if reason else reading
        if isinstance(reading, Reject):
            reading.context.update(header=self.header, rule=self.rule)
            if isinstance(line, UnterminatedLine):
                reading.context["unended"] = "yes"
        return reading

    def _fill(self, row: dict[str, str], line: str) -> dict[str, str]:
        """Fills the row with the complete values, and returns the values that sacct has cut."""
        data, shift, cut_values = _as_bytes(line), 0, {}
        for name, (start, end) in zip(self.columns, self._spans, strict=True):
            stop = data.find(b" ", end + shift)
            stop = max(len(data), end + shift) if stop < 0 else stop
            cell = data[start + shift : stop]
            value = cell.decode(errors="replace").strip()
            if stop > end + shift and not _NUMBER.fullmatch(value):
                raise ValueError(f"the row does not line up with the column {self._titles[name]}")
            shift = stop - end
            if not cell.endswith(b"+") or (name in ("jobid", "jobidraw") and JOB_ID.fullmatch(value)):
                row[name] = value
            elif name == "state":
                row[name] = values.state_from_prefix(value[:-1])
            else:
                row[name], cut_values[name] = "", value
        if data[stop:].strip():
            raise ValueError("the row goes on past its last column")
        # An editor may strip the blanks from the ends of lines, but then from the rule too.
        min_length = (
            stop if isinstance(line, UnterminatedLine) else (start + shift + 1) * self.rule.endswith(" ")
        )
        if len(data) < min_length:
            raise ValueError("the row stops before the end of its last column, so it may be cut short")
        return cut_values

    def _why_unusable(self, reading: UsageRecord | Reject, cut_values: dict[str, str], place: str) -> str:
        """Returns a reason if a cut value could change the charge. Other cut values are left unknown."""
        if isinstance(reading, Reject):
            needed = self._charge_columns | columns.REQUIRED - {"user"}
        else:
            has_gpus = reading.attempts[0].allocated.gpus
            needed = self._charge_columns | (set() if has_gpus else self._gpu_columns)
        if descriptions := [
            f"{self._titles[name]} to {values.excerpt(cut_values[name])}"
            for name in cut_values
            if name in needed
        ]:
            return f"sacct has cut {' and '.join(descriptions)}{USE_PARSABLE}"
        for name in cut_values.keys() & {"user", "group", "nodelist", "reservation"} - self._warned_columns:
            self._warned_columns.add(name)
            log.warning("%s: sacct has cut %s, so it is unknown for such jobs.", place, self._titles[name])
        return ""
