"""PersonService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import persons

ROUTES = {
    "ExportPerson": Route(persons.export_person, AUDITORS),
    "ErasePerson": Route(persons.erase_person, OPERATORS),
}
