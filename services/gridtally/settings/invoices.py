"""The `invoices` section."""

from gridtally.core.forms import Form


class InvoiceSettings(Form):
    pass
