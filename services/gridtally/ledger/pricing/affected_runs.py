"""Which runs a journal entry may have outdated."""

from dataclasses import replace

from gridtally.ledger.journal import entries
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.registry import Registry
from gridtally.ledger.site.site_file import Rule, Site
from gridtally.values.days import FIRST_DAY, day_number

MAX_NAMES = 500
"""Past this, looking at every run is simpler than naming users or projects."""


def affected_runs(before: Policy, entry: Entry) -> tuple[list[Scope], tuple[str, ...]]:
    """Scopes, and the keys of single runs."""
    change = entry.change
    if isinstance(change, entries.OnRuns):
        return [], change.runs
    if isinstance(change, entries.ImportVoided | entries.ZoneAssumed):
        return [Scope(sites=(change.site,))], ()
    if not isinstance(change, entries.SiteApplied | entries.RegistryLoaded):
        return [], ()
    after = before.after([entry])
    scopes = _by_registry(before, after)
    if isinstance(change, entries.SiteApplied):
        scopes += _by_site(before.site(change.site.site), change.site)
    return ([Scope()] if Scope() in scopes else scopes), ()


def _by_site(old: Site, new: Site) -> list[Scope]:
    whole = Scope(sites=(new.site,))
    if (old.timezone, old.hardware, list(old.categories)) != (
        new.timezone,
        new.hardware,
        list(new.categories),
    ):
        return [whole]
    if old.cutovers != new.cutovers:
        return [whole]
    if old.rules == new.rules:
        return []
    if not old.rules or not new.rules:
        return [whole]
    rules = (*old.rules, *new.rules)
    turns = sorted(
        {FIRST_DAY, *(day_number(r.start) for r in rules), *(day_number(r.end) + 1 for r in rules)}
    )
    changed = [day for day in turns if _in_force(old, day) != _in_force(new, day)]
    return [replace(whole, first_day=changed[0])] if changed else []


def _in_force(site: Site, day: int) -> list[dict[str, object]]:
    return [_undated(rule) for rule in site.rules if day_number(rule.start) <= day <= day_number(rule.end)]


def _undated(rule: Rule) -> dict[str, object]:
    return {key: value for key, value in rule if key not in ("start", "end", "charge")} | {
        "charge": list(rule.charge.items())
    }


def _machines(registry: Registry) -> object:
    """Whether a host is shared is no part of a price."""
    return [each.model_copy(update={"shared": False}) for each in registry.hosts], registry.virtual_machines


def _by_registry(before: Policy, after: Policy) -> list[Scope]:
    old, new = before.registry, after.registry
    were, are = before.membership, after.membership
    scopes = []
    if _machines(old) != _machines(new) or (new.hosts and old.hardware != new.hardware):
        scopes.append(Scope())
    logins = {
        login
        for login in {*were.projects, *are.projects, *are.defaults}
        if (were.projects.get(login), were.defaults.get(login))
        != (are.projects.get(login), are.defaults.get(login))
    }
    projects = set(were.members.keys() ^ are.members.keys())
    if were.aliases != are.aliases:
        for aliases in (were.aliases, are.aliases):
            projects |= {*aliases, *(project for each in aliases.values() for _, project in each)}
    if logins:
        # A pseudonym also stands in for its login in later jobs, which no scope can name.
        can_be_named = len(logins) <= MAX_NAMES and not any(map(after.erased.is_pseudonym, logins))
        scopes.append(Scope(users=tuple(sorted(logins)) if can_be_named else ()))
    if projects:
        scopes.append(Scope(projects=tuple(sorted(projects)) if len(projects) <= MAX_NAMES else ()))
    return scopes
