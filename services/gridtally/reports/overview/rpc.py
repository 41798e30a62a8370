from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.overview.service import (
    get_daily_charges,
    get_project_history,
    list_categories,
    list_nearest_balances,
)

ROUTES = {
    "GetDailyCharges": Route(get_daily_charges, MEMBERS, reads_charges=True),
    "ListNearestBalances": Route(list_nearest_balances, MEMBERS, reads_charges=True),
    "ListCategories": Route(list_categories, MEMBERS),
    "GetProjectHistory": Route(get_project_history, MEMBERS, reads_charges=True),
}
