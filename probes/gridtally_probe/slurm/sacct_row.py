"""Finds the columns in a row of `sacct -P`, which does not escape its delimiter."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement, islice

from gridtally_probe.reading import NotARun, ReadOptions
from gridtally_probe.slurm import values
from gridtally_probe.slurm.columns import FREE_TEXT
from gridtally_probe.slurm.lines import MAX_LINE_LENGTH, UnterminatedLine, make_reject
from gridtally_probe.slurm.records import JOB_ID, RecordBuilder
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

PARSABLE_FORMAT = "sacct"
MAX_ALIGNMENTS = 500

_CSV_DELIMITER = "\uffff"
"""Stands in for the delimiter, as the csv module takes only one character."""
_TIME = re.compile(r"\d{10}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d|Unknown")
_RESOURCE = re.compile(r"(billing|cpu|mem|node|energy|pages|vmem|(?:gres|license|bb|fs|ic)/[^=]+)=\S+")
_LIST_COLUMNS = frozenset({"nodelist", "flags", "partition", "allocgres", "reqgres"})
_TIME_COLUMNS = ("submit", "start", "end")
_COMPLETE_VALUE_BY_COLUMN = {
    "alloctres": re.compile(r"(.*,)?node=\d+(,.*=\d+[A-Z]?)?"),
    "nodelist": re.compile(r"(?:[^\[\]]|\[[^\[\]]*\])*+"),
    "state": re.compile(
        "|".join([*values.END_STATES.values(), *values.RUNNING_STATES, "PENDING", "CANCELLED by .*"])
    ),
    "elapsed": re.compile(r".*\d:\d\d:\d\d"),
    "suspended": re.compile(r".*\d:\d\d:\d\d"),
}
_COLUMNS_THAT_HIDE_TRUNCATION = frozenset(
    {
        "cluster",
        "jobid",
        "jobidraw",
        "user",
        "account",
        "partition",
        "qos",
        "elapsedraw",
        "alloccpus",
        "ncpus",
    }
)


class RowParser:
    def __init__(
        self, columns: Sequence[str], delimiter: str, options: ReadOptions, *, quoted: bool = False
    ) -> None:
        self.columns = list(columns)
        self.delimiter = delimiter
        self.width = len(columns)
        self.rows = RecordBuilder(columns, options)
        self.free = [index for index, name in enumerate(columns) if name in FREE_TEXT]
        self.open_ended = self.width - 1 in self.free
        """A line break in the last column leaves the line before it looking complete."""
        self.quoted = quoted
        self.spreadsheet = quoted or delimiter in (",", ";", "\t")
        self.options = options
        self._id = self.columns.index("jobid" if "jobid" in columns else "jobidraw")
        # Of neighbouring texts the first takes the surplus: it changes no charge.
        self._stretchy = [index for index in self.free if index - 1 not in self.free]
        if delimiter == ",":
            self._stretchy += [index for index, name in enumerate(columns) if name in _LIST_COLUMNS]

    def split(self, text: str) -> list[str]:
        if self.spreadsheet and '"' in text:
            with suppress(csv.Error):  # Then the quote is part of a name.
                [cells] = csv.reader(
                    [text.replace(self.delimiter, _CSV_DELIMITER)],
                    delimiter=_CSV_DELIMITER,
                    skipinitialspace=True,
                )
                if len(cells) == 1 and self.quoted:  # The spreadsheet had each row in one cell.
                    return cells[0].split(_CSV_DELIMITER)
                return [cell.replace(_CSV_DELIMITER, self.delimiter) for cell in cells]
        fields = text.split(self.delimiter)
        return _rejoin_lists(fields) if self.delimiter == "," else fields

    def read(self, text: str) -> UsageRecord | NotARun:
        """Raises ValueError."""
        if len(text) > MAX_LINE_LENGTH:
            raise ValueError(f"the row is longer than {MAX_LINE_LENGTH} characters")
        fields = self.split(text)
        if len(fields) == self.width - 1 and not self.columns[-1]:
            fields.append("")
        if len(fields) < self.width:
            raise ValueError(f"the row has {len(fields)} of {self.width} columns")
        if isinstance(text, UnterminatedLine) and not self._ends_whole(fields):
            raise ValueError("the last row has no line end, so it may be cut short; add one if it is whole")
        if len(fields) > self.width and not self.open_ended and not "".join(fields[self.width :]).strip():
            try:  # sacct -p, or empty columns from a spreadsheet
                return self.rows.read(fields[: self.width])
            except ValueError:
                pass
        return self.rows.read(fields) if len(fields) == self.width else self._realign(fields)

    def has_id(self, line: str) -> bool:
        fields = line.split(self.delimiter)
        return len(fields) > max(self._id, 1) and bool(JOB_ID.fullmatch(fields[self._id].strip().strip('"')))

    def resembles_row(self, line: str) -> bool:
        """Tells a row, even a damaged one, from the next line of a name or comment."""
        fields = line.split(self.delimiter)
        wide = len(fields) * 2 > self.width
        return wide or self.has_id(line) or _holds_times(fields) or isinstance(line, UnterminatedLine)

    def reject(self, text: str, place: str, reason: str) -> Reject:
        context = {"columns": ",".join(self.columns), "delimiter": self.delimiter}
        if self.quoted:
            context["quoted"] = "yes"
        if isinstance(text, UnterminatedLine):
            context["unended"] = "yes"
        found = make_reject(text, PARSABLE_FORMAT, place, reason, self.options, **context)
        fields = self.split(text[:MAX_LINE_LENGTH])
        if len(fields) != self.width:
            # Columns after a text may have shifted, and the last one of a short row may be cut.
            fields = fields[:-1][: self.free[0] if self.free and len(fields) > self.width else self.width]
        found.cluster, found.local_id, found.submit_time = self.rows.identify(fields + [""] * self.width)
        return found

    def _ends_whole(self, fields: list[str]) -> bool:
        last = self.columns[-1]
        if last in _TIME_COLUMNS:  # Cut before its seconds or its zone, a time still reads.
            times = [
                text.strip()
                for name, text in zip(self.columns, fields, strict=False)
                if name in _TIME_COLUMNS
            ]
            return times[-1] in ("Unknown", "None") or len(times[-1]) >= max(1, *map(len, times))
        if last in _COMPLETE_VALUE_BY_COLUMN:
            return bool(_COMPLETE_VALUE_BY_COLUMN[last].fullmatch(fields[-1].strip()))
        return last not in _COLUMNS_THAT_HIDE_TRUNCATION

    def _realign(self, fields: list[str]) -> UsageRecord | NotARun:
        """Reads a row with too many delimiters, if all the ways to do so charge the same."""
        surplus = len(fields) - self.width
        fault = f"the row has {len(fields)} columns, not {self.width}"
        if self._runs_together(fields, surplus):
            raise ValueError(f"{fault}, and looks like two rows run together")
        found: list[UsageRecord | NotARun] = []
        for row in self._alignments(fields, fault):
            if any(_holds_times(row[index].split(self.delimiter)) for index in self.free):
                fault = "a name or comment holds what looks like another job's row"
                continue
            try:
                reading = self.rows.read(row)
            except ValueError as error:
                fault = f"the row has {len(fields)} columns, not {self.width}, and {error}"
                continue
            if isinstance(reading, NotARun) or "," not in reading.partition:  # A job runs in one.
                found.append(reading)
        if not found:
            raise ValueError(fault)
        if any(_charged_values(other) != _charged_values(found[0]) for other in found[1:]):
            raise ValueError("delimiters in a name or comment leave more than one way to read the row")
        return found[0]

    def _runs_together(self, fields: list[str], surplus: int) -> bool:
        """A row cut short, and then at once a whole one: counted from the right, there is an id too."""
        leading = self.free[0] if self.free else 0
        ids = [fields[surplus + at] for at in range(leading) if self.columns[at] in ("jobid", "jobidraw")]
        if not ids or not all(text[-1:].isdigit() for text in ids):
            return False
        if len(ids) == 2:
            return ids[0].endswith(ids[1]) or bool(re.search(r"\d[_+]\d+$", ids[0]) and ids[1].isdigit())
        return 4 <= leading <= surplus

    def _alignments(self, fields: list[str], fault: str) -> Iterator[list[str]]:
        surplus = len(fields) - self.width
        limit = min(MAX_ALIGNMENTS, 1 + 100_000 // surplus)
        ways = list(islice(combinations_with_replacement(self._stretchy, surplus), limit + 1))
        if len(ways) > limit:
            raise ValueError(f"{fault}: too many to tell which text they belong to")
        for way in ways:
            rest = iter(fields)
            yield [self.delimiter.join(islice(rest, 1 + way.count(index))) for index in range(self.width)]


def _holds_times(fields: list[str]) -> bool:
    return sum(1 for field in fields if _TIME.fullmatch(field)) >= 2


def _charged_values(reading: UsageRecord | NotARun) -> object:
    if isinstance(reading, NotARun):
        return reading
    owner = reading.cluster, reading.user, reading.account, reading.partition, reading.qos
    return reading.local_id, reading.submit_time, owner, list(reading.attempts)


def _rejoin_lists(parts: list[str]) -> list[str]:
    """With --delimiter=, the commas within TRES lists and host ranges split those too."""
    fields: list[list[str]] = []
    names: set[str] = set()
    in_range = False
    for part in parts:
        resource = _RESOURCE.fullmatch(part)
        if (in_range and part[:1].isdigit()) or (resource and names and resource[1] not in names):
            fields[-1].append(part)
        else:
            fields.append([part])
            names, in_range = set(), False
        if resource:
            names.add(resource[1])
        if "[" in part or "]" in part:
            in_range = part.rfind("[") > part.rfind("]")
    return [",".join(field) for field in fields]
