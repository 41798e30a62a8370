"""Routes the RPCs that take in usage and keep the list of imports."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gridtally.api.routing import AUDITORS, OPERATORS, PROBES, Route
from gridtally.exchange.imports import duplicates
from gridtally.exchange.imports.ingest import compare, get_receipts, submit
from gridtally.exchange.imports.service import list_imports, note_import
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.site_names import canonical_site, parts_of, use_canonical_sites
from gridtally_probe.wire import ingest_pb2 as wire


def _with_stored_site_names(context: RequestContext, parts: Iterable[Any]) -> RequestContext:
    """Changes the site names of the token and of the request to their stored spelling."""
    books, policy = context.books, context.books.policy()
    use_canonical_sites(books, policy, parts)
    return replace(
        context, caller=replace(context.caller, site=canonical_site(books, policy, context.caller.site))
    )


def _submit(context: RequestContext, request: wire.SubmitRequest) -> wire.SubmitResponse:
    # Pricing corrects the site names of every batch. Here they matter only for checking a token's site.
    return submit(
        _with_stored_site_names(context, parts_of(request.batch)) if context.caller.site else context, request
    )


def _compare(context: RequestContext, request: wire.CompareRequest) -> wire.CompareResponse:
    return compare(_with_stored_site_names(context, request.records), request)


ROUTES = {
    "NoteImport": Route(note_import, OPERATORS),
    "ListImports": Route(list_imports, AUDITORS),
    "FindFeedTwins": Route(duplicates.find_feed_duplicates, OPERATORS),
    "Submit": Route(_submit, PROBES),
    "Compare": Route(_compare, PROBES),
    "FindTwins": Route(duplicates.find_duplicates, OPERATORS),
    "GetReceipts": Route(get_receipts, OPERATORS),
}
