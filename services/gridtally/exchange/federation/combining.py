"""The parts of several installations as one whole, in which nothing counts twice.

An installation may come by several routes, each for some projects: each project counts from one of them.
A site may be claimed by several installations: it counts from one, and the dispute is reported.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property

from gridtally.exchange.federation.catalogues import covered
from gridtally.exchange.federation.identity import Projects
from gridtally.exchange.federation.settings import Peer
from gridtally.ledger.totals.daily import Spend, Sums
from gridtally.values.parsing import parse_number
from gridtally_probe.wire import federation_pb2 as wire
from gridtally_probe.wire.query_pb2 import Coverage


class Contribution:
    """A part, and the projects for which it is heard."""

    def __init__(self, part: wire.PeerPart, earlier: Iterable["Contribution"]) -> None:
        self.part, self.installation = part, part.catalogue.installation
        self.name = part.route or "this installation"
        self.covered = covered(part.catalogue)
        self._taken = [each.covered for each in earlier if each.installation == self.installation]

    def speaks_for(self, project: str) -> bool:
        return _has(self.covered, project) and not any(_has(each, project) for each in self._taken)

    @cached_property
    def busy_sites(self) -> set[str]:
        found = set()
        for given in self.part.answers:
            found |= {row.keys[1] for row in given.totals if self.speaks_for(row.keys[0])}
            found |= {each.site for each in given.spending if self.speaks_for(each.project)}
        return found

    @cached_property
    def sites(self) -> list[str]:
        return list(dict.fromkeys([*(s.name for s in self.part.catalogue.sites), *sorted(self.busy_sites)]))


def _has(projects: Projects, project: str) -> bool:
    return projects is None or project in projects


class CombinedParts:
    def __init__(self, gathered: wire.GetPartsResponse, peers: Mapping[str, Peer]) -> None:
        self._gathered = gathered
        self.voices: list[Contribution] = []
        # Live before copied, the newest copy first, near before far; otherwise as the settings list them.
        for part in sorted(
            gathered.parts, key=lambda p: (bool(p.copied_time), -p.copied_time, p.route.count("/"))
        ):
            self.voices.append(Contribution(part, self.voices))
        # Whether a peer is up or copied must not change who owns a site.
        order = {name: place for place, name in enumerate(["", *peers])}
        claimants = sorted(
            self.voices, key=lambda v: (v.part.route.count("/"), order[v.part.route.partition("/")[0]])
        )
        self._settled = {site: name for name, peer in peers.items() for site in peer.owns}
        self._claims: dict[str, list[Contribution]] = {}
        for voice in claimants:
            for site in voice.sites:
                self._claims.setdefault(site, []).append(voice)
        self.owners: dict[str, Contribution] = {}
        for site, voices in self._claims.items():
            owner = self._settled.get(site)
            if chosen := [v for v in voices if owner in (None, v.part.route.partition("/")[0])]:
                self.owners[site] = chosen[0]

    def totals(self, question: int) -> Iterator[tuple[list[str], Sums]]:
        for voice in self.voices:
            for row in voice.part.answers[question].totals:
                keys = list(row.keys)
                if self._counts(voice, keys[0], keys[1]):
                    yield keys, Sums._make(getattr(row, name) for name in Sums._fields)

    def spending(self) -> dict[tuple[str, str], list[Spend]]:
        """By project and category, in order of day."""
        found: dict[tuple[str, str], list[Spend]] = {}
        for voice in self.voices:
            for each in (series for given in voice.part.answers for series in given.spending):
                site, category = each.site, each.category
                if self._counts(voice, each.project, site):
                    found.setdefault((each.project, category), []).extend(
                        Spend(day, site, category, charged, refunded)
                        for day, charged, refunded in zip(
                            each.days, each.charged_millis, each.refunded_millis, strict=True
                        )
                    )
        return {key: sorted(spends) for key, spends in found.items()}

    def _counts(self, voice: Contribution, project: str, site: str) -> bool:
        return self.owns(voice.installation, site) and voice.speaks_for(project)

    def owns(self, installation: str, site: str) -> bool:
        return site in self.owners and self.owners[site].installation == installation

    @cached_property
    def sites(self) -> dict[str, wire.PeerSite]:
        """As their owners describe them."""
        return {
            site.name: site
            for voice in self.voices
            for site in voice.part.catalogue.sites
            if self.owners.get(site.name) is voice
        }

    @cached_property
    def factors(self) -> dict[tuple[str, str], dict[str, Fraction]]:
        """By site and category, then by normalised unit."""
        return {
            (site.name, category.name): {
                unit: Fraction(parse_number(text)) for unit, text in category.normalised.items()
            }
            for site in self.sites.values()
            for category in site.categories
        }

    def _disputes(self) -> Iterator[tuple[str, Contribution, Contribution]]:
        for site, voices in self._claims.items():
            for voice in voices if site not in self._settled else ():
                if not self.owns(voice.installation, site):
                    yield site, self.owners[site], voice

    def _orphans(self) -> dict[str, str]:
        """Sites with usage that the settings give to a peer which does not have them, and that peer."""
        busy = {site for voice in self.voices for site in voice.busy_sites}
        return {
            site: name for site, name in self._settled.items() if site in busy and site not in self.owners
        }

    def _absences(self) -> list[wire.PeerAbsence]:
        """Without those that were heard in full by another route."""
        home = self.voices[0]
        whole = {v.installation for v in self.voices if v.covered == home.covered and not v.part.copied_time}
        found: dict[str, wire.PeerAbsence] = {}
        for absence in self._gathered.absences:
            if absence.installation not in whole:
                found.setdefault(absence.installation or absence.route, absence)
        return list(found.values())

    def coverage(self) -> Coverage:
        left_out = [voice.name for site, _, voice in self._disputes() if site in voice.busy_sites]
        left_out += self._orphans().values()
        coverage = Coverage(missing=sorted({*(each.route for each in self._absences()), *left_out}))
        for voice in reversed(self.voices):
            for site in voice.busy_sites:
                if self.owns(voice.installation, site):
                    origin = coverage.origins[site]
                    origin.peer = voice.part.route
                    origin.copied_time = origin.copied_time or voice.part.copied_time
        return coverage

    def warnings(self, now: int) -> list[str]:
        found = [f"the answer is partial: peer {each.route} {each.cause}" for each in self._absences()]
        first: dict[str, Contribution] = {}
        for voice in self.voices:
            part, known = voice.part, first.setdefault(voice.installation, voice)
            if part.copied_time and (known is voice or voice.busy_sites):
                found.append(f"the figures of {voice.name} are from a copy {_age(part.copied_time, now)}")
            if known is voice:
                found += [f"{part.route}: {text}" if part.route else text for text in part.warnings]
            elif "/" not in known.part.route + part.route:
                found.append(f"peer {voice.name} has the same id as {known.name}, and counts once")
        found += [
            f"site {site} is claimed by {owner.name} and by {other.name}, and counts only from {owner.name}; "
            "rename one, or name its owner with `owns` in the settings"
            for site, owner, other in self._disputes()
        ]
        found += [
            f"site {site} is left out: the settings give it to {name}, which has not reported it"
            for site, name in self._orphans().items()
        ]
        return list(dict.fromkeys(found))


def _age(moment: int, now: int) -> str:
    minutes = max(now - moment, 0) // 60
    age = (
        f"{minutes} min"
        if minutes < 120
        else f"{minutes // 60} h"
        if minutes < 2880
        else f"{minutes // 1440} days"
    )
    return f"of {datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC, {age} old"
