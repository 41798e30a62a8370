"""Members of a project may read its invoices, and operators may do the rest."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.bank.invoices.service import closing, invoices, manual_charges, price_corrections

ROUTES = {
    "GetInvoice": Route(invoices.get_invoice, MEMBERS, reads_charges=True),
    "ListCustomerInvoices": Route(invoices.list_customer_invoices, MEMBERS, reads_charges=True),
    "CloseMonth": Route(closing.close_month, OPERATORS),
    "AddManualCharge": Route(manual_charges.add_manual_charge, OPERATORS),
    "CorrectPrices": Route(price_corrections.correct_prices, OPERATORS, reads_charges=True),
    "NoteInvoicePush": Route(closing.note_push, OPERATORS),
}
