"""Works out all balances after a start and on a new day, so that no visitor of the portal waits for that."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.ledger.context import Caller
from gridtally.people.sign_in.settings import PortalSettings
from gridtally.reports.overview.all_balances import remember_balances


def tasks(service: Service) -> list[Task]:
    if not (service.settings.section(PortalSettings) or PortalSettings()).enabled:
        return []
    context = service.context_for(Caller("portal", "auditor"))
    return [Task("balances for the portal", 300, lambda: remember_balances(context))]
