"""Prints customers' invoices as PDF/A, with Typst. That standard forbids a character without a glyph."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any, cast

import msgspec
import typst
from google.protobuf.json_format import MessageToDict

from gridtally.bank.invoices.rules.rows import price_cell, quantity_cell
from gridtally.values.money import money_text
from gridtally_probe.wire.invoices_pb2 import CustomerInvoice

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
"""These have no glyph, or would reorder the text that follows them."""


def add_pdfs(invoices: Iterable[CustomerInvoice]) -> None:
    # Typst's own font has Latin, Greek and Cyrillic. The host's fonts serve for any further script.
    compiler = typst.Compiler()
    template = files(__package__).joinpath("templates/invoice.typ").read_bytes()

    def pdf_of(source: bytes, text: str, date: datetime | None = None) -> bytes:
        return cast(
            bytes, compiler.compile(source, sys_inputs={"text": text}, pdf_standards="a-2b", timestamp=date)
        )

    @cache
    def has_glyph(character: str) -> bool:
        try:
            return character.isascii() or bool(pdf_of(b"#sys.inputs.text", character))
        except typst.TypstError:
            return False

    for invoice in invoices:
        # The file has the date of the invoice, so that it is the same whenever it is printed.
        date = datetime.fromisoformat(invoice.issued_on).replace(tzinfo=UTC) if invoice.issued_on else None
        text = msgspec.json.encode(_without_controls(_as_printed(invoice))).decode()
        try:
            invoice.pdf = pdf_of(template, text, date)
        except typst.TypstError:
            codes = {
                ord(letter): f"[U+{ord(letter):04X}]" for letter in sorted(set(text)) if not has_glyph(letter)
            }
            invoice.pdf = pdf_of(template, text.translate(codes), date)
            invoice.pdf_fault = (
                f"no font has the characters {' '.join(list(codes.values())[:10])}, so the PDF shows these "
                "codes. Install a font for them on the host that keeps the books, such as Debian's "
                "fonts-noto-core or fonts-noto-cjk, and print it again"
            )


def _as_printed(invoice: CustomerInvoice) -> dict[str, Any]:
    printed = MessageToDict(
        invoice, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    for money in (printed, *printed["taxes"], *printed["sections"]):
        money.update(
            {name: money_text(money[name]) for name in ("net", "total", "base", "amount") if name in money}
        )
    units = {}
    for section, texts in zip(invoice.sections, printed["sections"], strict=True):
        for line, cells in zip(section.lines, texts["lines"], strict=True):
            units[line.category] = line.unit
            cells["charged"] = quantity_cell(line.charged_millis, line.unit)
            cells["refunded"] = quantity_cell(line.refunded_millis, line.unit)
            cells["price"] = (
                price_cell(line.price, line.unit) if line.price else "" if line.amount else "no price"
            )
            cells["amount"] = line.amount and money_text(line.amount)
    printed["unpriced"] = [
        f"{quantity_cell(millis, units[category])} of {category}"
        for category, millis in sorted(invoice.unpriced_millis.items())
        if millis > 0
    ]
    return printed


def _without_controls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_controls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_controls, value))
    return _CONTROLS.sub(" ", value) if isinstance(value, str) else value
