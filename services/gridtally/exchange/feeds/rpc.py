"""Routes the RPCs that exports use."""

from gridtally.api.routing import AUDITORS, OPERATORS, PROBES, Route
from gridtally.exchange.feeds.service import export, receivers, sent_runs

ROUTES = {
    "ListFeedJobs": Route(export.list_feed_jobs, AUDITORS, reads_charges=True),
    "RememberRows": Route(export.remember_rows, OPERATORS),
    "ListFeedRuns": Route(sent_runs.list_feed_runs, OPERATORS, reads_charges=True),
    "ListWithdrawnRuns": Route(sent_runs.list_withdrawn_runs, OPERATORS, reads_charges=True),
    "NoteSentRuns": Route(sent_runs.note_sent_runs, OPERATORS),
    "ListRestatedRows": Route(sent_runs.list_restated_rows, OPERATORS),
    "ListFeedDifferences": Route(sent_runs.list_feed_differences, AUDITORS, reads_charges=True),
    "ResendFeedRecords": Route(sent_runs.resend_feed_records, OPERATORS),
    "LeaseReceiver": Route(receivers.lease_receiver, OPERATORS),
    "GetFeedSettings": Route(export.get_feed_settings, AUDITORS | PROBES),
}
