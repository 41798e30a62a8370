"""Converts the table that `-af:h` (-autoformat with a header) prints into ads in the long form.

HTCondor escapes nothing in a cell, and a wide cell pushes the rest of its row away from the header. So a row
is split by what its columns can hold: a number, one word, or any text.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor.ad_splitting import TOO_LONG, ConvertedAd, split_ads
from gridtally_probe.htcondor.classad import quote_string

MAX_COLUMNS = 500
MAX_WORDS = 2000

_REQUIRED_COLUMNS = (
    "ClusterId",
    "ProcId",
    "QDate",
    "Owner or User",
    "JobStatus",
    "JobUniverse",
    "JobCurrentStartDate or JobStartDate or CompletionDate",
    "RemoteWallClockTime or CompletionDate or ServerTime or EpochWriteDate",
    "JobCurrentStartDate or JobStartDate or RemoteWallClockTime",
    "CpusProvisioned or MachineAttrCpus0 or RequestCpus",
)
_HEADER_WORDS = set(" ".join(_REQUIRED_COLUMNS).lower().split()) - {"or", "owner", "user"}
_HEADER_WORDS |= {"globaljobid", "acctgroup", "accountinggroup"}
# `_CELL_PATTERNS` maps column names to what their cells can hold. Other columns hold any text.
_DATE = re.compile(r"-1|0|\d{9,10}(?:\.0)?|undefined")
_NUMBER = re.compile(r"-?\d[\d.]*(?:[eE][-+]?\d+)?|undefined|error|true|false")
_REQUEST = re.compile(r'[^"\s](?:\S*+|(?=.*[-+*/?:=<>(]).*+)')
_WORD = re.compile(r"\S+")
_CELL_PATTERNS = {
    r"\w*date|enteredcurrentstatus|servertime|lastvacatetime|shadowbday": _DATE,
    r"id|(?:cluster|proc)id|job(?:status|universe|duration|pid)|\w*(?:wallclocktime|usercpu|syscpu)"
    r"|committedtime|\w*provisioned|machineattrcpus0|(?:min|max|current)hosts|exit(?:code|signal|bysignal)"
    r"|numjobstarts|wantparallelscheduling": _NUMBER,
    r"request(?:cpus|gpus|memory|disk)": _REQUEST,
    r"owner|user|globaljobid|acctgroup(?:user)?|accountinggroup|\w*remotehosts?|routedtojobid": _WORD,
}
_LINE_END = re.compile(rb"(?<=[^\n])()(?=\n)")
_SEPARATOR = re.compile(r",?\t|, ?|;")
_CERTAINLY_WHOLE = re.compile(r'".*"|undefined|true|false|\d+\.\d+|(?:.*#)?\d{10}')
_HAS_A_DATE = re.compile(r"(?<!\S)\d{10}\b")
_OPERATOR = re.compile(r"[-+*/%?:<>=!&|]+|is|isnt")
_STRING = re.compile(r'"(?:\\"|[^"])*+"')
_SECRET = re.compile(r"\w*(?:environment|env|claimids?)")


def is_header(line: str) -> bool:
    words = re.split(r'[\s,;"]+', line[: 100 * MAX_COLUMNS].lower())
    return (
        len(_HEADER_WORDS.intersection(words)) >= 2 and "=" not in words and not re.search(r'[|{]|" *:', line)
    )


def autoformat_ads(chunks: Iterable[bytes], name: str, used: Iterable[str]) -> Iterator[ConvertedAd]:
    """Yields an ad for each row. Only the attributes in `used` need to be complete and unambiguous."""
    table, number, used_names = None, 0, {attribute.lower() for attribute in used} | {"id"}
    for raw_line in split_ads((re.sub(rb"\r\n?", b"\n", chunk) for chunk in chunks), _LINE_END):
        number += raw_line.body.count(b"\n")
        line = raw_line.body.decode(errors="replace").strip("\n")
        if raw_line.too_long:
            yield ConvertedAd("", number, TOO_LONG)
        elif table and line.endswith(table.header):
            # Two exports were concatenated, and the first may be truncated.
            if row := line.removesuffix(table.header).strip():
                yield table.read(row, number, ended=False)
        elif is_header(line) and not _HAS_A_DATE.search(line):
            table = _AutoformatTable(line, f"{name}:{number}", used_names)
        elif table and line.strip(" \t,;") and not line.startswith(("-- ", "#")):
            yield table.read(line, number, ended=bool(raw_line.end))
        elif not table and _HAS_A_DATE.search(line):
            yield ConvertedAd(line, number, "the row comes before the header")


class _AutoformatTable:
    def __init__(self, header: str, place: str, used: set[str]) -> None:
        self.header = header
        separator = _SEPARATOR.search(header)
        self._separator = separator[0] if separator else " "
        self._names = [name.strip('\t "') for name in header.split(self._separator[0].strip(" ") or None)]
        self._starts = [word.start() for word in _WORD.finditer(header)]
        self._lower_names = lower_names = [name.lower() for name in self._names]
        self._columns = frozenset(lower_names) | ({"clusterid", "procid"} if "id" in lower_names else set())
        if len(lower_names) > MAX_COLUMNS:
            raise InputError(f"{place}: the table has over {MAX_COLUMNS} columns")
        if missing_names := [
            choices
            for choices in _REQUIRED_COLUMNS
            if self._columns.isdisjoint(choices.lower().split(" or "))
        ]:
            raise InputError(
                f"{place}: jobs cannot be charged without {'; '.join(missing_names)}. "
                "Add to the attributes after -af:h, or use `condor_history -long`."
            )
        self._cell_patterns = [
            next((pattern for names, pattern in _CELL_PATTERNS.items() if re.fullmatch(names, name)), None)
            for name in lower_names
        ]
        self._used = [name in used and name != "jobbatchname" for name in lower_names]

    def read(self, row: str, line: int, ended: bool) -> ConvertedAd:
        pieces = self._pieces(row)
        cells = self._cells(row, pieces, ended)
        if cells is None:
            fault = (
                f"the row is cut off, or its values cannot be matched to the {len(self._names)} columns; "
                "-af:ht separates them with tabs"
            )
            # The pieces are named only as far as they are sure to be in their columns.
            certain_columns = next(
                (index for index, pattern in enumerate(self._cell_patterns) if pattern is None), len(pieces)
            )
            partial_ad = self._long_form(
                [piece.strip() for piece in pieces[: min(certain_columns, len(pieces) - 1)]]
            )
            has_secrets = any(map(_SECRET.fullmatch, self._lower_names))
            return ConvertedAd(partial_ad + ("\n" if has_secrets else f"\n{row}"), line, fault)
        if not ended and self._used[-1] and not _CERTAINLY_WHOLE.fullmatch(cells[-1]):
            fault = (
                f"the row has no line break, so its {self._names[-1]} may be cut off; if it is whole, add one"
            )
            return ConvertedAd(f"{self._long_form(cells[:-1])}\n{self._names[-1]}: {cells[-1]}", line, fault)
        return ConvertedAd(self._long_form(cells), line, columns=self._columns)

    def _pieces(self, row: str) -> list[str]:
        if self._separator == " ":
            return row.split(None, MAX_WORDS)
        pieces = row.split(self._separator, MAX_WORDS)
        if not self._fits([piece.strip() for piece in pieces]):
            with suppress(csv.Error):  # A spreadsheet may have quoted the cells.
                csv_cells = next(csv.reader([row], delimiter=self._separator[0], skipinitialspace=True))
                return csv_cells if self._fits([cell.strip() for cell in csv_cells]) else pieces
        return pieces

    def _cells(self, row: str, pieces: list[str], ended: bool) -> list[str] | None:
        if self._fits(cells := [piece.strip() for piece in pieces]):
            return cells
        if self._separator == " ":
            if ended and all(row[start - 1 : start] in ("", " ") for start in self._starts):
                aligned = [row[start:stop].strip() for start, stop in pairwise([*self._starts, len(row)])]
                if len(row) >= self._starts[-1] and self._fits(aligned):
                    return aligned
            cells = _rejoin_expressions(cells) if '"' in row else cells
            if self._fits(cells):
                return cells
        # An empty string leaves no word. That is allowed only in a row that is known to be complete.
        for min_words in (1, 0) if ended and self._separator == " " else (1,):
            left_split = _assign_words(cells, self._cell_patterns, min_words)
            right_split = _assign_words(cells[::-1], self._cell_patterns[::-1], min_words)
            if left_split and right_split:
                agreed = [
                    from_left == from_right[::-1]
                    for from_left, from_right in zip(left_split, right_split[::-1], strict=True)
                ]
                if any(used and not sure for used, sure in zip(self._used, agreed, strict=True)):
                    return None
                return [
                    self._separator.join(words * sure) for words, sure in zip(left_split, agreed, strict=True)
                ]
        return None

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) == len(self._cell_patterns) and all(
            not pattern or not cell or pattern.fullmatch(cell)
            for pattern, cell in zip(self._cell_patterns, cells, strict=True)
        )

    def _long_form(self, cells: list[str]) -> str:
        values = {}
        for name, pattern, cell in zip(self._names, self._cell_patterns, cells, strict=False):
            if name.lower() == "id":
                values["ClusterId"], _, values["ProcId"] = cell.partition(".")
            elif cell not in ("", "undefined") and name.isidentifier():
                is_text = pattern in (None, _WORD) and not _STRING.fullmatch(cell)
                values[name] = quote_string(cell) if is_text else cell
        return "".join(f"\n{name} = {value}" for name, value in values.items())


def _rejoin_expressions(words: list[str]) -> list[str]:
    """Rejoins the expressions that -af:r and -af:V print, across operators, open strings and brackets."""
    values: list[str] = []
    continues = False
    for word in words:
        is_operator = bool(_OPERATOR.fullmatch(word))
        values.append(f"{values.pop()} {word}" if values and (continues or is_operator) else word)
        without_strings = _STRING.sub("", values[-1])
        continues = (
            is_operator
            or '"' in without_strings
            or sum(map(without_strings.count, "({[")) > sum(map(without_strings.count, ")}]"))
        )
    return values


def _assign_words(
    words: Sequence[str], cell_patterns: Sequence[re.Pattern[str] | None], min_words: int
) -> list[list[str]] | None:
    """Assigns words to columns. A free-text column takes as few as it can, but at least `min_words`."""
    starts = [0] * (len(cell_patterns) + 1)
    column = index = 0
    text_column = None
    while column < len(cell_patterns) or index < len(words):
        starts[column] = index
        if column < len(cell_patterns) and index + min_words <= len(words) and cell_patterns[column] is None:
            text_column, column, index = column, column + 1, index + min_words
        elif (
            column < len(cell_patterns)
            and index < len(words)
            and (pattern := cell_patterns[column])
            and pattern.fullmatch(words[index])
        ):
            column, index = column + 1, index + 1
        elif text_column is not None and starts[text_column + 1] < len(words):
            column, index = text_column + 1, starts[text_column + 1] + 1
        else:
            return None
    starts[-1] = len(words)
    return [list(words[start:stop]) for start, stop in pairwise(starts)]
