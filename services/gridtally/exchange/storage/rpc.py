"""Members of a project may list its storage readings."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.exchange.storage.service.listing import list_storage

ROUTES = {"ListStorage": Route(list_storage, MEMBERS, reads_charges=True)}
