"""Keeps a file of readings from charging the same data again under another name of its project."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from more_itertools import map_reduce

from gridtally.api.client import Client, pages
from gridtally.ledger.storage.handover import may_be_same_data
from gridtally_probe.wire.registry_pb2 import ShowRegistryRequest, ShowRegistryResponse
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse


def plain_name(name: str) -> str:
    """Returns the name in lower case, without the punctuation that typing or pasting leaves around it."""
    return re.sub(r"^[\W_]+|[\W_]+$", "", name.casefold())


def refuse_other_names(
    client: Client, site: str, spans: Mapping[tuple[str, str], tuple[str, str]], *, force: bool
) -> None:
    """Raises ValueError if a name would add to the readings of another, or be taken for a probe's.

    A project may have two filesets. They pass if the file names both, or if both have readings already.
    """
    firsts, lasts = zip(*spans.values(), strict=True)
    request = ListStorageRequest(
        selection={"sites": [site], "from_date": _day_before(min(firsts)), "to_date": max(lasts)},
        page_size=30_000,
    )
    known, probed, taken_over, charged = set(), set(), set(), []
    for page in pages(client, request, ListStorageResponse):
        for stretch in page.stretches:
            key = (stretch.account, stretch.filesystem)
            if stretch.to_date >= min(firsts):
                known.add(key)
            if stretch.probed:
                probed.add(key)
            if stretch.read_as:
                taken_over.add((*key, stretch.read_as))
            if stretch.size_bytes:
                charged.append(stretch)
    new = set() if force else spans.keys() - known
    if not (new or probed - spans.keys()):
        return
    projects, alias_rows = (
        [
            row.cells
            for page in pages(client, ShowRegistryRequest(kind=kind), ShowRegistryResponse)
            for row in page.table.rows
        ]
        for kind in ("projects", "aliases")
    )
    aliases = {cells[0]: cells[1] for cells in alias_rows}
    by_project = map_reduce(charged, lambda stretch: (stretch.project.casefold(), stretch.filesystem))
    for name, filesystem in sorted(spans.keys() - probed):
        first, last = spans[name, filesystem]
        project = aliases.get(bare := name.partition("@")[0], bare)
        stretches = by_project.get((project.casefold(), filesystem), [])
        side_by_side = {
            other.account
            for own in stretches
            if own.account == name
            for other in stretches
            if other.from_date <= own.to_date and own.from_date <= other.to_date
        }
        others = [
            other
            for other in stretches
            if (other.account, filesystem) not in spans and other.account not in side_by_side
        ]
        for other in (other for other in others if other.probed):
            was_taken_over = (name, filesystem, other.account) in taken_over
            is_same_data = was_taken_over or may_be_same_data(name, other.account, project)
            # On a probe's first day, an import is still what the probe takes over from.
            if is_same_data and other.from_date < last and _day_before(first) <= other.to_date:
                raise ValueError(
                    f"{name} would not be charged on {filesystem}, as a probe reads {project} there as "
                    f"{other.account}. Write {other.account} to correct the probe. If this is other data, "
                    f"give it a file system of its own, such as {filesystem}-{name}"
                )
        for other in others if (name, filesystem) in new else ():
            if other.from_date <= last and first <= other.to_date:
                raise ValueError(
                    f"{name} would be charged twice on {filesystem}, as {other.account} has "
                    f"readings there from {max(first, other.from_date)}. Write {other.account} to "
                    "correct those, add a reading of 0 to end them, or give --force if this is other data"
                )
    _refuse_misspelt(
        [name for name, _ in new], {*aliases, *(cells[0] for cells in projects), *(name for name, _ in known)}
    )
    _refuse_misspelt([filesystem for _, filesystem in new], {filesystem for _, filesystem in known})


def _day_before(day: str) -> str:
    return str(date.fromisoformat(day) - timedelta(days=1))


def _refuse_misspelt(names: Iterable[str], known: set[str]) -> None:
    spellings = {plain_name(name): name for name in sorted(known)}
    for name in sorted(names):
        if name not in known and (meant := spellings.get(plain_name(name))):
            raise ValueError(f"{name!r} is probably {meant}; write that, or give --force if it is another")
