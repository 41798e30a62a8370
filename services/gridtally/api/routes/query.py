"""QueryService."""

from gridtally.api.routes import AUDITORS, MEMBERS, Route
from gridtally.books import alerts, balances, grants, sites, sources, usage
from gridtally.books.access import narrow_projects
from gridtally.books.books import Call
from gridtally.federation import reports
from gridtally_probe.wire import query_pb2 as query


def _list_grants(call: Call, request: query.ListGrantsRequest) -> query.ListGrantsResponse:
    return grants.list_grants(call, query.ListGrantsRequest(projects=narrow_projects(call, request.projects)))


def _list_alerts(call: Call, request: query.ListAlertsRequest) -> query.ListAlertsResponse:
    narrowed = query.ListAlertsRequest()
    narrowed.CopyFrom(request)
    narrowed.selection.projects[:] = narrow_projects(call, request.selection.projects)
    return alerts.list_alerts(call, narrowed)


ROUTES = {
    "ListSites": Route(sites.list_sites, MEMBERS),
    "GetUsage": Route(reports.get_usage, MEMBERS, reads_charges=True),
    "ListJobs": Route(usage.list_jobs, MEMBERS, reads_charges=True),
    "ExplainJob": Route(usage.explain_job, MEMBERS, reads_charges=True),
    "QuoteJob": Route(usage.quote_job, MEMBERS, reads_charges=True),
    "GetBalances": Route(reports.get_balances, MEMBERS, reads_charges=True),
    "GetStatement": Route(balances.get_statement, MEMBERS, reads_charges=True),
    "ListMemberships": Route(balances.list_memberships, MEMBERS),
    "ListGrants": Route(_list_grants, MEMBERS, reads_charges=True),
    "ListAlerts": Route(_list_alerts, MEMBERS),
    "ListSources": Route(sources.list_sources, AUDITORS),
}
