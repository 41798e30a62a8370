from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gridtally.api.routing import AUDITORS, OPERATORS, PROBES, Route
from gridtally.exchange.imports import duplicates
from gridtally.exchange.imports.service import compare, get_receipts, list_imports, note_import, submit
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.site_names import canonical_site, parts_of, use_canonical_sites
from gridtally_probe.wire import ingest_pb2 as wire


def _respelled(context: RequestContext, parts: Iterable[Any]) -> RequestContext:
    """The token's site and those of the request, as the books spell them."""
    books, policy = context.books, context.books.policy()
    use_canonical_sites(books, policy, parts)
    return replace(
        context, caller=replace(context.caller, site=canonical_site(books, policy, context.caller.site))
    )


def _submit(context: RequestContext, request: wire.SubmitRequest) -> wire.SubmitResponse:
    # The rater respells every batch. Here it matters only to the check of a token's site.
    return submit(_respelled(context, parts_of(request.batch)) if context.caller.site else context, request)


def _compare(context: RequestContext, request: wire.CompareRequest) -> wire.CompareResponse:
    return compare(_respelled(context, request.records), request)


ROUTES = {
    "NoteImport": Route(note_import, OPERATORS),
    "ListImports": Route(list_imports, AUDITORS),
    "FindFeedTwins": Route(duplicates.find_feed_duplicates, OPERATORS),
    "Submit": Route(_submit, PROBES),
    "Compare": Route(_compare, PROBES),
    "FindTwins": Route(duplicates.find_duplicates, OPERATORS),
    "GetReceipts": Route(get_receipts, OPERATORS),
}
