"""Routes the RPCs that list and retire sources."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.exchange.sources.service import list_sources, retire_source

ROUTES = {
    "RetireSource": Route(retire_source, OPERATORS),
    "ListSources": Route(list_sources, AUDITORS),
}
