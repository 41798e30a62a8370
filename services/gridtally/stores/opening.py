from contextlib import closing
from pathlib import Path

from gridtally.ledger.store import BOOKS_FORMAT, Store
from gridtally.settings import Settings
from gridtally_probe.errors import UnavailableError

BOOKS_FILE = "books.sqlite"


def upgrade_is_due(home: Path, settings: Settings) -> bool:
    with closing(open_store(home, settings)) as store:
        try:
            return store.stored_format() < BOOKS_FORMAT
        except UnavailableError:  # A server may start before OpenSearch does. Each use reports the fault.
            return False


def upgrade_backup_folder(home: Path, settings: Settings) -> Path:
    """One home may have embedded books and a stack."""
    books = f"opensearch-{settings.opensearch.prefix}" if settings.opensearch else "embedded"
    return home / "upgrade-backups" / books


def open_store(home: Path, settings: Settings, *, upgrading: bool = False) -> Store:
    """Each mode's libraries are loaded only for that mode."""
    if given := settings.opensearch:
        from gridtally.stores.opensearch.store import OpenSearchStore

        layout = (given.prefix, given.shards, given.replicas)
        return OpenSearchStore(given.url, *layout, upgrading=upgrading, **given.access())
    from gridtally.stores.sqlite.store import SqliteStore

    return SqliteStore(home / BOOKS_FILE)
