"""Members of a project may read its invoices, and operators may do the rest."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.bank.invoices.service.closing import close_month, note_push
from gridtally.bank.invoices.service.invoices import get_invoice, list_customer_invoices
from gridtally.bank.invoices.service.manual_charges import add_manual_charge

ROUTES = {
    "GetInvoice": Route(get_invoice, MEMBERS, reads_charges=True),
    "ListCustomerInvoices": Route(list_customer_invoices, MEMBERS, reads_charges=True),
    "CloseMonth": Route(close_month, OPERATORS),
    "AddManualCharge": Route(add_manual_charge, OPERATORS),
    "NoteInvoicePush": Route(note_push, OPERATORS),
}
