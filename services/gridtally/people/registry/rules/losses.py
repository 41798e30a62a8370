"""What a new registry or site file would take away that an operator is unlikely to mean."""

from collections.abc import Collection, Iterator, Mapping

from gridtally.ledger.site.registry import Registry
from gridtally.ledger.site.site_file import Site
from gridtally.people.registry.rules.tables import COLUMNS, shown_columns, to_rows
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError

MAX_LOSS_PERCENT = 50
SMALL_TABLE = 10
"""With fewer rows, losing a single one is no sign of a fault, whatever share it is."""
_KEY_WIDTHS = {"memberships": 2, "aliases": 2}
"""How many of its first columns say what a row is about. For the other kinds, one does."""
_DEFAULTS = {"role": "member", "shared": "no", "gpus": "0", "cpus_per_core": "1"}
"""As a row shows them if they were never given."""
_LISTS = ("leaders", "members")
"""Several kinds of table give these, so a table of projects need not."""


def refuse_losses(losses: Iterator[str], commands: str) -> None:
    if loss := next(losses, None):
        raise InputError(f"{loss}, so nothing was changed; if that is right, give --force to {commands}")


def registry_losses(
    old: Registry, new: Registry, given: Mapping[str, Collection[str]], most_percent: int = MAX_LOSS_PERCENT
) -> Iterator[str]:
    """`given` has the columns of each kind of table that `new` was read from."""
    # Lost members also empty a column of the projects, which says less.
    for kind in sorted(COLUMNS, key=lambda name: name == "projects"):
        were, are = _filled_columns(old, kind), _filled_columns(new, kind)
        lost = len(were.keys() - are.keys())
        if _is_large(lost, len(were), most_percent):
            newcomers = len(are.keys() - were.keys())
            yield f"{kind} would go from {count(len(were), 'row')} to {len(are):,}" + (
                f", {newcomers:,} of them new" if newcomers else ""
            )
        for column in shown_columns(kind):
            had = [key for key, filled in were.items() if column in filled]
            lost = sum(key in are and column not in are[key] for key in had)
            if lost and kind in given and column not in (*given[kind], *_LISTS):
                yield f"the table of {kind} has no column {column}, which {count(lost, 'row')} would lose"
            elif _is_large(lost, len(had), most_percent):
                yield f"{kind} would lose {column} in {lost:,} of {count(len(had), 'row')}"


def site_losses(old: Site, new: Site) -> Iterator[str]:
    had, has = len(old.rules), len(new.rules)
    if (had and not has) or _is_large(had - has, had, MAX_LOSS_PERCENT):
        yield f"site {new.site} would go from {count(had, 'rule')} to {has:,}"
    yield from registry_losses(old.registry, new.registry, {})


def _is_large(lost: int, had: int, most_percent: int) -> bool:
    return (lost > 1 or had >= SMALL_TABLE) and 100 * lost > most_percent * had


def _filled_columns(registry: Registry, kind: str) -> dict[tuple[str, ...], set[str]]:
    """By what the rows are about."""
    columns, width = shown_columns(kind), _KEY_WIDTHS.get(kind, 1)
    filled: dict[tuple[str, ...], set[str]] = {}
    for row in to_rows(registry, kind):
        filled.setdefault(row[:width], set()).update(
            column for column, cell in zip(columns, row, strict=True) if cell != _DEFAULTS.get(column, "")
        )
    return filled
