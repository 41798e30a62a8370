"""Puts a project's suspension and caps into words. `idracct` loads this, so it imports no rules."""

from collections.abc import Iterator, Sequence

from gridtally.values.amounts import hours
from gridtally_probe.wire.query_pb2 import Balance


def restriction_sentences(balances: Sequence[Balance]) -> Iterator[str]:
    """Says which projects are suspended, and how much of each cap is used."""
    for project in sorted({balance.project for balance in balances if balance.suspended}):
        yield f"{project} is suspended: its jobs do not start."
    for balance in balances:
        for cap in balance.caps:
            share = f"{hours(cap.used_millis):,.2f} of a cap of {hours(cap.cap_millis):,.2f} h"
            yield f"{cap.login} has used {share} in {balance.project} {balance.category}."
