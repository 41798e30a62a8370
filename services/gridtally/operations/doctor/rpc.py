"""Only operators may examine a server, since the findings name its files and hosts."""

from gridtally.api.routing import OPERATORS, Route
from gridtally.operations.doctor.service.examination import examine

ROUTES = {"Examine": Route(examine, OPERATORS)}
