"""Keeps a file of readings from charging the same data again under another name of its project."""

import re
from collections.abc import Iterable, Mapping

from gridtally.api.client import Client, pages
from gridtally_probe.wire.registry_pb2 import ShowRegistryRequest, ShowRegistryResponse
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse


def plain_name(name: str) -> str:
    """Returns the name in lower case, without the punctuation that typing or pasting leaves around it."""
    return re.sub(r"^[\W_]+|[\W_]+$", "", name.casefold())


def refuse_other_names(client: Client, site: str, spans: Mapping[tuple[str, str], tuple[str, str]]) -> None:
    """Raises ValueError if a name that is new on a file system would add to the readings of another.

    A project may have two filesets. They pass if the file names both, or if both have readings already.
    """
    firsts, lasts = zip(*spans.values(), strict=True)
    request = ListStorageRequest(
        selection={"sites": [site], "from_date": min(firsts), "to_date": max(lasts)}, page_size=30_000
    )
    known, unnamed = set(), []
    for page in pages(client, request, ListStorageResponse):
        for stretch in page.stretches:
            known.add(key := (stretch.account, stretch.filesystem))
            if stretch.size_bytes and key not in spans:
                unnamed.append(stretch)
    if not (new := sorted(spans.keys() - known)):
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
    new_names = {
        (aliases.get(bare := name.partition("@")[0], bare).casefold(), filesystem): name
        for name, filesystem in new
    }
    for stretch in unnamed:
        if name := new_names.get((stretch.project.casefold(), stretch.filesystem)):
            first, last = spans[name, stretch.filesystem]
            if stretch.from_date <= last and first <= stretch.to_date:
                raise ValueError(
                    f"{name} would be charged twice on {stretch.filesystem}, as {stretch.account} has "
                    f"readings there from {max(first, stretch.from_date)}. Write {stretch.account} to "
                    "correct those, add a reading of 0 to end them, or give --force if this is other data"
                )
    _refuse_misspelt(
        [name for name, _ in new], {*aliases, *(cells[0] for cells in projects), *(name for name, _ in known)}
    )
    _refuse_misspelt([filesystem for _, filesystem in new], {filesystem for _, filesystem in known})


def _refuse_misspelt(names: Iterable[str], known: set[str]) -> None:
    spellings = {plain_name(name): name for name in sorted(known)}
    for name in names:
        if name not in known and (meant := spellings.get(plain_name(name))):
            raise ValueError(f"{name!r} is probably {meant}; write that, or give --force if it is another")
