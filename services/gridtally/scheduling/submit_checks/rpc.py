"""The RPC that gives a scheduler's host the members and rules to check jobs against."""

from gridtally.api.routing import AUDITORS, Route
from gridtally.scheduling.submit_checks.service import get_submit_rules

ROUTES = {"GetSubmitRules": Route(get_submit_rules, AUDITORS)}
