"""Routes the RPCs for records that were set aside."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.exchange.rejects.listing import list_rejects
from gridtally.exchange.rejects.service import dismiss_rejects, retry_rejects

ROUTES = {
    "ListRejects": Route(list_rejects, AUDITORS),
    "RetryRejects": Route(retry_rejects, OPERATORS),
    "DismissRejects": Route(dismiss_rejects, OPERATORS),
}
