"""Writes a site file as YAML with comments, for a person to go on editing."""

import json
import re
import textwrap
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from gridtally.operations.init.rules.charging import Translation
from gridtally.values.parsing import number_text

_YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")


def site_text(slurm: Translation, site: str, timezone: str, start: date, end: date) -> str:
    return "".join(f"{line}\n" for line in _lines(slurm, site, timezone, start, end))


def _lines(slurm: Translation, site: str, timezone: str, start: date, end: date) -> Iterator[str]:
    yield "# Written by `gridtally init` from Slurm. After a change, run `gridtally apply` on this file."
    yield "#\n# Not carried over:"
    for note in [*slurm.notes(start, end), "prices, which Slurm does not know"]:
        yield from _comment(note, "# - ", "#   ")
    yield f"\nsite: {_flow(site)}"
    yield f"timezone: {_flow(timezone)}  # Days, months and grants are counted in this zone."
    yield "# currency: EUR"
    yield "\n# Hours are granted and charged in these. For invoices, add `prices: [{per_hour: 0.01}]`."
    yield "categories:"
    yield from (f"  {_flow(name)}: {_flow(category)}" for name, category in slurm.categories().items())
    if slurm.hardware:
        yield "\n# The shapes of the nodes.\nhardware:"
    for name, (shape, nodes) in slurm.hardware.items():
        yield from _comment(textwrap.shorten(nodes.replace(",", ", "), 300), "  # ", "  # ")
        yield f"  {_flow(name)}: {_flow(shape.model_dump(exclude_defaults=True))}"
    yield "\n# The first rule that matches applies. Like Slurm's `billing`, these count what a job got,"
    yield "# by its partition's TRESBillingWeights or else in CPUs. `cores` would count physical cores."
    yield "rules:"
    for rule in slurm.rules():
        for index, (key, value) in enumerate(rule.items()):
            yield f"  {' ' if index else '-'} {key}: {_flow(value)}"
    for key, comment, items in (
        ("factors", "The UsageFactor of each QOS multiplies the charge.", slurm.factors()),
        (
            "grants",
            "Each GrpTRESMins, in hours. Slurm goes on enforcing its own.",
            slurm.grants(site, start, end),
        ),
    ):
        if lines := [f"  - {_flow(item)}" for item in items]:
            yield from (f"\n# {comment}", f"{key}:", *lines)


def _comment(text: str, first: str, later: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    return textwrap.wrap(printable, 110, initial_indent=first, subsequent_indent=later)


def _flow(value: object) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
        case Decimal():
            return number_text(value)
        case str():
            is_plain = (
                re.fullmatch(r"[A-Za-z][\w./@-]*|\d+-cores[\w-]*", value) and value.lower() not in _YAML_WORDS
            )
            return value if is_plain else json.dumps(value)
    return str(value).lower()
