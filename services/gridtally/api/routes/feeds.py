"""FeedService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import twins
from gridtally.feeds.outgoing import jobs, published

ROUTES = {
    "ListFeedJobs": Route(jobs.list_feed_jobs, AUDITORS, reads_charges=True),
    "RememberRows": Route(published.remember_rows, OPERATORS),
    "FindFeedTwins": Route(twins.find_feed_twins, OPERATORS),
}
