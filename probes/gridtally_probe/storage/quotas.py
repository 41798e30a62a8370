"""Reads how much each project stores from the output of `lfs quota` or `mmrepquota -Y`, or from CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import NamedTuple
from urllib.parse import unquote

from gridtally_probe.errors import InputError

_LUSTRE_TITLE = re.compile(r"^[ \t]*Disk quotas for (\w+) (.+) \([a-z]id \d+\):", re.MULTILINE)
# A long path gets a line of its own. A star marks a quota that is exceeded.
_LUSTRE_HEADER = re.compile(r"\s*Filesystem +(?:kbytes|used) .*\n")
# Without a path, there may be a row for each mount. The rows of single targets, from -v, are no paths.
_LUSTRE_ROW = re.compile(r"(?:\A\s*|^[ \t]*(?=/))(\S+)\s+(\S+?)\*?\s+\S+\s+\S+\s", re.MULTILINE)
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)([kMGTP]?)")
_GPFS_COLUMNS = ("filesystemName", "quotaType", "id", "name", "blockUsage")
_CSV_COLUMNS = ("project", "filesystem", "tib")


class Stored(NamedTuple):
    project: str
    filesystem: str
    tib: Decimal


def read_quotas(text: str) -> Iterator[Stored | str]:
    """Yields what is stored, and a sentence for each part of the text that cannot be trusted."""
    text = "\n".join(text.replace("\N{NO-BREAK SPACE}", " ").splitlines())
    if "mmrepquota::" in text:
        return _gpfs(text)
    return _lustre(text) if _LUSTRE_TITLE.search(text) else _table(text)


def _tib(size: str) -> Decimal | None:
    """Both tools count in KiB, unless they are asked for units."""
    match = _SIZE.fullmatch(size)
    return match and Decimal(match[1]) * 1024 ** "kMGTP".index(match[2]) / 1024**3


def _lustre(text: str) -> Iterator[Stored | str]:
    parts = _LUSTRE_TITLE.split(text)
    for kind, name, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if kind in ("usr", "user"):
            yield "lfs quota shows a user's quota; ask for a project's with -p, or a group's with -g"
            continue
        header = _LUSTRE_HEADER.match(body)
        for path, size in (header and _LUSTRE_ROW.findall(body[header.end() :])) or [("", "")]:
            if size.startswith("["):
                yield f"lfs quota calls its figure for {name} on {path} inaccurate, so it is not reported"
            elif (tib := _tib(size)) is not None:
                yield Stored(name, path, tib)
            else:
                yield f"lfs quota shows no size for {name}"


def _gpfs(text: str) -> Iterator[Stored | str]:
    """Filesets are the projects. Groups are, on a file system whose report has no filesets."""
    header: list[str] = []
    sizes: dict[tuple[str, str, str, str], Decimal] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = [unquote(cell) for cell in line.strip().split(":")]
        if cells[0] != "mmrepquota":
            continue
        if cells[2:3] == ["HEADER"]:
            header = cells
            continue
        row = dict(zip(header, cells[:-1], strict=False))  # A value is whole only if a colon follows it.
        filesystem, kind, quota_id, name, size = (row.get(column, "") for column in _GPFS_COLUMNS)
        if (tib := _tib(size)) is None:
            yield f"line {number} of mmrepquota's output has no blockUsage, or no HEADER line above it"
        elif kind in ("FILESET", "GRP") and quota_id != "0":  # 0 is root, which is no project.
            sizes[filesystem, kind, name, row.get("fid", "")] = tib
    with_filesets = {filesystem for filesystem, kind, _, _ in sizes if kind == "FILESET"}
    totals: dict[tuple[str, str], Decimal] = {}
    for (filesystem, kind, name, _), tib in sizes.items():
        if kind == "FILESET" or filesystem not in with_filesets:  # A group may have a row in each fileset.
            totals[name, filesystem] = totals.get((name, filesystem), 0) + tib
    yield from (Stored(*names, tib) for names, tib in totals.items())


def _table(text: str) -> Iterator[Stored | str]:
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(text.strip().splitlines(), strict=True)]
    except csv.Error as error:
        raise InputError(f"its output is not valid CSV: {error}") from None
    header = [title.lower() for title in rows[0]] if rows else []
    if Counter(header) != Counter(_CSV_COLUMNS):
        raise InputError(
            f"its output starts with {text.strip()[:60]!r}. It should be that of `lfs quota` (without -q) "
            f"or `mmrepquota -Y`, or CSV with the columns {','.join(_CSV_COLUMNS)}"
        )
    for number, cells in enumerate(rows[1:], 2):
        try:
            if any(cells):
                row = dict(zip(header, cells, strict=True))
                yield Stored(row["project"], row["filesystem"], Decimal(row["tib"]))
        except (ValueError, InvalidOperation):
            yield f"line {number} is not a project, a file system and a number: {','.join(cells)[:100]!r}"
