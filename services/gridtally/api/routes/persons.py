"""PersonService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import persons

ROUTES = {
    "ExportPerson": Route(persons.export_person, AUDITORS, reads_charges=True),
    "ErasePerson": Route(persons.erase_person, OPERATORS),
    "AdmitPerson": Route(persons.admit_person, OPERATORS),
}
