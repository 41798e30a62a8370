"""How an upgrade tells the operator what is going on."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

Progress = AbstractContextManager[Callable[[int], None]]
"""Gives a function that takes how many more items are done."""


def _unshown(title: str, total: int | None) -> Progress:
    return nullcontext(lambda amount: None)


class Reporter(NamedTuple):
    say: Callable[[str], None] = logging.getLogger(__name__).warning
    progress: Callable[[str, int | None], Progress] = _unshown
