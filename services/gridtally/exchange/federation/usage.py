"""Reads the totals of all installations as if they were one store's."""

from collections.abc import Sequence
from datetime import date
from functools import cache

from gridtally.exchange.federation import answers, combining, gathering, normalising
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.books import Books
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import Sums, monday_of, sums_with
from gridtally.ledger.totals.run_totals import summed
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_number, day_text
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import GetPartsRequest, PeerQuestion


class PooledTotals:
    """It serves one report, and remembers which peers failed it."""

    def __init__(self, books: Books, settings: FederationSettings, seconds: float, normalised: bool) -> None:
        self._books, self._settings, self._seconds, self._normalised = books, settings, seconds, normalised
        self._answers: list[combining.CombinedParts] = []
        self._failures: dict[bool, dict[str, str]] = {False: {}, True: {}}
        """Each route has the cause of its failure. A peer that hides logins fails only if asked for one."""
        self.has_peers = bool(settings.peers)
        self.normaliser: normalising.Normaliser | None = None

    def normalising_by(self, scope: Scope) -> tuple[str, ...]:
        """Learns the sites' factors, and returns the dimensions that they depend on."""
        if not self._normalised:
            return ()
        self.normaliser = normalising.Normaliser(self._ask(Scope(projects=scope.projects), []).sites.values())
        return ("site", "category", "day") if self.normaliser.has_dates else ("site", "category")

    def totals(self, scope: Scope, by: Sequence[str], measures: Sequence[str]) -> dict[TotalKey, Sums]:
        """The scope's details are applied here, since a peer of an earlier release would ignore them."""
        asked = ["day" if name == "week" else name for name in by]
        split = list(dict.fromkeys([*answers.ALWAYS_BY, *asked, *(name for name, _ in scope.details)]))
        selection = query.Selection(
            sites=scope.sites,
            clusters=scope.clusters,
            users=scope.users,
            categories=scope.categories,
            from_date=day_text(scope.first_day) if scope.first_day > FIRST_DAY else "",
            to_date=day_text(scope.last_day) if scope.last_day < LAST_DAY else "",
        )
        combined = self._ask(scope, [PeerQuestion(selection=selection, by=split[len(answers.ALWAYS_BY) :])])
        self._answers.append(combined)
        places = [(name, split.index(stored)) for name, stored in zip(by, asked, strict=True)]
        filters = [(split.index(name), values) for name, values in scope.details]
        value_of, as_sums = cache(_stored_value), sums_with(measures)
        lines = summed(
            (tuple([value_of(name, keys[place]) for name, place in places]), sums)
            for keys, sums in combined.totals(0)
            if all(keys[place] in values for place, values in filters)
        )
        wanted = [Sums._fields.index(name) for name in measures]
        return {key: as_sums([sums[place] for place in wanted]) for key, sums in lines.items()}

    def _ask(self, scope: Scope, questions: list[PeerQuestion]) -> combining.CombinedParts:
        """A peer that has failed is not waited for again."""
        failures = self._failures[bool(scope.users)]
        request = GetPartsRequest(questions=questions, failed=list(failures))
        projects = frozenset(scope.projects) or None
        parts = gathering.gather_for_report(self._books, self._settings, projects, request, self._seconds)
        for absence in parts.absences:
            absence.cause = failures.setdefault(absence.route, absence.cause)
        return combining.CombinedParts(parts, self._settings.peers)

    def describe(self, response: query.GetUsageResponse) -> None:
        """Adds to a response what it covers and what it lacks."""
        warnings = [text for combined in self._answers for text in combined.warnings(self._books.now())]
        for combined in reversed(self._answers) if self.has_peers else ():
            response.coverage.MergeFrom(combined.coverage())
            response.coverage.missing[:] = sorted(set(response.coverage.missing))
        if self.normaliser:
            response.normalised_units.extend(self.normaliser.units)
            warnings += self.normaliser.warnings()
        response.warnings.extend(dict.fromkeys(warnings))


def _stored_value(dimension: str, text: str) -> str | int:
    if dimension not in ("day", "week"):
        return text
    day = day_number(date.fromisoformat(text))
    return monday_of(day) if dimension == "week" else day
