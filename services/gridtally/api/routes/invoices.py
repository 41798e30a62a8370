"""InvoiceService."""

from gridtally.api.routes import MEMBERS, OPERATORS, Route
from gridtally.books import invoices

ROUTES = {
    "GetInvoice": Route(invoices.get_invoice, MEMBERS, reads_charges=True),
    "CloseMonth": Route(invoices.close_month, OPERATORS),
    "NoteInvoicePush": Route(invoices.note_push, OPERATORS),
}
