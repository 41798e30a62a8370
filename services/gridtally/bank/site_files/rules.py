"""Finds the rules and prices of a site file that can never apply, and words its changes of price."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from gridtally.ledger.site.registry import Dated, Registry
from gridtally.ledger.site.site_file import Rate, Rule, Site
from gridtally.values.amounts import TIB_HOURS, price_text
from gridtally.values.days import day_number

MAX_CASES = 1000
"""A rule that earlier ones share out in more ways than this is taken to match something."""
_KINDS = ("slurm", "htcondor", "vm", "other")
_NO_GPU = ""


class DeadEntry(NamedTuple):
    entry: Rule | tuple[str, Rate]
    place: str
    cause: str


def dead_entries(site: Site) -> list[DeadEntry]:
    return [*_dead_rules(site.rules), *_dead_prices(site)]


def _dead_rules(rules: Sequence[Rule]) -> Iterator[DeadEntry]:
    patterns = [_patterns(rule) for rule in rules]
    for index, rule in enumerate(rules):
        # Each case is the set of earlier rules that take one combination of this rule's patterns.
        cases = {frozenset(range(index))}
        for key in sorted({key for of_rule in patterns[: index + 1] for key in of_rule}):
            own = patterns[index].get(key) or {"kind": _KINDS, "gpu_type": ("*", _NO_GPU)}.get(key, ("*",))
            cases = {
                frozenset(other for other in case if _takes(patterns[other].get(key, ()), pattern))
                for case in cases
                for pattern in own
            }
            if frozenset() in cases or len(cases) > MAX_CASES:
                break
        else:
            if all(_cover(rule, [rules[other] for other in case]) for case in cases):
                names = ", ".join(rules[other].name for other in sorted(frozenset().union(*cases))[:5])
                cause = f"rule {rule.name} can never match, because all its jobs go to {names}"
                yield DeadEntry(rule, f"rules[{index}]", f"{cause}. The first match wins, so move it up")


def _patterns(rule: Rule) -> dict[str, tuple[str, ...]]:
    keys = {key: value for key, value in rule.match if key != "attributes"}
    keys |= {f"attributes.{name.lower()}": value for name, value in rule.match.attributes.items()}
    return {key: tuple(pattern.lower() for pattern in value) for key, value in keys.items() if value}


@lru_cache(maxsize=2**16)
def _takes(earlier: tuple[str, ...], pattern: str) -> bool:
    """Says whether the earlier patterns surely match all that the pattern does."""
    if not earlier or pattern == _NO_GPU:
        return not earlier
    is_plain = not set(pattern) & set("*?[")
    return any(
        other in (pattern, "*")
        or ((is_plain or ("[" not in pattern and not set(other) & set("?["))) and fnmatchcase(pattern, other))
        for other in earlier
    )


def _cover(period: Dated, others: Sequence[Dated]) -> bool:
    """Says whether the other periods together contain every day of this one."""
    uncovered = day_number(period.start)
    for other in sorted(others, key=lambda other: other.start):
        if day_number(other.start) <= uncovered:
            uncovered = max(uncovered, day_number(other.end) + 1)
    return uncovered > day_number(period.end)


def _dead_prices(site: Site) -> Iterator[DeadEntry]:
    for name, category in site.categories.items():
        # Prices with the same keys and `from` rank equally, so the first of them takes a customer.
        takers: dict[object, list[Rate]] = {}
        for index, rate in enumerate(category.prices):
            keys = _customer_keys(rate)
            cases = [(rate.start, *keys, *names) for names in islice(product(*keys.values()), MAX_CASES + 1)]
            if len(cases) <= MAX_CASES and all(_cover(rate, takers.get(case, ())) for case in cases):
                cause = "this price can never apply, as earlier ones with the same `from` take its customers"
                yield DeadEntry((name, rate), f"categories.{name}.prices[{index}]", cause)
            for case in cases:
                takers.setdefault(case, []).append(rate)


def _customer_keys(rate: Rate) -> dict[str, tuple[str, ...]]:
    labels = {f"label {name}": values for name, values in sorted(rate.labels.items())}
    return {
        key: names
        for key, names in ({"project": rate.project, "group": rate.group} | labels).items()
        if names
    }


def _customers(rate: Rate) -> str:
    return "".join(f" for {key} {', '.join(sorted(names))}" for key, names in _customer_keys(rate).items())


def prices_in_the_wrong_unit(site: Site) -> Iterator[str]:
    """Only a file that was just read still knows which key gave each price."""
    for name, category in site.all_categories.items():
        for index, rate in enumerate(category.prices):
            if "per_tib_month" in rate.model_fields_set and category.unit != TIB_HOURS:
                yield (
                    f"categories.{name}.prices[{index}].per_tib_month: {name} is not storage. "
                    "Give `per_hour`, or a `storage` rule that charges this category"
                )


def price_changes(old: Site, new: Site) -> list[str]:
    """Returns a line for each price that is new, different or gone. It shows even where there is no usage."""
    before, after = _price_texts(old), _price_texts(new)
    return [
        f"Price of {subject}: {before.get(subject, 'none')} -> {after.get(subject, 'none')}"
        for subject in after | before
        if before.get(subject) != after.get(subject)
    ]


def _price_texts(site: Site) -> dict[str, str]:
    return {
        name
        + _customers(rate)
        + (f" from {rate.start}" if rate.start != Dated().start else "")
        + (
            f" to {rate.end}" if rate.end != Dated().end else ""
        ): f"{site.currency} {price_text(rate.per_hour, category.unit)}"
        for name, category in site.all_categories.items()
        for rate in category.prices
    }


def unknown_customers(site: Site, registry: Registry) -> Iterator[str]:
    """Yields a warning for each name in a price that the registry lacks, which is most likely a typo."""
    projects = registry.projects.values()
    periods = [period for project in projects for period in project.history]
    labels = {pair for project in projects for pair in project.labels.items()}
    labels.update(pair for period in periods for pair in period.labels.items())
    groups = {*registry.groups, *(user.group for user in registry.users.values())}
    groups.update([project.group for project in projects], [period.group for period in periods])
    for name, category in site.categories.items():
        for rate in category.prices:
            unknown = [
                f"project {project}"
                for project in rate.project
                if registry.projects and project not in registry.projects
            ]
            unknown += [f"group {group}" for group in rate.group if group not in groups]
            unknown += [
                f"label {key}: {text}"
                for key, texts in rate.labels.items()
                for text in texts
                if (key, text) not in labels
            ]
            yield from (
                f"a price of {name} is for the {customer}, which the registry does not know"
                for customer in unknown
            )
