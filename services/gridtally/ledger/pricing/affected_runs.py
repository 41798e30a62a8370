"""Works out which runs a journal entry may have changed the price of."""

from dataclasses import replace

from gridtally.ledger.journal import entries
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.manual_hours import manual_record
from gridtally.ledger.scope import NOT_A_JOB, Scope
from gridtally.ledger.site.registry import Registry
from gridtally.ledger.site.site_file import STORAGE, Site
from gridtally.values.days import FIRST_DAY, day_number
from gridtally_probe.reading import run_key
from gridtally_probe.storage.records import CLUSTER

MAX_NAMES = 500
"""Beyond this many users or projects, it is simpler to look at every run than to name them."""


def affected_runs(before: Policy, entry: Entry) -> tuple[list[Scope], tuple[str, ...]]:
    """Returns the scopes to reprice, and the keys of single runs to reprice."""
    change = entry.change
    if isinstance(change, entries.OnRuns):
        return [], change.runs
    if record := manual_record(entry):
        return [], (run_key(record),)
    if isinstance(change, entries.ImportVoided | entries.ZoneAssumed):
        return [Scope(sites=(change.site,))], ()
    if not isinstance(change, entries.SiteApplied | entries.RegistryLoaded | entries.MembersChanged):
        return [], ()
    after = before.after([entry])
    scopes = _by_registry(before, after)
    if isinstance(change, entries.SiteApplied):
        old, new = before.site(change.site.site), change.site
        scopes += _by_site(old, new)
        if old.storage != new.storage or STORAGE in old.job_categories ^ new.job_categories:
            scopes.append(Scope(sites=(new.site,), clusters=(CLUSTER,), standing=(NOT_A_JOB, "set aside")))
    return ([Scope()] if Scope() in scopes else scopes), ()


def _by_site(old: Site, new: Site) -> list[Scope]:
    whole = Scope(sites=(new.site,))
    before, after = (
        (site.timezone, site.hardware, list(site.categories), site.cutovers) for site in (old, new)
    )
    if before != after:
        return [whole]
    if bool(old.rules) != bool(new.rules):
        return [whole]
    rules = (*old.rules_and_factors, *new.rules_and_factors)
    turns = sorted(
        {FIRST_DAY, *(day_number(r.start) for r in rules), *(day_number(r.end) + 1 for r in rules)}
    )
    was, now = _dated_terms(old), _dated_terms(new)
    changed = next((day for day in turns if _in_force(was, day) != _in_force(now, day)), None)
    return [] if changed is None else [replace(whole, first_day=changed)]


def _dated_terms(site: Site) -> list[tuple[int, int, str]]:
    """The terms are compared as text, because the order of a rule's charges counts."""
    return [
        (day_number(rule.start), day_number(rule.end), rule.model_dump_json(exclude={"start", "end"}))
        for rule in site.rules_and_factors
    ]


def _in_force(dated_terms: list[tuple[int, int, str]], day: int) -> list[str]:
    return [terms for first_day, last_day, terms in dated_terms if first_day <= day <= last_day]


def _machines(registry: Registry) -> object:
    """Returns the machines without their `shared` flag, which affects no price."""
    return [host.model_copy(update={"shared": False}) for host in registry.hosts], registry.virtual_machines


def _by_registry(before: Policy, after: Policy) -> list[Scope]:
    old, new = before.registry, after.registry
    were, are = before.membership, after.membership
    scopes = []
    if _machines(old) != _machines(new) or (new.hosts and old.hardware != new.hardware):
        scopes.append(Scope())
    logins = were.logins_changed_in(are)
    projects = set(were.members.keys() ^ are.members.keys())
    if were.aliases != are.aliases:
        for aliases in (were.aliases, are.aliases):
            projects |= {*aliases, *(project for targets in aliases.values() for _, project in targets)}
    if logins:
        # A pseudonym also stands in for its login in later jobs, which no scope can name.
        can_be_named = len(logins) <= MAX_NAMES and not any(map(after.erased.is_pseudonym, logins))
        scopes.append(Scope(users=tuple(sorted(logins)) if can_be_named else ()))
    if projects:
        scopes.append(Scope(projects=tuple(sorted(projects)) if len(projects) <= MAX_NAMES else ()))
    return scopes
