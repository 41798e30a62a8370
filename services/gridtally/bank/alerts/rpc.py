from gridtally.api.routing import MEMBERS, Route
from gridtally.bank.alerts.service import list_alerts
from gridtally.ledger.context import RequestContext
from gridtally.ledger.visibility import narrow_projects
from gridtally_probe.wire import query_pb2 as query


def _list_alerts(context: RequestContext, request: query.ListAlertsRequest) -> query.ListAlertsResponse:
    narrowed = query.ListAlertsRequest()
    narrowed.CopyFrom(request)
    narrowed.selection.projects[:] = narrow_projects(context, request.selection.projects)
    return list_alerts(context, narrowed)


ROUTES = {
    "ListAlerts": Route(_list_alerts, MEMBERS),
}
