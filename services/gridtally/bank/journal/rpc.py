"""Operators may push repricing on, and auditors may read the journal."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.bank.journal.service import list_journal
from gridtally.ledger.pricing import repricing

ROUTES = {
    "Rerate": Route(repricing.continue_repricing, OPERATORS),
    "ListJournal": Route(list_journal, AUDITORS),
}
