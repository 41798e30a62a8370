"""Only operators may refund, move or void jobs."""

from gridtally.api.routing import OPERATORS, Route
from gridtally.bank.corrections.service import move_jobs, refund_jobs, void_jobs

ROUTES = {
    "RefundJobs": Route(refund_jobs, OPERATORS, reads_charges=True),
    "MoveJobs": Route(move_jobs, OPERATORS, reads_charges=True),
    "VoidJobs": Route(void_jobs, OPERATORS),
}
