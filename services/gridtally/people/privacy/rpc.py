"""Routes the RPCs that export, erase and admit a login."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.people.privacy.service import persons

ROUTES = {
    "ExportPerson": Route(persons.export_person, AUDITORS, reads_charges=True),
    "ErasePerson": Route(persons.erase_person, OPERATORS),
    "AdmitPerson": Route(persons.admit_person, OPERATORS),
}
