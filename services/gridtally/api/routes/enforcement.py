"""EnforcementService."""

from gridtally.api.routes import AUDITORS, Route
from gridtally.books import enforcement

ROUTES = {
    "ListStandings": Route(enforcement.list_standings, AUDITORS, reads_charges=True),
    "GetSubmitRules": Route(enforcement.get_submit_rules, AUDITORS),
}
