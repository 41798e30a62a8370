"""IngestService."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gridtally.api.routes import OPERATORS, PROBES, Route
from gridtally.books import imports, twins
from gridtally.books.books import Call
from gridtally.books.site_names import parts_of, respell_sites, site_meant
from gridtally_probe.wire import ingest_pb2 as wire


def _respelled(call: Call, parts: Iterable[Any]) -> Call:
    """The token's site and those of the request, as the books spell them."""
    books, policy = call.books, call.books.policy()
    respell_sites(books, policy, parts)
    return replace(call, caller=replace(call.caller, site=site_meant(books, policy, call.caller.site)))


def _submit(call: Call, request: wire.SubmitRequest) -> wire.SubmitResponse:
    # The rater respells every batch. Here it matters only to the check of a token's site.
    return imports.submit(_respelled(call, parts_of(request.batch)) if call.caller.site else call, request)


def _compare(call: Call, request: wire.CompareRequest) -> wire.CompareResponse:
    return imports.compare(_respelled(call, request.records), request)


ROUTES = {
    "Submit": Route(_submit, PROBES),
    "Compare": Route(_compare, PROBES),
    "FindTwins": Route(twins.find_twins, OPERATORS),
    "GetReceipts": Route(imports.get_receipts, OPERATORS),
}
