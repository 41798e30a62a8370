"""Members of a project may read its invoices, and operators may close and push months."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.bank.invoices.service import close_month, get_invoice, note_push

ROUTES = {
    "GetInvoice": Route(get_invoice, MEMBERS, reads_charges=True),
    "CloseMonth": Route(close_month, OPERATORS),
    "NoteInvoicePush": Route(note_push, OPERATORS),
}
