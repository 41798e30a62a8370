"""InvoiceService."""

from gridtally.api.routes import MEMBERS, OPERATORS, Route
from gridtally.books import invoices

ROUTES = {
    "GetInvoice": Route(invoices.get_invoice, MEMBERS),
    "CloseMonth": Route(invoices.close_month, OPERATORS),
    "NoteInvoicePush": Route(invoices.note_push, OPERATORS),
}
