"""Detects ads in the long form that were truncated, for example by a full disk.

A history file ends each ad with a banner, and -long ends it with an empty line. A per-job file has neither,
and editors drop a file's last empty line. In those cases only the attributes and their order can tell.
"""

import re
from collections.abc import Callable

from gridtally_probe.htcondor.classad import Ad

_NAME = re.compile(r"\n(\w+) *=", re.ASCII)
_SORT_ORDERS: tuple[Callable[[str], tuple[int, str]], ...] = (
    lambda name: (len(name), name.lower()),  # History files.
    lambda name: (0, name),  # Epochs and per-job files.
    lambda name: (0, name.lower()),  # -long.
)
_ONLY_IN_FULL_ADS = tuple(
    re.compile(rf"\n{name} *=", re.IGNORECASE) for name in ("Cmd", "CondorVersion", "Iwd")
)
_IN_EVERY_FULL_AD = frozenset(("enteredcurrentstatus", "jobuniverse", "requirements", "user"))
"""In alphabetical order, User comes after every attribute that affects the charge."""
_CPU_ATTRIBUTES = ("cpusprovisioned", "machineattrcpus0", "requestcpus")


def attribute_names(text: str) -> list[str]:
    return _NAME.findall(text.lower())


def has_all_attributes(text: str) -> bool:
    """Tells whether the ad was written in full, and not with a selection such as -attributes makes."""
    return all(name.search(text) for name in _ONLY_IN_FULL_ADS)


def is_truncated(text: str, pattern: re.Pattern[str], closed: bool, previous_ad: str = "") -> bool:
    """Tells whether an ad without a banner is truncated. `closed` says that an empty line follows it."""
    if closed:  # The next export in the file may have brought the empty line.
        return "\nUser = " not in text and has_all_attributes(text) and max(attribute_names(text)) < "t"
    names = attribute_names(text)
    if (
        _ends_within_a_line(text, pattern)
        or "remotewallclocktime" not in names
        or set(_CPU_ATTRIBUTES).isdisjoint(names)
    ):
        return True
    if has_all_attributes(text):
        return not _IN_EVERY_FULL_AD.issubset(names) or names == sorted(names, key=_SORT_ORDERS[0])
    previous_names = attribute_names(previous_ad)
    return (
        bool(previous_names) and names[-1] != previous_names[-1] and not set(previous_names).issubset(names)
    )


def _ends_within_a_line(text: str, pattern: re.Pattern[str]) -> bool:
    """Tells whether the text stops within a wanted attribute, within a string, or before a value."""
    last_line = text[text.rfind("\n") :].rstrip()
    if not last_line:
        return False
    return (
        not Ad(last_line).names
        or last_line.count('"') == 1
        or bool(pattern.match(last_line) and last_line[-1] != '"')
    )


def holds_several_ads(ad: Ad) -> bool:
    """Tells whether the text holds more than one ad. A name or two may also repeat within a single ad."""
    if ad.repeat_count > 2:
        return True
    # If no attribute that is read repeats, the first ad stops before its ClusterId.
    names = _NAME.findall(ad.text, 0, len(ad.text) if ad.repeat_count else ad.text.find("\nClusterId = "))
    repeats = len(names) - len(set(names))
    return repeats > 2 or (repeats > 0 and any(names.count(name) > 1 for name in names[:2]))


def split_last_ad(text: str, pattern: re.Pattern[str]) -> tuple[str, str, bool]:
    """Splits a truncated ad from the whole ad after it. Returns both, and whether the boundary is certain."""
    lines = text.split("\n")[1:]
    names = [line.partition("=")[0].strip() for line in lines]
    # The last ad begins after the last line whose name recurs later, and no later than the first repeat.
    earliest, later_names = len(lines), set()
    while earliest and (name := names[earliest - 1].lower()) not in later_names:
        later_names |= {name} - {""}
        earliest -= 1
    earlier_names = {name.lower() for name in names[:earliest]} - {""}
    start = next(
        (index for index in range(earliest, len(lines)) if names[index].lower() in earlier_names), earliest
    )
    body = names[start:-1]  # An epoch's last line is out of order.
    if order := next((key for key in _SORT_ORDERS if len(body) > 8 and body == sorted(body, key=key)), None):
        while start > earliest and order(names[start - 1]) < order(names[start]):
            start -= 1
    is_certain = (
        bool(order)
        or names[start] in names[:2]
        or not pattern.search("\n".join(["", *lines[earliest:start]]))
    )
    truncated_ad, last_ad = "\n".join(["", *lines[:start]]), "\n".join(["", *lines[start:]])
    # After a cut within a line, that line goes on with the first line of the next ad.
    for first_name in (names[0], "AccountingGroup"):
        index = truncated_ad.rfind(f"{first_name} = ", truncated_ad.rfind("\n") + 2)
        if index > 0 and first_name not in names[start:]:
            return truncated_ad[:index], f"\n{truncated_ad[index:]}{last_ad}", is_certain
    return truncated_ad, last_ad, is_certain
