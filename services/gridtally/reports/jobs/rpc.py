"""The RPCs that list, explain and quote jobs."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.jobs.listing import list_jobs
from gridtally.reports.jobs.service import explain_job, quote_job

ROUTES = {
    "ListJobs": Route(list_jobs, MEMBERS, reads_charges=True),
    "ExplainJob": Route(explain_job, MEMBERS, reads_charges=True),
    "QuoteJob": Route(quote_job, MEMBERS, reads_charges=True),
}
