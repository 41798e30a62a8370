"""The RPCs that list, explain and quote jobs."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.jobs.service.explaining import explain_job, quote_job
from gridtally.reports.jobs.service.listing import list_jobs

ROUTES = {
    "ListJobs": Route(list_jobs, MEMBERS, reads_charges=True),
    "ExplainJob": Route(explain_job, MEMBERS, reads_charges=True),
    "QuoteJob": Route(quote_job, MEMBERS, reads_charges=True),
}
