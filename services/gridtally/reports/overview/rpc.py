"""The RPCs behind the portal's Overview and project pages."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.overview import all_balances, jobs, service

ROUTES = {
    "GetDailyCharges": Route(service.get_daily_charges, MEMBERS, reads_charges=True),
    "ListNearestBalances": Route(service.list_nearest_balances, MEMBERS, reads_charges=True),
    "ListCategories": Route(service.list_categories, MEMBERS),
    "GetProjectHistory": Route(service.get_project_history, MEMBERS, reads_charges=True),
    "ListAllBalances": Route(all_balances.list_all_balances, MEMBERS, reads_charges=True),
    "CountJobs": Route(jobs.count_jobs, MEMBERS, reads_charges=True),
    "ListRefundedJobs": Route(jobs.list_refunded_jobs, MEMBERS, reads_charges=True),
    "ListQueues": Route(jobs.list_queues, MEMBERS),
}
