"""Runs the checks of one service: its files, its servers and its books."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gridtally.bank.alerts import service as alerts
from gridtally.exchange.federation.service import peer_faults
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import limited_names
from gridtally.operations.doctor.rules import guarded, judged
from gridtally.operations.doctor.service.books import check_books
from gridtally.operations.doctor.service.files import check_home, check_named_files
from gridtally.settings import Settings
from gridtally.stores.opening import BOOKS_FILE, open_store
from gridtally_probe import __version__
from gridtally_probe.wire.doctor_pb2 import ExamineRequest, ExamineResponse, Finding


def examine(context: RequestContext, request: ExamineRequest) -> ExamineResponse:
    limited_names(request.sources)
    response = ExamineResponse(version=__version__, start_time=time.time())
    response.findings.extend(check_service(context.home or Path(), context.settings, request))
    response.end_time = time.time()
    return response


def check_service(home: Path, settings: Settings, request: ExamineRequest) -> Iterator[Finding]:
    mode = "streaming" if settings.kafka else "embedded"
    yield judged("service", True, f"Gridtally {__version__}, in {mode} mode", "")
    yield from guarded("home", check_home(home), "Give the right --home.")
    yield from check_named_files(settings)
    for name, fault in peer_faults(settings).items():
        remedy = f"Check `federation.peers.{name}` in the settings, and ask the peer's operators."
        yield judged("peers", not fault, f"{name}: {fault}" if fault else f"{name} answers", remedy)
    if settings.kafka and settings.opensearch:
        from gridtally.operations.doctor.service.kafka import check_kafka
        from gridtally.operations.doctor.service.opensearch import check_opensearch

        remedy = "Start it, or correct the address, certificates and login in the settings."
        yield from guarded("Kafka", check_kafka(settings.kafka), remedy)
        findings = list(guarded("OpenSearch", check_opensearch(settings.opensearch), remedy))
        yield from findings
        if any((finding.subject, finding.status) == ("OpenSearch", "fault") for finding in findings):
            yield judged("books", False, "OpenSearch does not give them", "Mend that first.", "unchecked")
            return
    elif not (home / BOOKS_FILE).exists():
        yield judged("books", False, f"{home} has none", "Give --server, or the server's own --home.")
        return
    remedy = "Mend that. Damaged books are restored with `gridtally restore`."
    yield from guarded("books", _open_and_check(home, settings, request), remedy)


def _open_and_check(home: Path, settings: Settings, request: ExamineRequest) -> Iterator[Finding]:
    """The books are opened anew, so that they are neither upgraded nor waited for."""
    if settings.opensearch:
        from gridtally.operations.doctor.service.opensearch import open_unprepared

    with closing(
        open_unprepared(settings.opensearch) if settings.opensearch else open_store(home, settings)
    ) as store:
        yield from check_books(Books(store, alerts), settings, request)
