"""Operators may push repricing on, auditors may read the journal, and leaders their project's part."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.bank.journal.service import list_journal
from gridtally.ledger.pricing import repricing

ROUTES = {
    "Rerate": Route(repricing.continue_repricing, OPERATORS),
    "ListJournal": Route(list_journal, AUDITORS | {"leader"}),
}
