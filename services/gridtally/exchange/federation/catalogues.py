"""Builds and checks catalogues, which list an installation's sites, categories, projects and grants."""

import hashlib

from gridtally.exchange.federation.identity import Projects, within
from gridtally.ledger.books import Books
from gridtally.ledger.journal.entries import Transferred
from gridtally.ledger.journal.policy import Policy
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_number
from gridtally.values.parsing import number_text, parse_number
from gridtally_probe.wire.federation_pb2 import PeerCarryOver, PeerCatalogue, PeerGrant, PeerTransfer


def catalogue_of(books: Books, installation: str, projects: Projects, with_grants: bool) -> PeerCatalogue:
    policy = books.policy()
    catalogue = PeerCatalogue(
        installation=installation, all_projects=projects is None, covered=sorted(projects or ())
    )
    for name in policy.categories:
        catalogue.categories.add(name=name, unit=policy.units.get(name, "h"))
    for name in dict.fromkeys([*policy.sites, *policy.zones]):
        site = policy.site(name)
        listed = catalogue.sites.add(name=name, title=site.title, has_site_file=name in policy.sites)
        for category, terms in site.all_categories.items():
            sent = listed.categories.add(name=category, unit=terms.unit)
            for unit, factors in terms.normalised.items():
                for dated in factors:
                    text, first, last = (
                        number_text(dated.factor),
                        day_number(dated.start),
                        day_number(dated.end),
                    )
                    if (len(factors), first, last) == (1, FIRST_DAY, LAST_DAY):
                        sent.normalised[unit] = text
                    else:
                        sent.dated_factors.add(unit=unit, factor=text, first_day=first, last_day=last)
    if with_grants:
        registered = policy.registry.projects
        known = {*policy.allocations, *registered, *books.store.projects()}
        for name in sorted(known if projects is None else known & projects):
            catalogue.projects.add(
                name=name,
                number=registered[name].number if name in registered else "",
                sites=[site.site for site in policy.sites.values() if name in site.projects],
                unknown=bool(registered) and name not in registered,
            )
        catalogue.grants.extend(peer_grants(policy, [project.name for project in catalogue.projects]))
    return catalogue


def peer_grants(policy: Policy, projects: list[str]) -> list[PeerGrant]:
    transfers: dict[str, list[PeerTransfer]] = {}
    for _, change in reversed(policy.entries_of(Transferred)):
        # The target's id names a project that the peer may have no right to know of.
        name = hashlib.sha256(change.target.id.encode()).hexdigest()[:16]
        transfer = PeerTransfer(id=name, day=day_number(change.on), millis=change.millis)
        transfers.setdefault(change.source, []).append(transfer)
    return [
        PeerGrant(
            id=grant.terms.id,
            project=project,
            category=category,
            first_day=grant.first_day,
            last_day=grant.last_day,
            priority=grant.terms.priority,
            sites=grant.terms.sites,
            ceiling_percent=number_text(grant.ceiling),
            face_millis=grant.face_millis,
            transfers=transfers.get(grant.terms.id, ()),
            recorded_time=grant.recorded_time,
            age=grant.age,
            carry_over=PeerCarryOver(**grant.carry_over.model_dump(mode="json"))
            if grant.carry_over
            else None,
        )
        for project in projects
        for category, grants in policy.allocations.get(project, {}).items()
        for grant in grants
    ]


def covered(catalogue: PeerCatalogue) -> Projects:
    """Returns the projects that a catalogue covers, or None if it covers all."""
    return None if catalogue.all_projects else frozenset(catalogue.covered)


def narrowed(catalogue: PeerCatalogue, projects: Projects, with_grants: bool) -> PeerCatalogue:
    """Returns a copy of the catalogue that covers only these projects."""
    kept = covered(catalogue)
    if projects is not None:
        kept = within(kept, projects) if projects else frozenset()
    result = PeerCatalogue(
        installation=catalogue.installation,
        all_projects=kept is None,
        covered=sorted(kept or ()),
        pseudonyms=catalogue.pseudonyms,
        sites=catalogue.sites,
        categories=catalogue.categories,
    )
    if with_grants:
        result.projects.extend(entry for entry in catalogue.projects if kept is None or entry.name in kept)
        result.grants.extend(entry for entry in catalogue.grants if kept is None or entry.project in kept)
    return result


def check_catalogue(catalogue: PeerCatalogue) -> None:
    """Raises ValueError if a catalogue that another installation sent is invalid."""
    if not catalogue.installation:
        raise ValueError("it names no installation")
    for site in catalogue.sites:
        for category in site.categories:
            for factor in [
                *category.normalised.values(),
                *(dated.factor for dated in category.dated_factors),
            ]:
                parse_number(factor)
    for grant in catalogue.grants:
        parse_number(grant.ceiling_percent)
        parse_number(grant.carry_over.percent or "0")
        if not FIRST_DAY <= grant.first_day <= grant.last_day <= LAST_DAY:
            raise ValueError(f"grant {grant.id[:100]} has impossible dates")
