"""Rows as `-af:h` prints them, turned into the long form.

HTCondor escapes nothing in a cell, and a wide cell pushes the rest of its row away from the header. So a
row is split by what its columns can hold: a number, one word, or any text.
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
_HEADER_WORDS = {name.lower() for need in _REQUIRED_COLUMNS for name in need.split(" or ")} - {
    "owner",
    "user",
}
_HEADER_WORDS |= {"globaljobid", "acctgroup", "accountinggroup"}
# What the cells of a column can hold, by the pattern of its name. Other columns hold any text.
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
    """`used` are the attributes that the reader takes. Any other may be unclear, or cut short."""
    table, number, matter = None, 0, {attribute.lower() for attribute in used} | {"id"}
    for block in split_ads((re.sub(rb"\r\n?", b"\n", chunk) for chunk in chunks), _LINE_END):
        number += block.body.count(b"\n")
        line = block.body.decode(errors="replace").strip("\n")
        if block.too_long:
            yield ConvertedAd("", number, TOO_LONG)
        elif table and line.endswith(table.header):
            # Exports that were joined. The first may have been cut off.
            if row := line.removesuffix(table.header).strip():
                yield table.read(row, number, ended=False)
        elif is_header(line) and not _HAS_A_DATE.search(line):
            table = _AutoformatTable(line, f"{name}:{number}", matter)
        elif table and line.strip(" \t,;") and not line.startswith(("-- ", "#")):
            yield table.read(line, number, ended=bool(block.end))
        elif not table and _HAS_A_DATE.search(line):
            yield ConvertedAd(line, number, "the row comes before the header")


class _AutoformatTable:
    def __init__(self, header: str, place: str, used: set[str]) -> None:
        self.header = header
        separator = _SEPARATOR.search(header)
        self._separator = separator[0] if separator else " "
        self._names = [name.strip('\t "') for name in header.split(self._separator[0].strip(" ") or None)]
        self._starts = [word.start() for word in _WORD.finditer(header)]
        self._lower = lower = [name.lower() for name in self._names]
        self._columns = frozenset(lower) | ({"clusterid", "procid"} if "id" in lower else set())
        if len(lower) > MAX_COLUMNS:
            raise InputError(f"{place}: the table has over {MAX_COLUMNS} columns")
        if lacking := [
            need for need in _REQUIRED_COLUMNS if self._columns.isdisjoint(need.lower().split(" or "))
        ]:
            raise InputError(
                f"{place}: jobs cannot be charged without {'; '.join(lacking)}. "
                "Add to the attributes after -af:h, or use `condor_history -long`."
            )
        self._kinds = [
            next((kind for names, kind in _CELL_PATTERNS.items() if re.fullmatch(names, name)), None)
            for name in lower
        ]
        self._used = [name in used and name != "jobbatchname" for name in lower]

    def read(self, row: str, line: int, ended: bool) -> ConvertedAd:
        pieces = self._pieces(row)
        cells = self._cells(row, pieces, ended)
        if cells is None:
            fault = (
                f"the row is cut off, or its values cannot be matched to the {len(self._names)} columns; "
                "-af:ht parts them with tabs"
            )
            # The pieces are named only as far as they are sure to be in their columns.
            sure = next((at for at, kind in enumerate(self._kinds) if kind is None), len(pieces))
            named = self._long_form([piece.strip() for piece in pieces[: min(sure, len(pieces) - 1)]])
            secret = any(map(_SECRET.fullmatch, self._lower))
            return ConvertedAd(named + ("\n" if secret else f"\n{row}"), line, fault)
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
            with suppress(csv.Error):  # As a spreadsheet saves the table.
                saved = next(csv.reader([row], delimiter=self._separator[0], skipinitialspace=True))
                return saved if self._fits([cell.strip() for cell in saved]) else pieces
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
        # An empty string leaves no word, but neither does a cut.
        for least in (1, 0) if ended and self._separator == " " else (1,):
            early = _assign_words(cells, self._kinds, least)
            late = _assign_words(cells[::-1], self._kinds[::-1], least)
            if early and late:
                agreed = [one == other[::-1] for one, other in zip(early, late[::-1], strict=True)]
                if any(used and not sure for used, sure in zip(self._used, agreed, strict=True)):
                    return None
                return [self._separator.join(words * sure) for words, sure in zip(early, agreed, strict=True)]
        return None

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) == len(self._kinds) and all(
            not kind or not cell or kind.fullmatch(cell)
            for kind, cell in zip(self._kinds, cells, strict=True)
        )

    def _long_form(self, cells: list[str]) -> str:
        values = {}
        for name, kind, cell in zip(self._names, self._kinds, cells, strict=False):
            if name.lower() == "id":
                values["ClusterId"], _, values["ProcId"] = cell.partition(".")
            elif cell not in ("", "undefined") and name.isidentifier():
                is_text = kind in (None, _WORD) and not _STRING.fullmatch(cell)
                values[name] = quote_string(cell) if is_text else cell
        return "".join(f"\n{name} = {value}" for name, value in values.items())


def _rejoin_expressions(words: list[str]) -> list[str]:
    """With the r or V option, a value goes on while a string or bracket is open, and past an operator."""
    values: list[str] = []
    goes_on = False
    for word in words:
        is_operator = bool(_OPERATOR.fullmatch(word))
        values.append(f"{values.pop()} {word}" if values and (goes_on or is_operator) else word)
        bare = _STRING.sub("", values[-1])
        goes_on = is_operator or '"' in bare or sum(map(bare.count, "({[")) > sum(map(bare.count, ")}]"))
    return values


def _assign_words(
    words: Sequence[str], kinds: Sequence[re.Pattern[str] | None], least: int
) -> list[list[str]] | None:
    """The words of each column. A column of any text takes as few as it can, and `least` at least."""
    starts = [0] * (len(kinds) + 1)
    column = at = 0
    text_column = None
    while column < len(kinds) or at < len(words):
        starts[column] = at
        if column < len(kinds) and at + least <= len(words) and kinds[column] is None:
            text_column, column, at = column, column + 1, at + least
        elif (
            column < len(kinds) and at < len(words) and (kind := kinds[column]) and kind.fullmatch(words[at])
        ):
            column, at = column + 1, at + 1
        elif text_column is not None and starts[text_column + 1] < len(words):
            column, at = text_column + 1, starts[text_column + 1] + 1
        else:
            return None
    starts[-1] = len(words)
    return [list(words[start:stop]) for start, stop in pairwise(starts)]
