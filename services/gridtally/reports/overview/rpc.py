"""The RPCs behind the portal's Overview and project pages."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.overview import service

ROUTES = {
    "GetDailyCharges": Route(service.get_daily_charges, MEMBERS, reads_charges=True),
    "ListNearestBalances": Route(service.list_nearest_balances, MEMBERS, reads_charges=True),
    "ListCategories": Route(service.list_categories, MEMBERS),
    "GetProjectHistory": Route(service.get_project_history, MEMBERS, reads_charges=True),
}
