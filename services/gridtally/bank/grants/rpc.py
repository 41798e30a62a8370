from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.bank.grants.service import add_grants, list_grants, transfer_hours
from gridtally.ledger.context import RequestContext
from gridtally.ledger.visibility import narrow_projects
from gridtally_probe.wire import query_pb2 as query


def _list_grants(context: RequestContext, request: query.ListGrantsRequest) -> query.ListGrantsResponse:
    return list_grants(context, query.ListGrantsRequest(projects=narrow_projects(context, request.projects)))


ROUTES = {
    "AddGrants": Route(add_grants, OPERATORS),
    "TransferHours": Route(transfer_hours, OPERATORS, reads_charges=True),
    "ListGrants": Route(_list_grants, MEMBERS, reads_charges=True),
}
