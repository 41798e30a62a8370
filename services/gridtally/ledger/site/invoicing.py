"""The `invoicing` section of a site file: who sends invoices, to whom, and on which terms."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from gridtally.ledger.site.registry import label_name
from gridtally.values.models import StrictModel
from gridtally.values.parsing import Date, Name, Number, Text, from_text, parse_percent

TaxPercent = Annotated[Number, Field(le=100), from_text(parse_percent)]
Days = Annotated[int, Field(ge=0, le=366)]
Paragraph = Annotated[str, StringConstraints(max_length=2000)]


def _customer_key(text: str) -> str:
    word, _, label = text.partition(".")
    if word.lower() == "label" and label:
        return f"label.{label_name(label)}"
    if text.lower() not in ("project", "group", "experiment"):
        raise ValueError("should be project, group, experiment or label.NAME")
    return text.lower()


class Party(StrictModel):
    name: Text = ""
    """By default this is the title of the site, or of the customer's project, group or experiment."""
    address: Text = ""
    """This may have several lines."""
    tax_id: Text = ""


class Customer(Party):
    """What is left out here follows from the rest of `invoicing`."""

    cost_centre: Text = ""
    """By default this is the `cost_centre` label of the projects."""
    reference: Text = ""
    """The customer has asked for this on its invoices. It may be an order number."""
    tax_percent: TaxPercent | None = None
    due_days: Days | None = None
    terms: Paragraph | None = None
    """This replaces the site's terms, and may say why no tax is charged."""


def _first_of_a_month(day: date) -> date:
    if day.day != 1:
        raise ValueError("should be the first day of a month, since each month has one rate")
    return day


class TaxChange(StrictModel):
    start: Annotated[Date, AfterValidator(_first_of_a_month)] = Field(alias="from")
    percent: TaxPercent


class Invoicing(StrictModel):
    issuer: Party = Field(default_factory=Party)
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")] | None = None
    """Numbers are PREFIX-YEAR-0001 and so on, without gaps. By default the prefix is the site's name."""
    bill_by: Annotated[Name, AfterValidator(_customer_key)] = "project"
    """One invoice goes to each project, group, experiment or label.NAME. A project with none gets its own."""
    tax_name: Name = "VAT"
    tax_percent: TaxPercent = Decimal(0)
    """Tax is added to the prices. A correction has the rate of the invoice that it corrects."""
    tax_changes: tuple[TaxChange, ...] = ()
    """Usage from each of these dates on has another rate, whenever it is invoiced."""
    due_days: Days = 30
    """Payment is due this many days after the closing."""
    terms: Paragraph = ""
    """This is printed below the total, and may name the bank account."""
    customers: dict[Name, Customer] = Field(default_factory=dict)

    def tax_in(self, month: str, customer: Customer) -> Decimal:
        if customer.tax_percent is not None:
            return customer.tax_percent
        begun = {
            change.start: change.percent for change in self.tax_changes if f"{change.start:%Y-%m}" <= month
        }
        return begun[max(begun)] if begun else self.tax_percent
