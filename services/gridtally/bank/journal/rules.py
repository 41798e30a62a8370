"""Tells what each journal entry changed, in lines that are each about one project.

A kind of entry with a `project` needs nothing more: its summary is that project's line. One that may be
about several has `projects`, and a method `summary_for(project)` that tells nothing of the others.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gridtally.bank.journal.differences import by_name, differences, item_differences
from gridtally.ledger.journal import entries
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.site.site_file import Grant
from gridtally.values.amounts import amount_text, granted_text

EVERY_PROJECT = ""
_PRICING_KEYS = ("rules", "factors", "storage", "categories", "hardware", "timezone", "currency")


class Line(NamedTuple):
    project: str | None
    """A line without a project is for the staff only."""
    text: str
    heading: str = ""
    """This goes before the text where the lines of all projects are shown together."""


class FileChanges(NamedTuple):
    """This is how a site file or a registry differs from the one that it replaced."""

    lines: list[Line]
    grants: list[Grant]


def file_changes(old: dict[str, Any], new: dict[str, Any]) -> FileChanges:
    lines, grants = [], []
    changed = [key for key in old | new if (old.get(key) or None) != (new.get(key) or None)]
    for key in changed:
        were, are = by_name(old.get(key)), by_name(new.get(key))
        if were is None or are is None or not all(isinstance(item, dict) for item in (were | are).values()):
            lines += [Line(None, text) for text in differences({key: old.get(key)}, {key: new.get(key)})]
        elif key == "grants":  # Leaving a grant out does not revoke it.
            grants = [Grant.model_validate(terms) for name, terms in are.items() if terms != were.get(name)]
        elif key == "projects":
            lines += [Line(name, text, f"project {name}: ") for name, text in item_differences(were, are)]
        else:
            lines += [Line(None, f"{key}: {name}: {text}") for name, text in item_differences(were, are)]
            if isinstance(new.get(key), list) and were.keys() == are.keys() and list(were) != list(are):
                lines.append(Line(None, f"{key}: their order changed"))
    # Rules and prices may name other projects, so a project is told only that they changed.
    if old and "site" in new and not set(changed).isdisjoint(_PRICING_KEYS):
        lines.append(Line(EVERY_PROJECT, f"the charging rules or prices of site {new['site']} changed"))
    return FileChanges(lines, grants)


def journal_lines(
    policy: Policy, changes_of: Callable[[entries.Entry], FileChanges]
) -> Iterator[tuple[entries.Entry, list[Line]]]:
    grants: dict[str, Grant] = {}

    def grant_lines(granted: entries.Granted) -> Iterator[Line]:
        for grant in granted.grants:
            before, grants[grant.id] = grants.get(grant.id), grant
            unit = policy.units.get(grant.category, "h")
            if before and before.project != grant.project:
                yield Line(before.project, f"grant {grant.id} went to another project", f"{before.project}: ")
            elif before and (phrases := list(differences(_terms(before, unit), _terms(grant, unit)))):
                yield Line(grant.project, f"grant {grant.id}: {', '.join(phrases)}")
                continue
            yield Line(grant.project, policy.summary(granted.model_copy(update={"grants": (grant,)})))

    for entry in policy.entries:
        change = entry.change
        if entry.source:
            lines, changed = changes_of(entry)
            fresh = tuple(grant for grant in changed if grants.get(grant.id) != grant)
            yield entry, [*lines, *grant_lines(entries.Granted(grants=fresh))]
        elif isinstance(change, entries.Granted):
            yield entry, list(grant_lines(change))
        elif isinstance(change, entries.Transferred):
            grants[change.target.id] = change.target
            yield entry, _transfer_lines(policy, change, grants[change.source])
        elif isinstance(change, entries.Moved):
            left = sorted(set(change.projects) - {change.project})
            lines = [Line(project, "move of runs to another project") for project in left]
            yield entry, [*lines, Line(change.project, change.summary())]
        elif change.kind == "close":
            months = " to ".join(dict.fromkeys([change.months[0], change.month]))
            yield entry, [Line(EVERY_PROJECT, f"close of {months}")]
        else:
            yield entry, _own_lines(policy, change)


def _own_lines(policy: Policy, change: Any) -> list[Line]:
    projects = {*getattr(change, "projects", ()), getattr(change, "project", "")} - {""}

    def text(project: str) -> str:
        if hasattr(change, "summary_for"):
            return str(change.summary_for(project))
        return policy.summary(change) if len(projects) == 1 else f"{change.kind} for this and other projects"

    return [Line(project, text(project)) for project in sorted(projects)]


def _transfer_lines(policy: Policy, change: entries.Transferred, source: Grant) -> list[Line]:
    target, amount = change.target, amount_text(change.millis, policy.units.get(source.category, "h"))
    arrival = f"grant {target.id}, {target.start} to {target.end}"
    moved = f"{amount} of {source.category} moved from"
    if source.project == target.project:
        return [Line(source.project, f"{moved} grant {source.id} to {arrival}")]
    return [
        Line(source.project, f"{moved} grant {source.id} to another project"),
        Line(target.project, f"{moved} another project to {arrival}"),
    ]


def _terms(grant: Grant, unit: str) -> dict[str, Any]:
    terms = grant.model_dump(mode="json", exclude={"hours", "start", "end"})
    return terms | {
        "amount": granted_text(grant.hours, unit),
        "start": str(grant.start),
        "end": str(grant.end),
    }
