"""sacct without -P: columns of fixed width, under a rule of dashes. A value that is too long ends in +."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from gridtally_probe.reading import NotARun, Reading, ReadOptions
from gridtally_probe.slurm import columns, values
from gridtally_probe.slurm.lines import MAX_BANNER_LINES, UnterminatedLine
from gridtally_probe.slurm.records import JOB_ID, STEP, NamedFieldReader
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

FORMAT = "sacct-aligned"
USE_PARSABLE = "; export it with -P"

_RULE = re.compile(r" *-+( +-+)+\s*")
_NUMBER = re.compile(r"[\d:.-]+[KMGTP]?")
_MAX_OVERFLOW = 12
"""sacct does not cut numbers and durations, which can make a row this much longer than its rule."""
_CHARGE_COLUMNS = frozenset({"cluster", "account", "partition", "qos", "alloctres"})
_GPU_COLUMNS = frozenset({"allocgres", "reqgres"})

log = logging.getLogger(__name__)


def find_start(top: list[str]) -> int | None:
    return next((at for at, lines in enumerate(pairwise(top)) if _is_header(*lines)), None)


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    lines = iter(lines)
    top = list(islice(lines, MAX_BANNER_LINES))
    columns.require([columns.canonical_name(title) for title in top[find_start(top) or 0].split()], name)
    return read_rows(chain(top, lines), name, options)


def read_rows(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    """Exports may be concatenated. What stands above the first header is passed over."""
    table = None
    numbered = enumerate(pairwise(chain(lines, [""])), 1)
    for number, (line, following) in numbered:
        if _is_header(line, following):
            next(numbered)
            if table is None or (table.header, table.rule) != (line, following):
                table = _AlignedTable(line, following, options)
        elif table and line.strip():
            while table.goes_on(line, following):
                line = type(following)(f"{line}\n{following}")  # It stays marked if it is unended.
                _, (_, following) = next(numbered)
            yield table.read(line, f"{name}:{number}")


def _is_header(line: str, following: str) -> bool:
    if not _RULE.fullmatch(following) or len(following) > columns.MAX_HEADER_LENGTH:
        return False
    return len(columns.KNOWN.intersection(map(columns.canonical_name, line.split()))) >= 2


def _as_bytes(line: str) -> bytes:
    """sacct pads by bytes, not by characters."""
    return line.encode(errors="surrogateescape")


class _AlignedTable:
    def __init__(self, header: str, rule: str, options: ReadOptions) -> None:
        self.header, self.rule = (_as_bytes(line).decode(errors="replace") for line in (header, rule))
        self._spans = [dashes.span() for dashes in re.finditer("-+", rule)]
        titles = [self.header[start:end].strip() for start, end in self._spans]
        self.columns = [columns.canonical_name(title) for title in titles]
        self._titles = dict(zip(self.columns, titles, strict=True))
        self._rows = NamedFieldReader(self.columns, FORMAT, options)
        self._needed = _CHARGE_COLUMNS - ({"cluster"} if options.cluster else set())
        self._needed |= {"user"} if "account" not in self.columns else set()
        self._gpu_columns = _GPU_COLUMNS | ({"reqtres"} if "alloctres" not in self.columns else set())
        self._warned: set[str] = set()
        self._lacking = ", ".join(columns.missing(self.columns))

    def goes_on(self, line: str, following: str) -> bool:
        """The line stops at a line break in a name or comment, and the next one is the rest of its row."""
        if not following or len(line) + len(following) > len(self.rule) + _MAX_OVERFLOW:
            return False
        length = len(_as_bytes(line))
        spans = zip(self.columns, self._spans, strict=True)
        return any(start <= length < end for name, (start, end) in spans if name in columns.FREE_TEXT)

    def read(self, line: str, place: str) -> Reading:
        row: dict[str, str] = {}
        try:
            if self._lacking:
                raise ValueError(f"its header lacks the columns {self._lacking}")
            cut = self._fill(row, line)
        except ValueError as error:
            reading: Reading = self._rows.reject(row, line, place, str(error))
        else:
            if cut and not (row.get("jobid") or row.get("jobidraw") or row.get("user", "?") or "user" in cut):
                return STEP  # Its id is cut before the dot, but only a step has no user.
            reading = self._rows.read(row, line, place)
            if cut and not isinstance(reading, NotARun):
                reading = self._weigh_cuts(reading, cut, row, line, place)
        if isinstance(reading, Reject):
            reading.context.update(header=self.header, rule=self.rule)
            if isinstance(line, UnterminatedLine):
                reading.context["unended"] = "yes"
        return reading

    def _fill(self, row: dict[str, str], line: str) -> dict[str, str]:
        """Fills the row with the values that are whole, and returns those that are cut."""
        data, shift, cut = _as_bytes(line), 0, {}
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
                row[name], cut[name] = "", value
        if data[stop:].strip():
            raise ValueError("the row goes on past its last column")
        # An editor may strip the blanks from the ends of lines, but then from the rule too.
        reach = stop if isinstance(line, UnterminatedLine) else (start + shift + 1) * self.rule.endswith(" ")
        if len(data) < reach:
            raise ValueError("the row stops before the end of its last column, so it may be cut short")
        return cut

    def _weigh_cuts(
        self, reading: UsageRecord | Reject, cut: dict[str, str], row: dict[str, str], line: str, place: str
    ) -> Reading:
        """A job is set aside if a cut value could change its charge. Any other cut value is unknown."""
        if isinstance(reading, Reject):
            needed = self._needed | columns.REQUIRED - {"user"}
        else:
            needed = self._needed | (set() if reading.attempts[0].allocated.gpus else self._gpu_columns)
        if lost := [f"{self._titles[name]} to {values.excerpt(cut[name])}" for name in cut if name in needed]:
            return self._rows.reject(row, line, place, f"sacct has cut {' and '.join(lost)}{USE_PARSABLE}")
        for name in cut.keys() & {"user", "group", "nodelist", "reservation"} - self._warned:
            self._warned.add(name)
            log.warning("%s: sacct has cut %s, so it is unknown for such jobs.", place, self._titles[name])
        return reading
