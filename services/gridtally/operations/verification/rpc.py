"""Auditors may verify the books, and operators may start a sweep."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.operations.verification.service import sweep_now, verify

ROUTES = {"Verify": Route(verify, AUDITORS), "Sweep": Route(sweep_now, OPERATORS)}
