"""Answers a peer's questions from local totals or from a copy, and checks the answers of peers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import Protocol

from more_itertools import map_reduce

from gridtally.exchange.federation.catalogues import check_catalogue
from gridtally.exchange.federation.identity import Projects, within
from gridtally.ledger.requests import scope_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import DIMENSIONS, Spend, Sums
from gridtally.ledger.totals.messages import measure_fields
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire.federation_pb2 import PeerAnswer, PeerPart, PeerQuestion, PeerSpending

MAX_QUESTIONS = 20_000
ALWAYS_BY = ("project", "site")
"""Every answer is split by these dimensions, so that the asker can avoid counting anything twice."""


class TotalsReader(Protocol):
    """Provides the totals that reports need. Both a Store and a PeerCopy do."""

    def totals(self, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]: ...

    def spending(self, scope: Scope) -> dict[str, list[Spend]]: ...


def check_questions(questions: Sequence[PeerQuestion]) -> None:
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"more than {MAX_QUESTIONS:,} questions at once; ask about fewer projects")
    for question in questions:
        scope_of(question.selection)
        by = [*ALWAYS_BY, *question.by]
        if len(set(by)) < len(by) or set(by) - {*DIMENSIONS, "secondary"}:
            raise InputError(f"cannot group by {', '.join(by)[:200]}")


def answer(reader: TotalsReader, question: PeerQuestion, projects: Projects) -> PeerAnswer:
    result = PeerAnswer()
    chosen = within(projects, question.selection.projects)
    if chosen is not None and not chosen:
        return result
    scope = replace(scope_of(question.selection), projects=tuple(sorted(chosen or ())))
    if not question.spending:
        for key, sums in reader.totals(scope, [*ALWAYS_BY, *question.by]).items():
            result.totals.add(keys=map(_text, key, (*ALWAYS_BY, *question.by)), **measure_fields(sums))
        return result
    for project, spending in reader.spending(scope).items():
        series = map_reduce(spending, lambda spend: (spend.site, spend.category))
        for (site, category), spends in series.items():
            days, _, _, charged, refunded, held = zip(*spends, strict=True)
            result.spending.add(
                project=project,
                site=site,
                category=category,
                days=days,
                charged_millis=charged,
                refunded_millis=refunded,
                held_millis=held,
            )
    return result


def _text(value: str | int, dimension: str) -> str:
    if dimension == "secondary":
        return "yes" if value else ""
    return day_text(value) if isinstance(value, int) else value


def logins_in(part: PeerPart, questions: Sequence[PeerQuestion]) -> set[str]:
    return {row.keys[index] for index, reply in _by_user(part, questions) for row in reply.totals}


def pseudonymise(part: PeerPart, questions: Sequence[PeerQuestion], pseudonym: Callable[[str], str]) -> None:
    if part.catalogue.pseudonyms:
        return
    part.catalogue.pseudonyms = True
    part.user_names.clear()
    for index, reply in _by_user(part, questions):
        for row in reply.totals:
            row.keys[index] = pseudonym(row.keys[index])
        # If the rows stayed in the order of their logins, a list of members would reveal who is who.
        reply.totals.sort(key=lambda row: list(row.keys))


def _by_user(part: PeerPart, questions: Sequence[PeerQuestion]) -> list[tuple[int, PeerAnswer]]:
    return [
        ([*ALWAYS_BY, *question.by].index("user"), reply)
        for question, reply in zip(questions, part.answers, strict=True)
        if "user" in question.by
    ]


def check_part(part: PeerPart, questions: Sequence[PeerQuestion]) -> None:
    """Raises ValueError if a part that another installation sent does not fit the questions."""
    check_catalogue(part.catalogue)
    if len(part.answers) != len(questions):
        raise ValueError("it does not answer each question")
    if not all(0 <= time < 2**37 for time in (part.updated_time, part.copied_time)):
        raise ValueError("it has an impossible time")
    for question, reply in zip(questions, part.answers, strict=True):
        by = [*ALWAYS_BY, *question.by]
        if any(len(row.keys) != len(by) for row in reply.totals):
            raise ValueError("its totals are not split as asked")
        if "day" in by:
            for text in {row.keys[by.index("day")] for row in reply.totals}:
                date.fromisoformat(text)
        for month in {row.keys[by.index("month")] for row in reply.totals} if "month" in by else ():
            date.fromisoformat(f"{month}-01")
        if not all(map(_has_valid_days, reply.spending)):
            raise ValueError("its spending has impossible days")


def _has_valid_days(series: PeerSpending) -> bool:
    return (
        0 < len(series.days) == len(series.charged_millis) == len(series.refunded_millis)
        and len(series.held_millis) in (0, len(series.days))
        and list(series.days) == sorted(series.days)
        and min(series.days) >= FIRST_DAY
        and max(series.days) <= LAST_DAY
    )
