"""A standing as reports show it, be it of one installation or of several."""

from collections.abc import Callable, Iterable

from gridtally.core.balances import Figures
from gridtally.core.days import FIRST_DAY, LAST_DAY, day_text
from gridtally.core.totals import Sums, added
from gridtally_probe.wire.query_pb2 import Balance, UserShare


def balance_of(project: str, category: str, now: Figures, day: int) -> Balance:
    """The figures alone. The burn rate is that of `day`."""
    empty = now.exhaustion_day(day)
    first, last = now.period
    return Balance(
        project=project,
        category=category,
        from_date=day_text(first) if now.grants or first > FIRST_DAY else "",
        to_date=day_text(last) if now.grants or last < LAST_DAY else "",
        granted_millis=now.granted_millis,
        used_millis=now.net_millis + now.refunded_millis,
        refunded_millis=now.refunded_millis,
        remaining_millis=now.granted_millis - now.net_millis,
        ceiling_millis=now.ceiling_millis,
        status=now.status,
        burn_millis=now.burn_millis(day),
        exhaustion_date="" if empty is None else day_text(empty),
        grant_ids=[grant.terms.id for grant in now.grants],
    )


def user_shares(parts: Iterable[tuple[str, Sums]], name_of: Callable[[str], str]) -> list[UserShare]:
    """One for each login, however many parts it has."""
    by_user: dict[str, Sums] = {}
    for login, sums in parts:
        by_user[login] = added(by_user.get(login, Sums()), sums)
    return [
        UserShare(
            user=login,
            name=name_of(login),
            runs=sums.runs,
            used_millis=sums.charged_millis,
            refunded_millis=sums.refunded_millis,
        )
        for login, sums in sorted(by_user.items())
        if any(sums)
    ]
