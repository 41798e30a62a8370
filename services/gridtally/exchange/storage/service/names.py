"""Keeps a file of readings from charging the same data again under another name of its project."""

from collections.abc import Mapping

from gridtally.api.client import Client, pages
from gridtally_probe.wire.registry_pb2 import ShowRegistryRequest, ShowRegistryResponse
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse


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
    if not (unnamed and spans.keys() - known):
        return
    aliases = {
        row.cells[0]: row.cells[1]
        for page in pages(client, ShowRegistryRequest(kind="aliases"), ShowRegistryResponse)
        for row in page.table.rows
    }
    new_names = {
        (aliases.get(bare := name.partition("@")[0], bare).casefold(), filesystem): name
        for name, filesystem in sorted(spans.keys() - known)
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
