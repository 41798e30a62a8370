"""The schedulers' lists of who may use which account, as their probes last reported them."""

from collections.abc import Iterator, Sequence

from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.intake.heartbeats import retirements
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.values.days import day_date, day_of
from gridtally_probe.batching import MAX_ASSOCIATIONS_BYTES
from gridtally_probe.wire.usage_pb2 import Associations

ASSOCIATIONS = message_kind("associations", Associations)
"""Each id is SITE/CLUSTER. Backups leave these out, so that a restore gives nobody their access back."""
VALID_SECONDS = 7 * 86_400
"""A probe repeats its list every few hours. An older one may name people who have left."""
CLOCK_SLACK_SECONDS = 86_400


def store_associations(books: Books, reported: Associations) -> None:
    """Keeps the latest list of each cluster, in whatever order the lists arrive."""
    if not 0 < reported.time <= books.now() + CLOCK_SLACK_SECONDS:
        return
    if reported.ByteSize() > MAX_ASSOCIATIONS_BYTES:
        reported = Associations(site=reported.site, cluster=reported.cluster, time=reported.time)

    def latest(stored: Associations | None) -> Associations:
        return without_erased(policy, stored if stored and stored.time >= reported.time else reported)

    while True:
        policy = books.policy()
        ASSOCIATIONS.update(books.store, f"{reported.site}/{reported.cluster}", latest)
        if len(books.policy().erasures) == len(policy.erasures):  # An erasure meanwhile calls for a retry.
            return


def without_erased(policy: Policy, associations: Associations) -> Associations:
    clean = Associations(site=associations.site, cluster=associations.cluster, time=associations.time)
    logins = {login for users in associations.accounts for login in users.logins}
    erased = {login for login in logins if policy.erased.stand_in(login)}
    for users in associations.accounts:
        if kept := [login for login in users.logins if login not in erased]:
            clean.accounts.add(account=users.account, logins=kept)
    return clean


def drop_erased_logins(books: Books) -> None:
    policy = books.policy()
    names = [name for name, _ in ASSOCIATIONS.items(books.store)]
    ASSOCIATIONS.update_many(books.store, names, lambda _, stored: stored and without_erased(policy, stored))


def associations_of(books: Books, login: str) -> Iterator[dict[str, str]]:
    """Yields every stored association of the login, even from a list that is out of date."""
    for stored in ASSOCIATIONS.values(books.store):
        for users in stored.accounts:
            if login in users.logins:
                yield {"site": stored.site, "cluster": stored.cluster, "account": users.account}


def associated_projects(books: Books, policy: Policy, login: str) -> frozenset[str]:
    claims = {(site, project) for site, project, logins in _valid_lists(books, policy) if login in logins}
    return frozenset(project for site, project in claims if _speaks_for(books, policy, site, project))


def associated_logins(books: Books, policy: Policy, project: str) -> frozenset[str]:
    return frozenset(
        login
        for site, name, logins in _valid_lists(books, policy)
        if name == project and _speaks_for(books, policy, site, project)
        for login in logins
    )


def _valid_lists(books: Books, policy: Policy) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Yields the site, the project and the logins of each account whose list is still valid."""
    for stored in ASSOCIATIONS.values(books.store):
        today = day_date(day_of(books.now(), policy.zone(stored.site)))
        retired = retirements(policy).get((stored.site, stored.cluster))
        if stored.time > max(books.now() - VALID_SECONDS, retired.time if retired else 0):
            for users in stored.accounts:
                if name := users.account.partition("@")[0]:
                    yield stored.site, policy.membership.renamed(name, today), users.logins


def _speaks_for(books: Books, policy: Policy, site: str, project: str) -> bool:
    """The registry outranks a scheduler, and one site's scheduler cannot open another site's project."""
    if project in policy.membership.members:
        return False
    grants = [grant for of_category in policy.allocations.get(project, {}).values() for grant in of_category]
    homes = {name for name, site_file in policy.sites.items() if project in site_file.projects}
    homes.update(name for grant in grants for name in (grant.site, *grant.terms.sites) if name)
    if homes:
        return site in homes
    if books.store.find_runs(Scope(sites=(site,), projects=(project,)), 1):
        return True
    return not books.store.find_runs(Scope(projects=(project,)), 1)
