"""Lays out one customer's invoice: its sections, their lines, the tax and the total."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from more_itertools import map_reduce

from gridtally.bank.invoices.rules.bills import Bill
from gridtally.bank.invoices.rules.lines import PRICE_CORRECTION, InvoiceLine
from gridtally.values.days import day_text
from gridtally.values.money import rounded
from gridtally_probe.wire import invoices_pb2 as wire


def customer_invoice(bill: Bill, months: Sequence[str], lines: Sequence[InvoiceLine]) -> wire.CustomerInvoice:
    site, _, customer, currency = bill.key
    zero = rounded(Decimal(0), bill.decimals)

    def total(some: Iterable[InvoiceLine]) -> Decimal:
        return sum((line.amount or zero for line in some), zero)

    by_percent = map_reduce(lines, lambda line: Decimal(bill.tax_percents.get(line.origin, 0)))
    taxes = {
        percent: rounded(total(taxed) * percent / 100, bill.decimals) for percent, taxed in by_percent.items()
    }
    net, tax = total(lines), sum(taxes.values(), zero)
    unpriced: Counter[str] = Counter()
    for line in lines:
        if line.amount is None:
            unpriced[line.category] += line.charged_millis - line.refunded_millis
    invoice = wire.CustomerInvoice(
        number=bill.number,
        title="Statement of usage" if not currency else "Credit note" if net + tax < 0 else "Invoice",
        site=site,
        customer=customer,
        period=months[0] if len(months) == 1 else f"{months[0]} to {months[-1]}",
        issued_on=day_text(bill.issued_day) if bill.number else "",
        issuer=_party(*bill.issuer),
        addressee=_party(*bill.addressee),
        cost_centre=bill.cost_centre,
        reference=bill.reference,
        terms=bill.terms,
        currency=currency,
        net=f"{net:f}",
        tax=f"{tax:f}",
        total=f"{net + tax:f}",
        unpriced_millis=unpriced,
    )
    if bill.number and bill.due_days is not None and net + tax > 0:
        invoice.due_on = day_text(bill.issued_day + bill.due_days)
    for percent, amount in sorted(taxes.items()) if currency and bill.tax_name else ():
        invoice.taxes.add(
            name=bill.tax_name,
            percent=f"{percent:f}",
            base=f"{total(by_percent[percent]):f}",
            amount=f"{amount:f}",
        )
    sections = map_reduce(
        lines, lambda line: (line.origin != line.month, line.origin, line.type == PRICE_CORRECTION)
    )
    for (is_late, origin, is_price), own in sorted(sections.items()):
        corrects = bill.corrects.get(origin, "")
        title = _section_title(origin, is_late, is_price, total(own))
        invoice.sections.add(
            title=f"{title}, correcting {corrects}" if corrects else title,
            corrects=corrects,
            month=origin,
            amount=f"{total(own):f}",
            lines=_printed_lines(own),
        )
    return invoice


def _party(name: str, address: str, tax_id: str) -> wire.Party:
    return wire.Party(name=name, address=address, tax_id=tax_id)


def _section_title(origin: str, is_late: bool, is_price: bool, amount: Decimal) -> str:
    if is_price:
        return f"{'Credit' if amount < 0 else 'Debit'} note for the prices of {origin}"
    return f"Later changes to {origin}" if is_late else f"Usage of {origin}"


def _printed_lines(lines: Sequence[InvoiceLine]) -> Iterator[wire.CustomerLine]:
    """A line has no user, since the invoice goes to people outside the project."""
    merged = map_reduce(
        lines,
        lambda line: (
            line.project,
            line.entry,
            line.category,
            line.labels.get("cost_centre", ""),
            line.price,
        ),
    )
    printed: list[tuple[tuple[str, int, str, bool, int], wire.CustomerLine]] = []
    for (project, entry, category, cost_centre, price), own in merged.items():
        amounts = [line.amount for line in own if line.amount is not None]
        charged, refunded = (
            sum(line.charged_millis for line in own),
            sum(line.refunded_millis for line in own),
        )
        if charged or refunded or any(amounts):
            line = wire.CustomerLine(
                project=project,
                category=category,
                cost_centre=cost_centre,
                description=own[0].description,
                unit=own[0].unit,
                charged_millis=charged,
                refunded_millis=refunded,
                price=price,
                amount=f"{sum(amounts):f}" if amounts else "",
            )
            # What is taken back comes before what replaces it.
            printed.append(((project, entry, category, charged > refunded, len(printed)), line))
    return (line for _, line in sorted(printed))
