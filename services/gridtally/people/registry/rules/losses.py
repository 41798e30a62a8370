"""Detects when a new registry or site file would remove more than an operator is likely to mean."""

from collections.abc import Collection, Iterator, Mapping

from gridtally.ledger.site.registry import Registry
from gridtally.ledger.site.site_file import Site
from gridtally.people.registry.rules.tables import COLUMNS, shown_columns, to_rows
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError

MAX_LOSS_PERCENT = 50
SMALL_TABLE = 10
"""A table with fewer rows than this may always lose one row, whatever share that is."""
_KEY_WIDTHS = {"memberships": 2, "aliases": 2}
"""This many leading columns identify a row. In the other kinds of table, the first column does."""
_DEFAULTS = {"role": "member", "shared": "no", "gpus": "0", "cpus_per_core": "1"}
"""A row shows these values in columns that were never filled in."""
_LISTS = ("leaders", "members")
"""Other kinds of table can supply these columns, so a table of projects may lack them."""


def refuse_losses(losses: Iterator[str], commands: str) -> None:
    if loss := next(losses, None):
        raise InputError(f"{loss}, so nothing was changed; if that is right, give --force to {commands}")


def registry_losses(
    old: Registry,
    new: Registry,
    columns_by_kind: Mapping[str, Collection[str]],
    max_percent: int = MAX_LOSS_PERCENT,
) -> Iterator[str]:
    """Describes every large loss. `columns_by_kind` has the columns of the tables behind `new`."""
    # Projects come last, because lost members are explained better by the table of memberships.
    for kind in sorted(COLUMNS, key=lambda name: name == "projects"):
        old_rows, new_rows = _filled_columns(old, kind), _filled_columns(new, kind)
        lost = len(old_rows.keys() - new_rows.keys())
        if _is_large(lost, len(old_rows), max_percent):
            newcomers = len(new_rows.keys() - old_rows.keys())
            yield f"{kind} would go from {count(len(old_rows), 'row')} to {len(new_rows):,}" + (
                f", {newcomers:,} of them new" if newcomers else ""
            )
        for column in shown_columns(kind):
            had = [key for key, filled in old_rows.items() if column in filled]
            lost = sum(key in new_rows and column not in new_rows[key] for key in had)
            if lost and kind in columns_by_kind and column not in (*columns_by_kind[kind], *_LISTS):
                yield f"the table of {kind} has no column {column}, which {count(lost, 'row')} would lose"
            elif _is_large(lost, len(had), max_percent):
                yield f"{kind} would lose {column} in {lost:,} of {count(len(had), 'row')}"


def site_losses(old: Site, new: Site) -> Iterator[str]:
    had, has = len(old.rules), len(new.rules)
    if (had and not has) or _is_large(had - has, had, MAX_LOSS_PERCENT):
        yield f"site {new.site} would go from {count(had, 'rule')} to {has:,}"
    yield from registry_losses(old.registry, new.registry, {})


def _is_large(lost: int, had: int, max_percent: int) -> bool:
    return (lost > 1 or had >= SMALL_TABLE) and 100 * lost > max_percent * had


def _filled_columns(registry: Registry, kind: str) -> dict[tuple[str, ...], set[str]]:
    """Returns the columns that have a value, for the key of every row."""
    columns, width = shown_columns(kind), _KEY_WIDTHS.get(kind, 1)
    filled: dict[tuple[str, ...], set[str]] = {}
    for row in to_rows(registry, kind):
        filled.setdefault(row[:width], set()).update(
            column for column, cell in zip(columns, row, strict=True) if cell != _DEFAULTS.get(column, "")
        )
    return filled
