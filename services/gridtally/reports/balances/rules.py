"""Works out statements, which lead from one balance to a later one."""

from typing import NamedTuple

from gridtally.ledger.balances.drawdown import Drawdown, Spending
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.values.days import FIRST_DAY


class Statement(NamedTuple):
    opening_millis: int
    granted_millis: int
    """Hours that were transferred or carried away in the period are already subtracted."""
    transferred_millis: int
    expired_millis: int
    charged_millis: int
    refunded_millis: int
    closing_millis: int


def statement(allocation: Allocation, period: Period) -> Statement:
    """Returns a period's statement, given all spending up to its end."""
    first, last = period
    state = Drawdown(allocation.grants, Spending(allocation.series), FIRST_DAY).play(first - 1)
    opening, granted_before = _closing(state), _granted_so_far(state)
    closing, granted = _closing(state.play(last)), _granted_so_far(state) - granted_before
    new = [grant for grant in state.grants if first <= grant.first_day <= last]
    spent = list(state.spending.between(first, last))
    net, refunded = sum(net for _, net, _ in spent), sum(refunded for _, _, refunded in spent)
    return Statement(
        opening_millis=opening,
        granted_millis=granted,
        transferred_millis=sum(g.face_millis + state.carried_in[g.terms.id] for g in new) - granted,
        expired_millis=opening + granted - net - closing,
        charged_millis=net + refunded,
        refunded_millis=refunded,
        closing_millis=closing,
    )


def _closing(state: Drawdown) -> int:
    """Returns the day's balance. Hours that are valid to the end of that day expire on the next."""
    valid = state.valid_on(state.day)
    return sum(state.hours_of(grant, state.day) for grant in valid) - state.paid_by(valid)


def _granted_so_far(state: Drawdown) -> int:
    begun = [grant for grant in state.grants if grant.first_day <= state.day]
    return sum(state.hours_of(grant, state.day) for grant in begun)
