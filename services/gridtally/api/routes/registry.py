"""RegistryService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import registry

ROUTES = {
    "LoadRegistry": Route(registry.load_registry, OPERATORS),
    "DropRegistry": Route(registry.drop_registry, OPERATORS),
    "ShowRegistry": Route(registry.show_registry, AUDITORS),
}
