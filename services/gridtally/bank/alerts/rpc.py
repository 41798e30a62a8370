"""Members of a project may list its alerts."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.bank.alerts.service import list_alerts

ROUTES = {"ListAlerts": Route(list_alerts, MEMBERS)}
