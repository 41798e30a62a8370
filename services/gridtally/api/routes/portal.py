"""PortalService."""

from gridtally.api.portals import portal_url
from gridtally.api.routes import AUDITORS, MEMBERS, Route
from gridtally.books import clusters, overview, sessions
from gridtally.books.books import Call
from gridtally_probe.wire import portal_pb2 as wire


def _create_sign_in_link(call: Call, request: wire.CreateSignInLinkRequest) -> wire.CreateSignInLinkResponse:
    url = portal_url(call.books)
    secret, expires_time = sessions.create_link(call)
    return wire.CreateSignInLinkResponse(url=f"{url}/sign-in?code={secret}", expires_time=expires_time)


ROUTES = {
    "CreateSignInLink": Route(_create_sign_in_link, MEMBERS),
    "GetDailyCharges": Route(overview.get_daily_charges, MEMBERS, reads_charges=True),
    "ListNearestBalances": Route(overview.list_nearest_balances, MEMBERS, reads_charges=True),
    "ListCategories": Route(overview.list_categories, MEMBERS),
    "GetProjectHistory": Route(overview.get_project_history, MEMBERS, reads_charges=True),
    "GetClusterLoad": Route(clusters.get_cluster_load, AUDITORS),
    "GetJobProfiles": Route(clusters.get_job_profiles, AUDITORS),
    "GetPipeline": Route(clusters.get_pipeline, AUDITORS),
}
