"""Every RPC: the use case that answers it, and the roles that may call it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf.message import Message

from gridtally.books import (
    alerts,
    balances,
    corrections,
    grants,
    imports,
    journal,
    rerating,
    sites,
    sources,
    tokens,
    triage,
    upkeep,
    usage,
)
from gridtally.books.books import Call
from gridtally_probe.errors import AccessError
from gridtally_probe.rpc import method_for
from gridtally_probe.wire import access_pb2, admin_pb2, ingest_pb2, query_pb2

PROTO_FILES = (access_pb2.DESCRIPTOR, admin_pb2.DESCRIPTOR, ingest_pb2.DESCRIPTOR, query_pb2.DESCRIPTOR)

OPERATORS = frozenset({"operator"})
AUDITORS = OPERATORS | {"auditor"}
PROBES = OPERATORS | {"probe"}


class Route(NamedTuple):
    answer: Callable[[Call, Any], Message]
    roles: frozenset[str]


ROUTES = {
    # IngestService
    "Submit": Route(imports.submit, PROBES),
    "Compare": Route(imports.compare, PROBES),
    "FindTwins": Route(imports.find_twins, OPERATORS),
    "GetReceipts": Route(imports.get_receipts, OPERATORS),
    # QueryService
    "ListSites": Route(sites.list_sites, AUDITORS),
    "GetUsage": Route(usage.get_usage, AUDITORS),
    "ListJobs": Route(usage.list_jobs, AUDITORS),
    "ExplainJob": Route(usage.explain_job, AUDITORS),
    "QuoteJob": Route(usage.quote_job, AUDITORS),
    "GetBalances": Route(balances.get_balances, AUDITORS),
    "GetStatement": Route(balances.get_statement, AUDITORS),
    "ListMemberships": Route(balances.list_memberships, AUDITORS),
    "ListGrants": Route(grants.list_grants, AUDITORS),
    "ListAlerts": Route(alerts.list_alerts, AUDITORS),
    "ListSources": Route(sources.list_sources, AUDITORS),
    # AdminService
    "ApplySite": Route(sites.apply_site, OPERATORS),
    "PreviewSite": Route(sites.preview_site, OPERATORS),
    "Rerate": Route(rerating.continue_rerating, OPERATORS),
    "AddGrants": Route(grants.add_grants, OPERATORS),
    "TransferHours": Route(grants.transfer_hours, OPERATORS),
    "RefundJobs": Route(corrections.refund_jobs, OPERATORS),
    "MoveJobs": Route(corrections.move_jobs, OPERATORS),
    "VoidJobs": Route(corrections.void_jobs, OPERATORS),
    "NoteImport": Route(imports.note_import, OPERATORS),
    "ListImports": Route(imports.list_imports, AUDITORS),
    "ListRejects": Route(triage.list_rejects, AUDITORS),
    "RetryRejects": Route(triage.retry_rejects, OPERATORS),
    "DismissRejects": Route(triage.dismiss_rejects, OPERATORS),
    "RetireSource": Route(sources.retire_source, OPERATORS),
    "ListJournal": Route(journal.list_journal, AUDITORS),
    "Verify": Route(upkeep.verify, AUDITORS),
    "Sweep": Route(upkeep.sweep_now, OPERATORS),
    # AccessService
    "CreateToken": Route(tokens.create_token, OPERATORS),
    "ListTokens": Route(tokens.list_tokens, AUDITORS),
    "RevokeToken": Route(tokens.revoke_token, OPERATORS),
}


def answer(call: Call, request: Message) -> Message:
    name = method_for(request.DESCRIPTOR).name
    route = ROUTES[name]
    if call.caller.role not in route.roles:
        raise AccessError(f"{name} is for the roles {', '.join(sorted(route.roles))}, not {call.caller.role}")
    return route.answer(call, request)
