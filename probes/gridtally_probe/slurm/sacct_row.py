"""Splits one row of `sacct -P` into columns. sacct does not escape a delimiter within a job's name."""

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
"""This character stands in for the delimiter, as the csv module takes only a single character."""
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
        self.builder = RecordBuilder(columns, options)
        self.free_text_indexes = [index for index, name in enumerate(columns) if name in FREE_TEXT]
        self.ends_with_free_text = self.width - 1 in self.free_text_indexes
        """A line break in a last column of free text leaves a line that looks like a complete row."""
        self.quoted = quoted
        self.may_be_quoted = quoted or delimiter in (",", ";", "\t")
        self.options = options
        self._id_index = self.columns.index("jobid" if "jobid" in columns else "jobidraw")
        # Surplus delimiters go to the first of adjacent free-text columns. The choice changes no charge.
        self._indexes_with_delimiters = [
            index for index in self.free_text_indexes if index - 1 not in self.free_text_indexes
        ]
        if delimiter == ",":
            self._indexes_with_delimiters += [
                index for index, name in enumerate(columns) if name in _LIST_COLUMNS
            ]

    def split(self, text: str) -> list[str]:
        if self.may_be_quoted and '"' in text:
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
        """Parses one row, or raises ValueError."""
        if len(text) > MAX_LINE_LENGTH:
            raise ValueError(f"the row is longer than {MAX_LINE_LENGTH} characters")
        fields = self.split(text)
        if len(fields) == self.width - 1 and not self.columns[-1]:
            fields.append("")
        if len(fields) < self.width:
            raise ValueError(f"the row has {len(fields)} of {self.width} columns")
        if isinstance(text, UnterminatedLine) and not self._last_value_is_complete(fields):
            raise ValueError("the last row has no line end, so it may be cut short; add one if it is whole")
        if (
            len(fields) > self.width
            and not self.ends_with_free_text
            and not "".join(fields[self.width :]).strip()
        ):
            try:  # sacct -p, or empty columns from a spreadsheet
                return self.builder.read(fields[: self.width])
            except ValueError:
                pass
        return self.builder.read(fields) if len(fields) == self.width else self._realign(fields)

    def has_id(self, line: str) -> bool:
        fields = line.split(self.delimiter)
        return len(fields) > max(self._id_index, 1) and bool(
            JOB_ID.fullmatch(fields[self._id_index].strip().strip('"'))
        )

    def resembles_row(self, line: str) -> bool:
        """Tells whether a line is a row, even a damaged one, and not the rest of a name or comment."""
        fields = line.split(self.delimiter)
        has_most_columns = len(fields) * 2 > self.width
        return (
            has_most_columns
            or self.has_id(line)
            or _holds_times(fields)
            or isinstance(line, UnterminatedLine)
        )

    def reject(self, text: str, place: str, reason: str) -> Reject:
        context = {"columns": ",".join(self.columns), "delimiter": self.delimiter}
        if self.quoted:
            context["quoted"] = "yes"
        if isinstance(text, UnterminatedLine):
            context["unended"] = "yes"
        reject = make_reject(text, PARSABLE_FORMAT, place, reason, self.options, **context)
        fields = self.split(text[:MAX_LINE_LENGTH])
        if len(fields) != self.width:
            # Columns after a text may have shifted, and the last one of a short row may be cut.
            fields = fields[:-1][
                : self.free_text_indexes[0]
                if self.free_text_indexes and len(fields) > self.width
                else self.width
            ]
        reject.cluster, reject.local_id, reject.submit_time = self.builder.identify(
            fields + [""] * self.width
        )
        return reject

    def _last_value_is_complete(self, fields: list[str]) -> bool:
        last_column = self.columns[-1]
        if last_column in _TIME_COLUMNS:  # A time can still be parsed when its seconds or zone are cut off.
            times = [
                text.strip()
                for name, text in zip(self.columns, fields, strict=False)
                if name in _TIME_COLUMNS
            ]
            return times[-1] in ("Unknown", "None") or len(times[-1]) >= max(1, *map(len, times))
        if last_column in _COMPLETE_VALUE_BY_COLUMN:
            return bool(_COMPLETE_VALUE_BY_COLUMN[last_column].fullmatch(fields[-1].strip()))
        return last_column not in _COLUMNS_THAT_HIDE_TRUNCATION

    def _realign(self, fields: list[str]) -> UsageRecord | NotARun:
        """Reads a row with too many delimiters, provided that every possible split gives the same charge."""
        surplus = len(fields) - self.width
        reason = f"the row has {len(fields)} columns, not {self.width}"
        if self._runs_together(fields, surplus):
            raise ValueError(f"{reason}, and looks like two rows run together")
        readings: list[UsageRecord | NotARun] = []
        for row in self._alignments(fields, reason):
            if any(_holds_times(row[index].split(self.delimiter)) for index in self.free_text_indexes):
                reason = "a name or comment holds what looks like another job's row"
                continue
            try:
                reading = self.builder.read(row)
            except ValueError as error:
                reason = f"the row has {len(fields)} columns, not {self.width}, and {error}"
                continue
            if isinstance(reading, NotARun) or "," not in reading.partition:  # A job has one partition.
                readings.append(reading)
        if not readings:
            raise ValueError(reason)
        if any(_charged_values(alternative) != _charged_values(readings[0]) for alternative in readings[1:]):
            raise ValueError("delimiters in a name or comment leave more than one way to read the row")
        return readings[0]

    def _runs_together(self, fields: list[str], surplus: int) -> bool:
        """Detects a truncated row that runs into a whole one, by finding job ids counted from the right."""
        leading = self.free_text_indexes[0] if self.free_text_indexes else 0
        ids = [
            fields[surplus + index]
            for index in range(leading)
            if self.columns[index] in ("jobid", "jobidraw")
        ]
        if not ids or not all(text[-1:].isdigit() for text in ids):
            return False
        if len(ids) == 2:
            return ids[0].endswith(ids[1]) or bool(re.search(r"\d[_+]\d+$", ids[0]) and ids[1].isdigit())
        return 4 <= leading <= surplus

    def _alignments(self, fields: list[str], reason: str) -> Iterator[list[str]]:
        surplus = len(fields) - self.width
        limit = min(MAX_ALIGNMENTS, 1 + 100_000 // surplus)
        distributions = list(
            islice(combinations_with_replacement(self._indexes_with_delimiters, surplus), limit + 1)
        )
        if len(distributions) > limit:
            raise ValueError(f"{reason}: too many to tell which text they belong to")
        for distribution in distributions:
            remaining_fields = iter(fields)
            yield [
                self.delimiter.join(islice(remaining_fields, 1 + distribution.count(index)))
                for index in range(self.width)
            ]


def _holds_times(fields: list[str]) -> bool:
    return sum(1 for field in fields if _TIME.fullmatch(field)) >= 2


def _charged_values(reading: UsageRecord | NotARun) -> object:
    if isinstance(reading, NotARun):
        return reading
    owner = reading.cluster, reading.user, reading.account, reading.partition, reading.qos
    return reading.local_id, reading.submit_time, owner, list(reading.attempts)


def _rejoin_lists(parts: list[str]) -> list[str]:
    """Rejoins the TRES lists and host ranges that were split because the delimiter is a comma."""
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
