"""From tables to the registry, and the server's own turn at the site's database."""

import logging
from collections.abc import Iterable

from gridtally.books.books import Caller
from gridtally.books.registry import load_registry
from gridtally.books.registry_gaps import Pace, finish_turn, take_turn
from gridtally.connectors.spreadsheets import Table
from gridtally.service import Service
from gridtally.settings.registry import RegistrySettings
from gridtally_probe.wire import registry_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision

log = logging.getLogger(__name__)


def load_request(tables: Iterable[Table], source: str, decision: Decision) -> wire.LoadRegistryRequest:
    request = wire.LoadRegistryRequest(decision=decision, source=source)
    for table in tables:
        rows = [wire.RegistryRow(line=line, cells=cells) for line, cells in table.rows]
        request.tables.add(kind=table.kind, name=table.name, columns=table.columns, rows=rows)
    return request


def sync_if_due(service: Service, settings: RegistrySettings) -> bool:
    """Whether the database was asked."""
    pace = Pace(settings.sync_seconds, settings.early_sync_seconds, settings.missing_again_seconds)
    reason = take_turn(service.books, pace, settings.queries)
    if not reason:
        return False
    from gridtally.connectors.database import read_tables  # SQLAlchemy is slow to load.

    request = load_request(read_tables(settings), settings.source, Decision(reason=reason))
    request.max_loss_percent = settings.max_loss_percent
    response = load_registry(service.call(Caller("registry sync", "operator")), request)
    finish_turn(service.books)
    if response.outcome.journal_number:
        log.info("%s", "; ".join([response.outcome.summary, *response.warnings]))
    return True
