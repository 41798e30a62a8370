"""The RPC that tells a scheduler's host how each project stands."""

from gridtally.api.routing import AUDITORS, Route
from gridtally.scheduling.enforcement.service import list_standings

ROUTES = {"ListStandings": Route(list_standings, AUDITORS, reads_charges=True)}
