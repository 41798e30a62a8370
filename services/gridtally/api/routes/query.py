"""QueryService."""

from gridtally.api.routes import AUDITORS, Route
from gridtally.books import alerts, balances, grants, sites, sources, usage

ROUTES = {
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
}
