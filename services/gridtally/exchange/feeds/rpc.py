"""Routes the RPCs that exports use."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.exchange.feeds.service import export

ROUTES = {
    "ListFeedJobs": Route(export.list_feed_jobs, AUDITORS, reads_charges=True),
    "RememberRows": Route(export.remember_rows, OPERATORS),
}
