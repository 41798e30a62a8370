"""Finds the days that a report opens on, so that books with only older usage do not look empty."""

from gridtally.ledger.requests import day_from
from gridtally.values.days import FIRST_DAY, day_text
from gridtally.web.page import Visit
from gridtally_probe.wire import query_pb2 as query


def recent_period(visit: Visit, days: int = 30) -> query.Selection:
    """Returns `visit.period`. If nobody chose it and it has no usage, it ends on the last day that has."""
    period = visit.period(days)
    is_chosen = any(map(visit.text, ("from", "to", "days")))
    if not is_chosen and (last := last_day_used(visit, visit.selection())) and last < period.from_date:
        period.from_date, period.to_date = day_text(max(day_from(last, 0) - days + 1, FIRST_DAY)), last
    return period


def last_day_used(visit: Visit, selection: query.Selection) -> str:
    """Returns the last day up to today on which the selection has usage, or ""."""
    request = query.GetUsageRequest(selection=selection, by=["month"], page_size=10_000)
    request.selection.to_date = day_text(visit.today)
    if not (months := visit.ask(request, query.GetUsageResponse).rows):
        return ""
    request.by[:], request.selection.from_date = ["day"], f"{months[-1].keys[0]}-01"
    return max((row.keys[0] for row in visit.ask(request, query.GetUsageResponse).rows), default="")
