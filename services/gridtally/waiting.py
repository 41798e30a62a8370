"""Trying again until something works or the time is up."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from gridtally_probe.errors import UnavailableError

if TYPE_CHECKING:  # Most commands wait for nothing, and start sooner without it.
    import tenacity


def retrying(
    seconds: float = math.inf,
    *,
    attempts: float = math.inf,
    pause: float = 0.1,
    max_pause: float | None = None,
    on: type[Exception] | Callable[[BaseException], bool] = UnavailableError,
    warn: Callable[[str], None] = lambda message: None,
) -> "tenacity.Retrying":
    """Returns a caller that repeats a function after the errors `on`, and raises the last one if all fail.

    The pause doubles up to `max_pause`. It varies a little, so that two processes do not keep colliding.
    """
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(on)
        if isinstance(on, type)
        else tenacity.retry_if_exception(on),
        wait=tenacity.wait_exponential(pause, max=max_pause or pause) + tenacity.wait_random(0, pause / 10),
        stop=lambda state: (state.seconds_since_start or 0) >= seconds or state.attempt_number >= attempts,
        before_sleep=lambda state: warn(f"{state.outcome and state.outcome.exception()}; trying again"),
        reraise=True,
    )


def wait_until(condition: Callable[[], object], seconds: float, *, pause: float = 0.1) -> bool:
    """Returns whether the condition became true in time."""
    import tenacity

    polling = retrying(seconds, pause=pause).copy(
        retry=tenacity.retry_if_result(lambda result: not result), retry_error_callback=lambda state: False
    )
    return bool(polling(condition))
