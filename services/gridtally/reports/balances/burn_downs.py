"""Charts the hours that are left of one category, with the balance's own forecast and the grants to come."""

from gridtally.ledger.requests import day_from
from gridtally.values.amounts import TIB_HOURS, unit_to_read
from gridtally.values.days import day_text
from gridtally.web import charts
from gridtally.web.formatting import number
from gridtally_probe.wire.portal_pb2 import BurnDown
from gridtally_probe.wire.query_pb2 import Balance

POINTS = 73


def burn_down(balance: Balance, burn: BurnDown) -> tuple[charts.Chart, str]:
    """Returns a chart of the hours left at the end of each day, and a sentence that sums it up."""
    first, left, known = day_from(burn.from_date, 0), burn.remaining_millis, burn.past_days - 1
    start, end = day_from(balance.from_date, 0) - first, day_from(balance.to_date, 0) - first
    runs_out = day_from(balance.exhaustion_date, first + len(left)) - first
    # Points count days from the first. The forecast starts on the last known day.
    rises = [day for day in range(max(known, 0) + 1, len(left)) if left[day] > max(left[day - 1], 0)]
    marks = (0, known, runs_out, end, len(left) - 1, *rises, *(day - 1 for day in rises))
    fixed = {day for day in marks if 0 <= day < len(left)}
    even = (index * len(left) // POINTS for index in range(POINTS))
    gap = len(left) / POINTS / 2
    points = sorted(fixed | {day for day in even if min(abs(day - mark) for mark in fixed) > gap})
    last_forecast = len(left) if rises else runs_out

    def pace(day: int) -> int:
        return balance.granted_millis * max(end - max(day, start - 1), 0) // (end - start + 1)

    is_storage = balance.unit == TIB_HOURS
    word, size = unit_to_read(balance.unit if is_storage else "h")
    past = [left[day] / size if day <= known else None for day in points]
    forecast = [max(left[day], 0) / size if known <= day <= last_forecast else None for day in points]
    chart = charts.lines(
        balance.category if is_storage else f"{balance.category} hours",
        f"{word if is_storage else balance.unit} left",
        "Date",
        [day_text(first + day) for day in points],
        [
            charts.ChartSeries("Left", past),
            charts.ChartSeries("Forecast", forecast, "dashed", colour=3),
            charts.ChartSeries(
                "Even pace", [pace(day) / size if day <= end else None for day in points], "guide"
            ),
        ],
    )
    if balance.remaining_millis <= 0:
        outcome = f"They ran out on {balance.exhaustion_date}."
    else:
        fate = f"run out on {balance.exhaustion_date}" if balance.exhaustion_date else "last until they end"
        outcome = f"At the recent {number(balance.burn_millis / size)} {word} a day they {fate}."
    if rises:
        outcome += f" More come on {day_text(first + rises[0])}."
    ahead = balance.remaining_millis - pace(known)
    side = "more" if ahead < 0 else "less"
    return chart, f"{number(abs(ahead) / size)} {word} {side} spent than at an even pace. {outcome}"
