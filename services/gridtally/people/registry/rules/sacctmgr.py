"""Reads what sacctmgr prints: a dump, or a listing of associations, accounts, users or QOS with -P."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gridtally.spreadsheets.columns import MAX_ROWS, squeezed
from gridtally.spreadsheets.tables import MAX_TITLE_ROWS, SEPARATORS
from gridtally_probe.errors import InputError

_OTHER_TITLES = {
    "parname": "parent",
    "parentname": "parent",
    "defacct": "defaultaccount",
    "descr": "description",
    "org": "organization",
    "coordaccounts": "coordinator",
    "coordinators": "coordinator",
    "share": "fairshare",
}
_DUMP_LINE = re.compile(
    r"(cluster|parent|account|user|qos)\s+-\s+(?:'([^']*)'|\"([^\"]*)\"|([^:]*))\s*(.*)", re.I
)
# An unquoted value may have colons too, as in GrpTRESMins=gres/gpu:tesla=60 or MaxWall=1:00:00.
_KEY_STARTS = "grp|max|min|def|desc|org|fair|share|qos|admin|coord|par|pri|pre|wck|comment|flags|usage|grace"
_NEXT_KEY = rf"\s*(?:$|:\s*(?:$|(?:{_KEY_STARTS})\w*\s*=))"
_OPTION = re.compile(
    rf""":\s*(\w+)\s*[+-]?=\s*(?:(['"])(.*?)\2(?=\s*(?:$|:))|(?!['"])(.*?)(?={_NEXT_KEY}))\s*|:\s*$""", re.I
)
MAX_LINE = 100_000


class Record(NamedTuple):
    """A record is a line of a dump, or a row of a listing."""

    kind: Literal["association", "account", "user", "qos"]
    place: str
    fields: dict[str, str]
    """The keys are in lower case. One that is present but empty says that Slurm has no such value."""


def read_sacctmgr(text: str, name: str) -> list[Record] | None:
    """Returns None if sacctmgr did not print this text."""
    lines = [
        (f"{name}:{number}", line.strip().removeprefix("sacctmgr: "))
        for number, line in enumerate(text.splitlines(), 1)
    ]
    lines = [(place, line) for place, line in lines if line and not line.startswith(("#", "```"))]
    for index, (place, line) in enumerate(lines[:MAX_TITLE_ROWS]):
        if re.match(r"(cluster|parent|qos)\s+-\s", line, re.I):
            return _records(name, _dump(lines[index:]))
        if re.match(
            r"(Cluster +Account|Account +User|Name +Priority|User +Def Acct|Account +Descr) ", line + " "
        ):
            raise InputError(f"{place}: sacctmgr cuts long names short in this form; run it again with -P")
        for separator in SEPARATORS:
            titles = [_key(title) for title in line.split(separator)]
            if kind := _kind_of_listing(titles, separator):
                return _records(
                    name, _listing(Record(kind, place, {}), titles, separator, lines[index + 1 :])
                )
    return None


def _records(name: str, records: Iterator[Record]) -> list[Record]:
    listed = []
    for record in records:
        listed.append(record)
        if len(listed) > MAX_ROWS:
            raise InputError(f"{name}: more than {MAX_ROWS:,} rows")
    if not listed:
        raise InputError(f"{name}: there are no rows under this header")
    return listed


def _key(title: str) -> str:
    return _OTHER_TITLES.get(squeezed(title), squeezed(title))


def _kind_of_listing(
    titles: Sequence[str], separator: str
) -> Literal["association", "account", "user", "qos"] | None:
    """Tells a listing from a table of the registry, which may also have the columns account and user."""
    keys, is_parsable = set(titles), separator == "|"
    if {"name", "usagefactor"} <= keys:
        return "qos"
    if {"account", "user"} <= keys and "role" not in keys:
        return (
            "association" if is_parsable or keys & {"cluster", "parent", "fairshare", "partition"} else None
        )
    if titles[0] == "account" and keys & {"organization", "coordinator"} and is_parsable:
        return "account"
    is_short = keys <= {"user", "defaultaccount", "admin", "defwckey", "coordinator", ""}
    return "user" if titles[0] == "user" and "defaultaccount" in keys and is_parsable and is_short else None


def _listing(
    header: Record, titles: list[str], separator: str, lines: Sequence[tuple[str, str]]
) -> Iterator[Record]:
    for place, line in lines:
        try:
            # sacctmgr quotes nothing, but a spreadsheet that saved the listing again does.
            is_raw = separator == "|" and not line.startswith('"')
            cells = line.split("|") if is_raw else next(csv.reader([line], delimiter=separator))
        except csv.Error as error:
            raise InputError(f"{place}: not valid CSV ({error})") from None
        if [_key(cell) for cell in cells] == titles or not any(cells):
            continue
        if (extra := len(cells) - len(titles)) > 0 and "description" in titles:
            first = titles.index("description")
            cells[first : first + extra + 1] = [separator.join(cells[first : first + extra + 1])]
        elif separator == "\t":  # Empty cells at the end went with the line's trailing white space.
            cells += [""] * -extra
        if len(cells) < len(titles) or any(cells[len(titles) :]):
            raise InputError(
                f"{place}: {len(cells)} fields for {len(titles)} columns; is the file cut short?"
            )
        yield Record(header.kind, place, dict(zip(titles, map(str.strip, cells), strict=False)))


def _dump(lines: Sequence[tuple[str, str]]) -> Iterator[Record]:
    cluster, parent = "", "root"
    for place, line in lines:
        if len(line) > MAX_LINE or not (parts := _DUMP_LINE.fullmatch(" ".join(line.split()))):
            raise InputError(f"{place}: a line of a dump starts with Cluster, Parent, Account, User or QOS")
        word, name = parts[1].lower(), (parts[2] or parts[3] or parts[4] or "").strip()
        if not name or name[0] in "'\"":
            raise InputError(f"{place}: the name is missing, or its quote is not closed")
        fields = _options(place, parts[5])
        if word == "cluster":
            cluster, parent = name, "root"
        elif word == "parent":
            parent = name
        elif word == "qos":
            yield Record("qos", place, fields | {"name": name})
        elif word == "account":
            own = {"cluster": cluster, "account": name, "user": "", "parent": parent}
            yield Record("association", place, fields | own)
            yield Record(
                "account", place, {"description": "", "coordinator": ""} | fields | {"account": name}
            )
        else:
            yield Record("association", place, fields | {"cluster": cluster, "account": parent, "user": name})
            yield Record("user", place, fields | {"user": name})


def _options(place: str, text: str) -> dict[str, str]:
    fields, position = {}, 0
    while position < len(text):
        if not (option := _OPTION.match(text, position)):
            raise InputError(f"{place}: cannot read {text[position:][:40]!r}; options are :Key='value'")
        fields[_key(option[1] or "")] = option[3] or option[4] or ""
        position = option.end()
    return fields
