"""IngestService."""

from gridtally.api.routes import OPERATORS, PROBES, Route
from gridtally.books import imports, twins

ROUTES = {
    "Submit": Route(imports.submit, PROBES),
    "Compare": Route(imports.compare, PROBES),
    "FindTwins": Route(twins.find_twins, OPERATORS),
    "GetReceipts": Route(imports.get_receipts, OPERATORS),
}
