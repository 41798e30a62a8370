"""Combines the parts that several installations sent, so that nothing counts twice.

An installation can be reached by several routes, and every project counts from only one of them. A site that
several installations claim counts from one, and the dispute is reported.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain

from gridtally.exchange.federation.catalogues import covered
from gridtally.exchange.federation.identity import Projects
from gridtally.exchange.federation.settings import Peer
from gridtally.ledger.totals.daily import Sums
from gridtally.ledger.totals.messages import sums_in
from gridtally_probe.wire import federation_pb2 as wire
from gridtally_probe.wire.query_pb2 import Coverage


class Contribution:
    """Wraps one installation's part, and knows for which projects it counts."""

    def __init__(self, part: wire.PeerPart, earlier: Iterable["Contribution"]) -> None:
        self.part, self.installation = part, part.catalogue.installation
        self.name = part.route or "this installation"
        self.covered = covered(part.catalogue)
        self._taken = [other.covered for other in earlier if other.installation == self.installation]

    def counts_for(self, project: str) -> bool:
        return _has(self.covered, project) and not any(_has(taken, project) for taken in self._taken)

    @cached_property
    def sites_with_usage(self) -> set[str]:
        sites = set()
        for answer in self.part.answers:
            sites |= {row.keys[1] for row in answer.totals if self.counts_for(row.keys[0])}
            sites |= {series.site for series in answer.spending if self.counts_for(series.project)}
        return sites

    @cached_property
    def sites(self) -> list[str]:
        return list(
            dict.fromkeys([*(s.name for s in self.part.catalogue.sites), *sorted(self.sites_with_usage)])
        )


def _has(projects: Projects, project: str) -> bool:
    return projects is None or project in projects


class CombinedParts:
    def __init__(self, gathered: wire.GetPartsResponse, peers: Mapping[str, Peer]) -> None:
        self._gathered = gathered
        self.contributions: list[Contribution] = []
        # Live parts come first, then newer copies, then shorter routes, then the order of the settings.
        for part in sorted(
            gathered.parts, key=lambda p: (bool(p.copied_time), -p.copied_time, p.route.count("/"))
        ):
            self.contributions.append(Contribution(part, self.contributions))
        # Whether a peer is up or copied must not change who owns a site.
        order = {name: place for place, name in enumerate(["", *peers])}
        claimants = sorted(
            self.contributions, key=lambda v: (v.part.route.count("/"), order[v.part.route.partition("/")[0]])
        )
        self._configured_owners = {site: name for name, peer in peers.items() for site in peer.owns}
        self._claims: dict[str, list[Contribution]] = {}
        for source in claimants:
            for site in source.sites:
                self._claims.setdefault(site, []).append(source)
        self.owners: dict[str, Contribution] = {}
        for site, contributions in self._claims.items():
            owner = self._configured_owners.get(site)
            if chosen := [v for v in contributions if owner in (None, v.part.route.partition("/")[0])]:
                self.owners[site] = chosen[0]

    def totals(self, question: int) -> Iterator[tuple[list[str], Sums]]:
        for source in self.contributions:
            for row in source.part.answers[question].totals:
                keys = list(row.keys)
                if self._counts(source, keys[0], keys[1]):
                    yield keys, sums_in(row)

    def spending(self) -> Iterator[wire.PeerSpending]:
        for source in self.contributions:
            for series in chain.from_iterable(answer.spending for answer in source.part.answers):
                if self._counts(source, series.project, series.site):
                    yield series

    def _counts(self, source: Contribution, project: str, site: str) -> bool:
        return self.owns(source.installation, site) and source.counts_for(project)

    def owns(self, installation: str, site: str) -> bool:
        return site in self.owners and self.owners[site].installation == installation

    @cached_property
    def sites(self) -> dict[str, wire.PeerSite]:
        """Returns the sites as their owners describe them."""
        return {
            site.name: site
            for source in self.contributions
            for site in source.part.catalogue.sites
            if self.owners.get(site.name) is source
        }

    def _disputes(self) -> Iterator[tuple[str, Contribution, Contribution]]:
        for site, contributions in self._claims.items():
            for source in contributions if site not in self._configured_owners else ():
                if not self.owns(source.installation, site):
                    yield site, self.owners[site], source

    def _unreported_sites(self) -> dict[str, str]:
        """Returns the sites with usage that the settings give to a peer that did not report them."""
        busy = {site for source in self.contributions for site in source.sites_with_usage}
        return {
            site: name
            for site, name in self._configured_owners.items()
            if site in busy and site not in self.owners
        }

    def _absences(self) -> list[wire.PeerAbsence]:
        """Returns the peers that did not answer, except those that answered in full by another route."""
        home = self.contributions[0]
        complete = {
            v.installation for v in self.contributions if v.covered == home.covered and not v.part.copied_time
        }
        absences: dict[str, wire.PeerAbsence] = {}
        for absence in self._gathered.absences:
            if absence.installation not in complete:
                absences.setdefault(absence.installation or absence.route, absence)
        return list(absences.values())

    def coverage(self) -> Coverage:
        left_out = [source.name for site, _, source in self._disputes() if site in source.sites_with_usage]
        left_out += self._unreported_sites().values()
        coverage = Coverage(missing=sorted({*(absence.route for absence in self._absences()), *left_out}))
        for source in reversed(self.contributions):
            for site in source.sites_with_usage:
                if self.owns(source.installation, site):
                    origin = coverage.origins[site]
                    origin.peer = source.part.route
                    origin.copied_time = origin.copied_time or source.part.copied_time
        return coverage

    def warnings(self, now: int) -> list[str]:
        warnings = [
            f"the answer is partial: peer {absence.route} {absence.cause}" for absence in self._absences()
        ]
        first: dict[str, Contribution] = {}
        for source in self.contributions:
            part, known = source.part, first.setdefault(source.installation, source)
            if part.copied_time and (known is source or source.sites_with_usage):
                warnings.append(f"the figures of {source.name} are from a copy {_age(part.copied_time, now)}")
            if known is source:
                warnings += [f"{part.route}: {text}" if part.route else text for text in part.warnings]
            elif "/" not in known.part.route + part.route:
                warnings.append(f"peer {source.name} has the same id as {known.name}, and counts once")
        warnings += [
            f"site {site} is claimed by {owner.name} and by {other.name}, and counts only from {owner.name}; "
            "rename one, or name its owner with `owns` in the settings"
            for site, owner, other in self._disputes()
        ]
        warnings += [
            f"site {site} is left out: the settings give it to {name}, which has not reported it"
            for site, name in self._unreported_sites().items()
        ]
        return list(dict.fromkeys(warnings))


def _age(moment: int, now: int) -> str:
    minutes = max(now - moment, 0) // 60
    age = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"
    if minutes >= 2880:
        age = f"{minutes // 1440} days"
    return f"that is {age} old"
