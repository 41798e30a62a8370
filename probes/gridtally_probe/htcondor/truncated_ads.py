"""Tells an ad in the long form that was cut short from a whole one.

A history file ends each ad with a banner, and -long with an empty line. Nothing ends a per-job file, and
editors drop a file's last empty line. There the attributes must tell, and the order that they are in.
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
"""In alphabetical order, User comes after all that a charge rests on."""
_CPU_ATTRIBUTES = ("cpusprovisioned", "machineattrcpus0", "requestcpus")


def attribute_names(text: str) -> list[str]:
    return _NAME.findall(text.lower())


def has_all_attributes(text: str) -> bool:
    """Whether the ad was written with all its attributes, and not with a few that someone chose."""
    return all(name.search(text) for name in _ONLY_IN_FULL_ADS)


def is_truncated(text: str, pick: re.Pattern[str], closed: bool, before: str = "") -> bool:
    """Of an ad without a banner. `closed`: an empty line follows it. `before`: the ad before it."""
    if closed:  # The next export in the file may have brought the empty line.
        return "\nUser = " not in text and has_all_attributes(text) and max(attribute_names(text)) < "t"
    names = attribute_names(text)
    if (
        _ends_within_a_line(text, pick)
        or "remotewallclocktime" not in names
        or set(_CPU_ATTRIBUTES).isdisjoint(names)
    ):
        return True
    if has_all_attributes(text):
        return not _IN_EVERY_FULL_AD.issubset(names) or names == sorted(names, key=_SORT_ORDERS[0])
    usual = attribute_names(before)
    return bool(usual) and names[-1] != usual[-1] and not set(usual).issubset(names)


def _ends_within_a_line(text: str, pick: re.Pattern[str]) -> bool:
    """Within one that matters, or that has no value yet."""
    last = text[text.rfind("\n") :].rstrip()
    if not last:
        return False
    return not Ad(last).names or last.count('"') == 1 or bool(pick.match(last) and last[-1] != '"')


def holds_several_ads(ad: Ad) -> bool:
    """Whether the text holds more than one ad. A name or two may also repeat within one."""
    if ad.repeats > 2:
        return True
    # If no attribute that is read repeats, the first ad stops before its ClusterId.
    names = _NAME.findall(ad.text, 0, len(ad.text) if ad.repeats else ad.text.find("\nClusterId = "))
    repeats = len(names) - len(set(names))
    return repeats > 2 or (repeats > 0 and any(names.count(name) > 1 for name in names[:2]))


def split_last_ad(text: str, pick: re.Pattern[str]) -> tuple[str, str, bool]:
    """What lies before the last ad, that ad, and whether it is sure where it begins."""
    lines = text.split("\n")[1:]
    names = [line.partition("=")[0].strip() for line in lines]
    # It begins after the last line whose name comes again, and at the latest where a name first does.
    earliest, later = len(lines), set()
    while earliest and (name := names[earliest - 1].lower()) not in later:
        later |= {name} - {""}
        earliest -= 1
    earlier = {name.lower() for name in names[:earliest]} - {""}
    start = next((at for at in range(earliest, len(lines)) if names[at].lower() in earlier), earliest)
    body = names[start:-1]  # An epoch's last line is out of order.
    if order := next((key for key in _SORT_ORDERS if len(body) > 8 and body == sorted(body, key=key)), None):
        while start > earliest and order(names[start - 1]) < order(names[start]):
            start -= 1
    sure = (
        bool(order) or names[start] in names[:2] or not pick.search("\n".join(["", *lines[earliest:start]]))
    )
    half, last = "\n".join(["", *lines[:start]]), "\n".join(["", *lines[start:]])
    # After a cut within a line, that line goes on with the first line of the next ad.
    for first in (names[0], "AccountingGroup"):
        at = half.rfind(f"{first} = ", half.rfind("\n") + 2)
        if at > 0 and first not in names[start:]:
            return half[:at], f"\n{half[at:]}{last}", sure
    return half, last, sure
