"""Leaders may ask and withdraw, operators may also answer, and auditors may read."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.bank.requests.service import deciding
from gridtally.bank.requests.service.listing import list_requests

ROUTES = {
    "MakeRequest": Route(deciding.make_request, OPERATORS | {"leader"}, reads_charges=True),
    "WithdrawRequest": Route(deciding.withdraw_request, OPERATORS | {"leader"}),
    "ApproveRequest": Route(deciding.approve_request, OPERATORS, reads_charges=True),
    "DeclineRequest": Route(deciding.decline_request, OPERATORS),
    "ListRequests": Route(list_requests, AUDITORS | {"leader"}, reads_charges=True),
}
