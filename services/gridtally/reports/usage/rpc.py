"""The RPC that returns totals of usage."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.usage.service.report import get_usage

ROUTES = {"GetUsage": Route(get_usage, MEMBERS, reads_charges=True)}
